import sys
from pathlib import Path

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from agents import Agent, MCPServer, ModelUnavailable, ProgramAgent, Supervisor, actions, registry, tool
from agents.engine import rehearsal, store
from agents.engine.events import Address, Event, EventType
from agents.llm.scripted import call
from agents.models import JOURNAL_FORMAT, Run, Segment
from approvals.core.transactions import writing
from tests.support import ledger
from tests.support.ledger import AFTER_THE_PAUSE, UP_TO_THE_PAUSE, budget, lookup, nested, note, solo
from tests.support.regions import regions


def verdict(run):
    """Whatever it finds, it must only read."""
    with CaptureQueriesContext(connection) as queries:
        before = run.last_seq, len(run.requests), len(getattr(run.model, "prompts", ()))
        found = rehearsal.verdict(Run.objects.get(pk=run.pk))
        assert (run.last_seq, len(run.requests), len(getattr(run.model, "prompts", ()))) == before
    assert {query["sql"].split()[0] for query in queries} == {"SELECT"}
    return found


def test_a_run_is_sound_at_every_stop_and_is_not_moved_on(start, reviewer, effects):
    run = start(nested(), *UP_TO_THE_PAUSE, *AFTER_THE_PAUSE, advance=False)
    assert (verdict(run), effects) == ("", [])
    assert verdict(run.advance()) == ""
    reviewer.approve(run.request)
    assert (verdict(run), effects) == ("", ["first"])
    assert (run.advance().status, effects) == ("completed", ["first", 150_000])


def test_no_guard_or_preview_runs_and_no_model_is_tried_again(start, reviewer, effects):
    @tool(guard=lambda amount: effects.append("guard"), preview=lambda amount: effects.append("preview") or "Pay")
    def pay(amount: int) -> None:
        effects.append(amount)

    run = start(Agent("payer", tools=[pay]), call("pay", amount=5), ModelUnavailable("Away."))
    reviewer.approve(run.request)
    effects.clear()
    assert (verdict(run), effects) == ("", [])
    assert run.advance().waiting_on == "model"
    assert verdict(run) == ""


@pytest.mark.parametrize("approved_first", [False, True])
@pytest.mark.parametrize(
    "changed",
    [
        lambda: Agent("solo", tools=[lookup, note]),
        lambda: ProgramAgent("solo", tools=[budget]),
        lambda: Supervisor("solo", agents=[Agent("clerk", tools=[budget])]),
    ],
    ids=["the tool is gone", "another pattern", "a new level"],
)
def test_it_foretells_the_error_with_which_the_run_fails(start, deploy, reviewer, changed, approved_first):
    run = start(solo(), call("budget", amount=5), "Done.")
    deploy(changed(), run.model)
    if approved_first:
        reviewer.approve(run.request)
    foretold = verdict(run)
    for request in run.pending:
        reviewer.approve(request)
    assert "structure has changed" in foretold
    assert run.advance().error.startswith(foretold)


def test_a_call_that_is_queued_behind_a_request_needs_its_tool_too(start, deploy, reviewer):
    """After a crash, replay stops before it validates the first queued call, and so never reaches the second."""
    run = start(solo(), [call("budget", amount=5), call("lookup"), call("note", text="b")], "Done.")
    with writing():
        store.append(store.lock(run.pk), [Event.new(EventType.RUN_INTERRUPTED, Address())])
    assert verdict(run) == ""
    deploy(Agent("solo", tools=[budget, lookup]), run.model)
    assert "(solo, note)" in (foretold := verdict(run))
    reviewer.approve(run.request)
    assert run.advance().error.startswith(foretold)


def test_a_change_that_only_asks_again_is_no_failure(start, deploy):
    @tool
    def budget(amount: int, currency: str = "EUR") -> None: ...

    run = start(solo(), call("budget", amount=5), "Done.")
    deploy(solo(budget), run.model)
    assert verdict(run) == ""


def test_every_branch_is_rehearsed_although_one_stops_first(start, deploy, reviewer, effects):
    run = start(regions(north=[call("budget", amount=1)], south=[call("budget", amount=2)]))
    reviewer.deny(next(each for each in run.pending if each.path[-1] == "north"), reason="No.")
    assert (verdict(run), effects) == ("", [])
    members = [Agent("north", tools=[budget]), ProgramAgent("south", tools=[budget])]
    deploy(Supervisor("regions", agents=members, parallel=True), run.model)
    assert "(regions > south, Agent)" in verdict(run)


def test_an_mcp_tool_is_known_from_the_journal_and_its_server_is_not_started(start, deploy, reviewer, tmp_path):
    def clerk(command, **options):
        return Agent("clerk", tools=[MCPServer("shop", command=command, **options)])

    agent = clerk([sys.executable, str(Path(ledger.__file__).with_name("mcp_shop.py")), str(tmp_path)])
    run = start(agent, call("shop_refund", number="A"), "Done.")
    agent.servers["shop"].connection.close()
    reviewer.approve(run.request)
    deploy(clerk(["touch", str(tmp_path / "started")]), run.model)
    assert verdict(run) == ""
    deploy(clerk(["touch", str(tmp_path / "started")], only=["find"]), run.model)
    assert "(clerk, shop_refund)" in verdict(run)
    assert list(tmp_path.iterdir()) == []


def test_what_else_would_stop_a_run_is_named(start, settings, monkeypatch, operator):
    run = start(solo(), call("budget", amount=5), "Done.", secrets={"key": "a-long-enough-key"})
    settings.SECRET_KEY = "another"
    assert "SAYSO_SECRET_KEY has changed" in verdict(run)
    Segment.objects.filter(run=run.pk, last_seq=run.last_seq).update(packed=b"")
    assert "journal is damaged" in verdict(run)
    monkeypatch.setattr(registry, "registered", {})
    assert "No agent named solo" in verdict(run)
    Run.objects.update(format=JOURNAL_FORMAT + 1)
    assert "later release" in verdict(run)
    Run.objects.update(cancelled_by="ola")
    assert verdict(run) == ""


def test_a_reviewer_is_told_until_the_code_is_restored_or_the_request_is_closed(
    start, deploy, reviewer, operator, client
):
    def page():
        return client.get(request.get_absolute_url()).text

    run = start(solo(), call("budget", amount=5), "Done.")
    request = run.request
    client.force_login(reviewer.user)
    assert "can no longer go on" not in page()
    deploy(Agent("solo", tools=[lookup]), run.model)
    assert "can no longer go on" in page()
    assert "(solo, budget)" in page()
    deploy(solo(), run.model)
    assert "can no longer go on" not in page()
    deploy(Agent("solo", tools=[lookup]), run.model)
    actions.cancel_run(run.pk, by=operator.actor)
    assert "can no longer go on" not in page()
