"""Erasure that is cut short, that races an export, or that meets a record which is long, shared or tampered with."""

import threading
from types import SimpleNamespace

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from agents import actions, tool
from agents.erasure import actions as erasing
from agents.erasure.retention import erase_older_than
from agents.llm.scripted import call
from agents.models import Segment
from approvals.accounts.actor import SHELL, SYSTEM
from approvals.audit import chain, export
from approvals.audit.actions import export_log
from approvals.audit.models import Action, Entry
from approvals.calls import erasure
from approvals.core import canonical
from approvals.core.errors import Conflict
from approvals.evidence import export_evidence
from hitl_project.celery import RetentionStep
from tests.agents.erasure.test_erasing import MARK, PASSED, dump, erase, on_disk, paid  # noqa: F401
from tests.approvals.audit.conftest import audit, theirs, without_triggers  # noqa: F401
from tests.support.callers import Outsider
from tests.support.ledger import solo
from tests.support.runs import Crash, Driven

# ruff: noqa: F811


def test_an_erasure_that_is_cut_short_leaves_whole_runs_and_is_finished_by_the_next(paid, audit, monkeypatch):
    older, newer, last_step = paid(), paid(), erasure.erase

    def dying_in_the_second_batch(call_ids, at):
        last_step(call_ids, at)
        if older.erased_at:
            raise Crash

    journal = older.journal
    with monkeypatch.context() as patch:
        patch.setattr(erasing, "BATCH", 1)
        patch.setattr(erasure, "erase", dying_in_the_second_batch)
        with pytest.raises(Crash):
            erase()
    assert (bool(newer.erased_at), older.erased_at, older.journal) == (True, None, journal)
    assert audit("verify").startswith(PASSED)
    assert "Erased 1." in erase()
    assert ("zelda" in dump(), b"zelda" in on_disk()) == (False, False)
    assert audit("verify").startswith(PASSED)


def test_the_file_is_rewritten_once_after_an_erasure_whoever_made_it(paid):
    def rewrites():
        with CaptureQueriesContext(connection) as queries:
            assert "Erased 0." in erase("--matching", "nobody")
        return [query["sql"] for query in queries].count("VACUUM")

    run = paid()
    assert rewrites() == 0
    erasing.erase([run.number], by=SYSTEM, reason="Its process ends here.")
    assert [rewrites(), rewrites()] == [int(connection.vendor == "sqlite"), 0]
    assert b"zelda" not in on_disk()


def test_files_that_are_being_exported_during_an_erasure_verify(paid, audit, theirs, monkeypatch):
    monkeypatch.setattr(export, "BATCH", 1)
    run, checkpoint = paid(), audit("checkpoint")
    log, evidence = export_log(by=SHELL), export_evidence(run.requests[0].pk, by=SHELL)
    files = {log: b"".join(next(log) for _ in range(run.requests[0].number)), evidence: next(evidence)}
    erase()
    for rest, start in files.items():
        file = (start + b"".join(rest)).decode()
        assert ("Zelda" in file, "erased_by" in file) == (True, rest is log)
        assert audit("verify", file=file, checkpoint=checkpoint).startswith(PASSED)
        theirs.verify(file, audit("key").strip(), checkpoint)


def test_a_long_run_takes_several_erasure_entries(paid, reviewer, audit, theirs):
    request = paid().requests[0]
    for _ in range(100):
        with pytest.raises(Conflict):
            reviewer.decide(request, MARK)
    assert "Erased 1." in erase()
    assert (Entry.objects.filter(action=Action.CONTENT_ERASED).count(), "zelda" in dump()) == (2, False)
    assert audit("verify").startswith(PASSED)
    for file in (audit("export"), audit("export", "--request", request.pk)):
        assert audit("verify", file=file).startswith(PASSED)
        theirs.verify(file, audit("key").strip())


@pytest.mark.parametrize("by_age", [False, True])
def test_a_call_that_a_retry_took_over_goes_with_both_runs(start, reviewer, operator, admin, audit, clock, by_age):
    mishaps = [Crash()] * 3

    @tool(idempotent=True)
    def pay(who: str) -> str:
        if mishaps:
            raise mishaps.pop()
        return "paid"

    failed = start(solo(pay), call("pay", who=MARK), "Done.")
    reviewer.approve(failed.request)
    while mishaps:
        with pytest.raises(Crash):
            failed.advance()
        failed.take_back().skip_the_wait()
    assert failed.advance().status == "failed"
    assert "Its recovery is open." in erase()
    retry = Driven(actions.retry_run(failed.pk, by=operator.actor))
    assert erase().startswith("Exit 1: 2 are open")
    assert retry.advance().status == "completed"

    def outcomes():
        return [operator.api("GET", f"/runs/{run.pk}").json()["calls"][0]["outcome"] for run in (failed, retry)]

    before = outcomes()
    if by_age:
        clock.advance(2 * 86_400)
        assert sum(erase_older_than(1)) == 2
    else:
        assert "Erased 2." in erase("--run", failed.pk)
    assert ("zelda" in dump(), outcomes()) == (False, before)
    assert audit("verify").startswith(PASSED)


def test_a_failed_runs_secrets_go_with_it(start, admin):
    run = start(solo(), RuntimeError(MARK), secrets={"key": "hunter-8841-key"})
    encrypted = run.secrets.lower()
    assert (run.status, bool(encrypted)) == ("failed", True)
    assert "Erased 1." in erase("--run", run.pk)
    assert (run.secrets, encrypted.encode() in on_disk()) == ("", False)


def test_an_erased_key_is_refused_even_after_a_change_of_the_secret_key(bot, reviewer, admin, settings):
    reviewer.deny((agent := Outsider(bot)).request(key=MARK))
    assert "Erased 1." in erase()
    settings.SECRET_KEY = "another"
    assert agent.file(key=MARK).status_code == 409


def test_a_second_erasure_cannot_restate_what_the_first_recorded(paid, audit, theirs, without_triggers):
    paid()
    erase()
    checkpoint, decision = audit("checkpoint"), Entry.objects.get(action=Action.DECISION_MADE)
    forged = decision.data | {"choice": "deny"}
    with chain.audited():
        listed = [{"seq": decision.seq, "details": forged}]
        second = chain.record(Action.CONTENT_ERASED, SYSTEM, decision.subject, of="entry", reason="", entries=listed)
    with without_triggers():
        Entry.objects.filter(pk=decision.pk).update(details=canonical.dumps(forged), erased_by=second)
    assert "not as its erasure" in audit("verify", checkpoint=checkpoint)
    for file in (audit("export"), audit("export", "--request", decision.subject.removeprefix("request:"))):
        assert "not as its erasure" in audit("verify", file=file, checkpoint=checkpoint)
        with pytest.raises(ValueError, match="not verified"):
            theirs.verify(file, audit("key").strip(), checkpoint)


def test_erasing_a_run_does_not_hide_that_its_journal_was_changed(paid, audit):
    run = paid()
    Segment.objects.filter(run=run.pk, last_seq=run.last_seq).delete()
    assert "journal has been changed" in audit("verify")
    assert "Erased 1." in erase()
    assert "journal had been changed" in audit("verify")


def test_with_no_period_a_worker_does_nothing_about_retention(settings):
    settings.SAYSO_RETAIN_DAYS, worker = None, SimpleNamespace()
    step = RetentionStep(worker)
    step.start(worker)  # with no database, so a query would fail
    assert "retention" not in [thread.name for thread in threading.enumerate()]
    step.stop(worker)
