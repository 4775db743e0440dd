from datetime import timedelta

import pytest
from django.db import OperationalError, connection
from django.db.models.functions import Now
from django.test import Client
from prometheus_client.parser import text_string_to_metric_families

from agents.llm.scripted import call
from agents.models import Run, Worker
from approvals.audit.models import Entry
from tests.support.ledger import nested, solo
from tests.support.pages import words
from tests.support.ports import free_port

TOKEN = "a-token-for-prometheus"


def worker(name, *agents, silent_for=0):
    Worker.objects.create(name=name, agents=agents, slots=4, seen_at=Now() - timedelta(seconds=silent_for))


def scrape(token=TOKEN):
    return Client().get("/metrics", headers={"Authorization": f"Bearer {token}"})


def samples():
    families = text_string_to_metric_families(scrape().text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


@pytest.fixture
def busy(start, settings, reviewer):
    """One run of `solo` in each state, of which the queued one is five minutes old, and one worker of two alive."""
    settings.SAYSO_METRICS_TOKEN = TOKEN
    decided = start(solo(), call("budget", amount=1), "Done.")
    reviewer.approve(decided.request)
    decided.advance()
    start(solo(), call("budget", amount=5))
    queued, stalled = start(solo(), advance=False), start(solo(), advance=False)
    Run.objects.filter(pk=queued.pk).update(wake_at=Now() - timedelta(minutes=5))
    Run.objects.filter(pk=stalled.pk).update(status="waiting", waiting_on="model", wake_at=Now() + timedelta(hours=1))
    worker("here:1", "solo")
    worker("gone:2", "solo", "email_agent", silent_for=60)


def test_it_shows_the_slots_that_are_held_and_by_what(start, operator):
    cancelled = start(solo(), call("budget", amount=5))
    operator.api("POST", f"/runs/{cancelled.pk}/cancel")
    slot = {"run": str(cancelled.pk), "agent": "solo", "activity": "the tool budget", "since": "2026-01-01T00:00:00Z"}
    worker("here:1", "solo")
    worker("gone:2", "solo", silent_for=60)
    Worker.objects.update(busy=[slot])
    page = words(operator.client.get("/status"))
    assert ("1 of 4 slots busy" in page, page.count(f"solo {slot['run'][:8]} in the tool budget")) == (True, 1)
    assert operator.api("GET", "/status").json()["workers"][0]["busy"] == [slot]


def test_the_page_the_api_and_the_metrics_tell_the_same_story(busy, auditor):
    status, page, metrics = auditor.api("GET", "/status").json(), auditor.client.get("/status").text, samples()
    agents = {agent.pop("name"): agent for agent in status["agents"]}
    counts = {"queued": 1, "running": 0, "waiting_on_model": 1, "waiting_on_people": 1}
    standings = {"model": 1, "people": 1, "queued": 1}
    assert agents["solo"].pop("spending") == {"cost": None, "unknown": 2}
    assert agents["solo"] == {"workers": 1, "pause": None, "standings": standings, "failing": None, **counts}
    assert {state: metrics["sayso_runs", "solo", state] for state in counts} == counts
    assert [(each["name"], each["alive"]) for each in status["workers"]] == [("here:1", True), ("gone:2", False)]
    assert (agents["email_agent"]["workers"], metrics["sayso_agent_workers", "email_agent"]) == (0, 0)
    assert status["queue"]["size"] == metrics["sayso_queue_runs",] == 1
    assert 300 <= status["queue"]["oldest_seconds"] <= metrics["sayso_queue_oldest_seconds",] < 900
    assert status["requests"]["approval"]["size"] == metrics["sayso_requests_pending", "approval"] == 1
    assert metrics["sayso_runs_finished_total", "completed"] == metrics["sayso_decisions_total", "approve"] == 1
    for said in ("No worker has ", "email_agent", "The model is not answering 1 run.", "A run has been queued for"):
        assert said in page
    assert "Pause" not in page


def test_metrics_need_their_own_token(settings, admin):
    assert scrape("").status_code == 404
    settings.SAYSO_METRICS_TOKEN = TOKEN
    assert [scrape(token).status_code for token in ("", "é", admin.token, TOKEN)] == [401, 401, 401, 200]


def test_without_redis_or_a_worker_the_site_is_ready_and_says_what_is_down(settings, operator):
    settings.SAYSO_REDIS_URL = f"redis://127.0.0.1:{free_port()}/0"
    assert Client().get("/readyz").json() == {"ready": True, "database": "up", "redis": "down", "workers": "down"}
    page = operator.client.get("/status").text
    assert "Redis does not answer." in page
    assert "No worker is alive." in page


def test_without_its_database_the_site_is_alive_but_not_ready(database, settings, monkeypatch, tmp_path):
    settings.SAYSO_METRICS_TOKEN = TOKEN
    monkeypatch.setattr("agents.operations.status.HEALTH_TIMEOUT", 0.2)
    nowhere = {"PORT": free_port()} if connection.vendor == "postgresql" else {"NAME": tmp_path / "gone" / "db"}
    away = connection.copy("away")
    away.settings_dict |= nowhere
    monkeypatch.setattr("agents.operations.status.connection", away)
    assert [Client().get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]
    assert samples() == {("sayso_database_up",): 0}
    if away.vendor == "postgresql":
        away.close_pool()


@pytest.mark.postgresql
def test_connections_that_died_with_a_restart_do_not_make_the_site_unready(database):
    with connection.pool.connection() as first, connection.pool.connection() as second:
        ours = [first.info.backend_pid, second.info.backend_pid]
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_terminate_backend(pid, 5000) FROM unnest(%s) AS pid", [ours])
    assert {Client().get("/readyz").status_code for _ in range(3)} == {200}


def test_an_api_call_that_loses_the_database_is_told_to_come_back(operator):
    def away(*query):
        raise OperationalError("the connection is lost")

    assert operator.api("GET", "/status").status_code == 200
    with connection.execute_wrapper(away):
        response = operator.api("GET", "/status")
    assert (response.status_code, response.json()["code"], response["Retry-After"]) == (503, "unavailable", "2")


@pytest.mark.parametrize(
    ("fault", "status", "heading"),
    [(OperationalError, 503, "The database is not answering"), (ValueError, 500, "Something went wrong")],
)
def test_a_page_tells_a_lost_database_from_a_fault_of_its_own(operator, fault, status, heading):
    def fail(*query):
        raise fault

    operator.client.raise_request_exception = False
    with connection.execute_wrapper(fail):
        response = operator.client.get("/status")
    assert (response.status_code, f"<h1>{heading}</h1>" in response.text) == (status, True)
    assert operator.client.get("/status").status_code == 200


def test_an_agent_is_paused_and_resumed_over_the_api(start, operator):
    run = start(solo(), "Done.", advance=False)
    paused = operator.api("POST", "/agents/solo/pause", {"reason": "The bank is down"}).json()
    assert (paused["pause"]["by"], paused["pause"]["reason"]) == ("operator", "The bank is down")
    assert (run.advance().status, operator.api("GET", "/status").json()["queue"]["size"]) == ("queued", 0)
    assert operator.api("POST", "/agents/solo/resume").json() == {"name": "solo", "pause": None}
    assert run.advance().status == "completed"
    assert list(Entry.objects.filter(subject="agent:solo").values_list("via", flat=True)) == ["token", "token"]


def test_a_paused_service_account_keeps_its_approval_for_later(operator, bot, reviewer):
    filed = bot.api("POST", "/requests", {"key": "k", "tool": "refund", "arguments": {}}).json()
    assert operator.api("POST", "/services/bot/pause").status_code == 200
    reviewer.api("POST", f"/requests/{filed['id']}/decisions", {"action": "approve", "digest": filed["digest"]})
    assert bot.api("POST", f"/requests/{filed['id']}/claim").json()["code"] == "paused"
    operator.client.post("/status/services/bot/resume")
    assert bot.api("POST", f"/requests/{filed['id']}/claim").status_code == 200


def test_only_operators_act_and_only_on_what_exists(deploy, operator, admin, reviewer, bot):
    name = deploy(nested()).name
    assert [each.api("GET", "/status").status_code for each in (reviewer, bot, admin)] == [403, 403, 200]
    assert reviewer.client.get("/status").status_code == 403
    for path in (f"/agents/{name}/pause", f"/agents/{name}/resume", "/services/bot/pause", "/services/bot/resume"):
        assert [each.api("POST", path).status_code for each in (bot, admin, operator)] == [403, 403, 200]
        assert [each.client.post(f"/status{path}").status_code for each in (admin, operator)] == [403, 302]
    assert name in operator.api("POST", "/agents/misspelt/pause").json()["detail"]
    assert operator.api("POST", "/services/admin/pause").status_code == 404
    refused = operator.client.post("/status/services/bot/pause", {"reason": "why " * 200})
    assert (refused.status_code, "why " * 200 in refused.text) == (413, True)
