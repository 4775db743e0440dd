"""Erasure leaves nothing of the content, keeps who decided what, and cannot be used to hide a change."""

import io
import sqlite3
import zlib
from contextlib import suppress
from pathlib import Path

import PIL.Image
import pytest
from django.apps import apps
from django.core.management import CommandError, call_command
from django.db import IntegrityError, connection
from django.http import QueryDict

from agents import Image, Reply, actions, ask_human, tool
from agents.erasure.records import RUN_CONTENT
from agents.erasure.retention import erase_older_than
from agents.erasure.search import Search
from agents.llm.scripted import ScriptedModel, call
from agents.models import Run
from approvals.audit.actions import export_csv
from approvals.audit.models import Entry
from approvals.calls import erasure, pauses
from approvals.calls.models import Request
from approvals.core.errors import Invalid
from approvals.core.mentions import Phrase
from approvals.core.transactions import fault_points
from approvals.policy.models import Usage
from tests.approvals.audit.conftest import audit, theirs, without_triggers  # noqa: F401
from tests.approvals.audit.files import parsed, written
from tests.releases.test_every_state import recorded  # noqa: F401
from tests.support.callers import Outsider
from tests.support.ledger import solo
from tests.support.pages import words
from tests.support.runs import Driven
from tests.support.waiting import eventually

# ruff: noqa: F811

MARK = "Zelda Quist"
PASSED = "No fault was found"
NO_CONTENT = {
    "accounts": "*",
    "account": "*",
    "socialaccount": "*",
    "auth": "*",
    "contenttypes": "*",
    "sessions": "*",
    "agents.Run": "agent starters senders status waiting_on cancelled_by build erased_calls",
    "agents.Worker": "name agents build tools left_running busy",
    "approvals.Call": "id source tool fingerprint state",
    "approvals.Request": "kind status agent path link starters senders tool fingerprint follows outcome",
    "approvals.Requirement": "rule team escalate_to",
    "approvals.Decision": "via action",
    "approvals.Pause": "agent by",
    "audit.Entry": "action actor roles via subject previous hash tool details_digest",
    "audit.Head": "hash",
    "audit.Mark": "hash",
    "audit.Keys": "secret_fingerprint public_key",
    "notifications.Destination": "label channel address masked secret events",
    "notifications.Delivery": "event facts channel receiver state note",
    "notifications.SlackPost": "channel ts",
    "policy.Rule": "name tool effect conditions limits counters",
    "policy.Usage": "counter total amount running call",
}
ERASED_BY_HAND = {
    "agents.Run": "secrets idempotency_key",
    "agents.Segment": "packed",
    "approvals.Call": "reference",
    "approvals.ImageFile": "sha256 png",
    "approvals.Pause": "reason",  # the row goes when the pause ends
    "audit.Entry": "details salt",
    "notifications.SlackPost": "digest",
    "policy.Usage": "arguments",
}


def dump():
    """Every value of every table, with journals unpacked."""
    found = []
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT * FROM "{table}"')
            for value in (value for row in cursor.fetchall() for value in row):
                with suppress(TypeError, zlib.error):
                    value = zlib.decompress(value)
                found.append(repr(bytes(value) if isinstance(value, memoryview) else value))
    return "\n".join(found).lower()


def on_disk():
    name = Path(connection.settings_dict["NAME"])
    files = name.parent.glob(f"{name.name}*") if connection.vendor == "sqlite" else []
    return b"".join(file.read_bytes() for file in files if not file.name.endswith("-shm")).lower()


def erase(*what, reason="ticket 12", by="admin"):
    out = io.StringIO()
    try:
        call_command(
            "erase", *map(str, what or ("--matching", MARK.upper())), "--as", by, "--reason", reason, stdout=out
        )
    except CommandError as error:
        return f"Exit 1: {error}\n{out.getvalue()}"
    return out.getvalue()


@pytest.fixture
def paid(start, reviewer, admin):
    def paid(memo=MARK, **more):
        run = start(solo(), call("budget", amount=5, memo=memo), "Done.", **more)
        reviewer.approve(run.request)
        return run.advance()

    return paid


def test_erasure_knows_every_column_that_can_hold_text():
    unknown = []
    for model in apps.get_models():
        meta = model._meta
        known = {*NO_CONTENT.get(meta.label, "").split(), *ERASED_BY_HAND.get(meta.label, "").split()}
        known |= {
            *erasure.CONTENT.get(model, ()),
            *erasure.DIGESTS.get(model, ()),
            *(RUN_CONTENT if model is Run else ()),
        }
        for field in meta.concrete_fields if meta.app_label not in NO_CONTENT else ():
            if field.get_internal_type() in ("CharField", "TextField", "JSONField", "BinaryField"):
                unknown += [] if field.name in known else [f"{meta.label}.{field.name}"]
    assert not unknown, "Have erasure clear these, or list them as holding no content."


def test_a_marker_in_every_field_is_found_nowhere_afterwards(start, paid, rule, reviewer, operator, admin, bot, audit):
    PIL.Image.new("RGB", (8, 6)).save(png := io.BytesIO(), "PNG")

    @tool(summary="Pay {who}", preview=lambda who: who, details=lambda who: [who, Image(png.getvalue(), alt=who)])
    def pay(who: str, fee: int = 0) -> str:
        return f"paid {who}"

    limit = rule("allow", tool="refund", limits=[{"max": 1, "window": 999, "by": ["args.who"]}])
    kept, proposal = paid("Kim Ode"), Reply(MARK, [call("pay", who=MARK)])
    replies = [call(MARK), call("note", text=MARK), call("ask_human", question=MARK), proposal, MARK, proposal]
    run = start(
        solo(pay, ask_human), *replies, RuntimeError(MARK), MARK, MARK, task=MARK, context={MARK: MARK}, key=MARK
    )
    reviewer.answer(run.request, MARK)
    reviewer.ask(run.advance().request, MARK)
    reviewer.send_back(run.answer_questions().request, MARK)
    with pytest.raises(Invalid):
        reviewer.decide(run.advance().request, MARK)
    reviewer.decide(run.request, "edit", arguments=f'{{"who": "{MARK} Jr"}}', reason=MARK)
    retry = Driven(actions.retry_run(run.advance().pk, by=operator.actor)).advance()
    follow_up = Driven(actions.start_run("solo", "More.", by=operator.actor, follows=retry.pk)).advance()
    agent, filing = (
        Outsider(bot),
        {"arguments": {"who": MARK}, "summary": MARK, "preview": MARK, "context": {"a": MARK}},
    )
    agent.claim(outside := agent.request(key=MARK, schema={"title": MARK}, **filing), key=MARK)
    agent.report(outside, "unknown", MARK)
    operator.decide(Request.objects.pending().get(), "mark_done", reason=MARK)
    reviewer.deny(agent.request(**filing), MARK)
    pauses.pause("solo", by=operator.actor, reason=MARK)
    pauses.resume("solo", by=operator.actor)
    export_csv(QueryDict(f"q={MARK}"), by=admin.actor)
    checkpoint, overview = audit("checkpoint"), words(admin.client.get("/audit/overview"))
    assert "Would erase 7" in erase("--matching", MARK, "--dry-run")
    assert "zelda" in dump()

    assert "Erased 7" in erase()
    assert "zelda" not in dump()
    assert b"zelda" not in on_disk()
    assert ("kim ode" in dump(), kept.erased_at, follow_up.task) == (True, None, "")
    assert audit("verify", checkpoint=checkpoint).startswith(PASSED)
    assert audit("verify", file=audit("export"), checkpoint=checkpoint).startswith(PASSED)
    assert words(admin.client.get("/audit/overview")) == overview
    assert "1 of 1 call for an erased group" in words(admin.client.get(limit.get_absolute_url()))
    shown = operator.api("GET", f"/runs/{run.pk}").json()
    assert (shown["task"], shown["context"], shown["calls"][-1]["outcome"]) == ("", {}, "executed")
    for each in [*Run.objects.all(), *Request.objects.all(), *Entry.objects.all()]:
        assert "zelda" not in words(page := admin.client.get(each.get_absolute_url())).lower()
        assert (page.status_code, " recorded <code>" in page.text, "Changed since" in page.text) == (200, False, False)
    refused = [
        operator.api("POST", f"/runs/{run.pk}/retry"),
        operator.api("POST", "/runs", {"agent": "solo", "task": "More.", "follows": str(follow_up.pk)}),
        operator.api("POST", "/runs", {"agent": "solo", "task": MARK}, **{"Idempotency-Key": MARK}),
        agent.file(key=MARK, **filing),
    ]
    assert [(each.status_code, "erased" in each.text) for each in refused] == [(409, True)] * 4
    assert "Erased 0" in erase()


@pytest.mark.parametrize(
    "stored", ["ZOË  o'NEIL", "Zoe\u0308\nO\u2019Neil", r"Zo\\\\u00eb O'Neil", "Zo%C3%AB O&#39;Neil"]
)
def test_a_phrase_is_found_however_it_is_stored(stored):
    assert Phrase("Zoë O'Neil").is_in({"result": [stored]})
    assert not Phrase("Zoe O'Neil").is_in({"result": [stored]})


def test_digits_of_a_cost_do_not_make_a_run_match(start, monkeypatch):
    monkeypatch.setattr(ScriptedModel, "price", (1, 1))
    priced = start(solo(), Reply("Done.", input_tokens=73_000, output_tokens=591))
    named, search = start(solo(), "Order 73591 is done."), Search()
    search.advance(Phrase("73591"))
    assert (priced.nanodollars, search.numbers) == (73_591_000, [named.number])


def test_the_list_says_how_many_requests_go_with_a_run(start, reviewer, admin):
    run = start(solo(), [call("budget", amount=5, memo=MARK), call("budget", amount=6, memo="another")], "Done.")
    for request in run.pending:
        reviewer.approve(request)
    assert f"Run {run.advance().pk} of solo, with 2 requests," in erase("--matching", MARK, "--dry-run")


def test_bad_input_erases_nothing(paid):
    run = paid()
    assert "at least 4" in erase("--matching", " zel ")
    assert "must not hold the text" in erase(reason="asked by zelda  QUIST")
    assert "Only an admin" in erase(by="reviewer")
    assert "no such run" in erase("--run", "7")
    assert not run.erased_at
    assert "Erased 1" in erase("--run", run.pk)


def test_a_follow_up_that_begins_just_before_the_lock_holds_its_run_back(paid, operator):
    run, began = paid(), []
    fault_points["erase"] = lambda: began.append(actions.start_run("solo", "More.", by=operator.actor, follows=run.pk))
    said = erase()
    assert (said.startswith("Exit 1: 2 are open"), str(began[0].pk) in said, run.erased_at) == (True, True, None)
    actions.cancel_run(began[0].pk, by=operator.actor)
    assert "Erased 2" in erase()


def test_a_late_report_counts_and_brings_nothing_back(rule, bot, operator, reviewer, admin):
    rule("review", limits=[{"max": 0, "window": 999}])
    agent = Outsider(bot)
    first = agent.request(arguments={"who": MARK})
    for finding in ("retry", "mark_failed"):
        agent.claim(attempt := reviewer.approve(Request.objects.pending().get()))
        agent.report(attempt, "unknown")
        assert erase().startswith("Exit 1: 1 is open")
        operator.decide(Request.objects.pending().get(), finding)
    assert "Erased 1" in erase()
    assert agent.report(first, "executed", MARK).json()["outcome"] == "executed"
    assert (Usage.objects.filter(took_no_effect=False).count(), "zelda" in dump()) == (1, False)


def test_only_what_is_old_is_erased_by_age(paid, clock, bot, reviewer):
    old, denied = paid(), reviewer.deny(Outsider(bot).request())
    waiting = Outsider(bot).request(key="waits")
    clock.advance(31 * 86_400)
    young = paid(follows=old.pk)
    assert sum(erase_older_than(30)) == 2
    assert (bool(old.erased_at), young.erased_at) == (True, None)
    assert [bool(Request.objects.get(pk=each.pk).erased_at) for each in (denied, waiting)] == [True, False]


def test_tampering_cannot_pass_for_erasure(paid, audit, theirs, without_triggers):
    run, key = paid(), audit("key").strip()
    checkpoint = audit("checkpoint")
    erase()
    export, evidence = audit("export"), audit("export", "--request", run.requests[0].pk)
    for sound in (export, evidence):
        assert "Each erased entry" in audit("verify", file=sound, checkpoint=checkpoint)
        theirs.verify(sound, key, checkpoint)

    decision = Entry.objects.get(action="decision.made")
    changed, account = parsed(export), parsed(export)
    changed[decision.seq - 1]["details"]["choice"] = "deny"
    digest = theirs.sha256(account[0].pop("salt") + theirs.canonical(account[0]["details"]))
    account[0] |= {"version": 2, "details_digest": digest, "erased_by": decision.erased_by_id}
    cut = parsed(export)[: decision.erased_by_id - 1]
    for lines, said in ((changed, "not as its erasure"), (account, "of its kind"), (cut, "no later erasure")):
        assert said in audit("verify", file=written(lines))
        with pytest.raises(ValueError, match="not verified"):
            theirs.verify(written(lines), key)

    forged = {"details": decision.details.replace('"approve"', '"deny"')}
    unnamed = {"salt": "", "details_digest": digest, "erased_by": decision.erased_by_id}
    for seq, change in ((decision.seq, forged), (1, unnamed)):
        with pytest.raises(IntegrityError):
            Entry.objects.filter(seq=seq).update(**change)
    with without_triggers():
        Entry.objects.filter(seq=decision.seq).update(**forged)
    assert "not as its erasure" in audit("verify")


def test_what_the_first_release_stored_is_erased_under_its_checkpoint(installation):
    release = Path(__file__).parents[2] / "releases/0.1.0"
    (data := installation.folder / "data").mkdir()
    database = sqlite3.connect(data / "sayso.sqlite3")
    database.executescript((release / "database.sql").read_text())
    database.close()
    installation.env |= {
        "SAYSO_AGENTS": str(release.with_name("company.py")),
        "SAYSO_SECRET_KEY": "the secret key of the recorded databases",
        "SAYSO_SIGNING_KEY": "the signing key of the recorded databases",
    }
    installation.command("migrate")
    installation.token("boss", "admin")
    done = installation.command("erase", "--matching", "done.", "--as", "boss", "--reason", "ticket", check=False)
    assert "Erased 1." in done.stdout, done.stdout + done.stderr
    assert "Each erased" in installation.command("audit", "verify", "--checkpoint", release / "checkpoint.json").stdout


def test_every_state_of_the_first_release_is_erased_or_left_alone(recorded, clock, audit):
    waiting = list(Request.objects.unclaimed().values_list("arguments", "digest"))
    clock.advance(2 * 86_400)
    assert sum(erase_older_than(1)) > 10
    assert list(Request.objects.unclaimed().values_list("arguments", "digest")) == waiting
    erased = [request.subject for request in Request.objects.filter(erased_at__isnull=False)]
    assert not Entry.objects.filter(subject__in=erased, erased_by=None)
    assert audit("verify").startswith(PASSED)


def test_a_running_server_erases_by_age_and_clears_its_files(installation):
    installation.env["SAYSO_RETAIN_DAYS"] = "0.00001"
    installation.serve()
    token = installation.token("bot", "service")
    request = installation.api(token, "/requests", {"key": MARK, "tool": "pay", "arguments": {"who": MARK}})[1]
    installation.api(token, f"/requests/{request['id']}/cancel", {})
    eventually(lambda: installation.api(token, f"/requests/{request['id']}")[1]["erased_at"])
    files = [installation.folder / "data" / name for name in ("sayso.sqlite3", "sayso.sqlite3-wal")]
    eventually(lambda: not any(file.exists() and b"Zelda" in file.read_bytes() for file in files))
