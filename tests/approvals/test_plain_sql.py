"""The plain SQL behaves as the ORM does, and each query that exists in both forms finds the same rows."""

from contextlib import suppress
from itertools import product

import pytest
from django.db import IntegrityError, transaction
from django.db.transaction import TransactionManagementError
from django.utils import timezone

from agents.engine import lease
from agents.llm.scripted import call
from agents.models import Run
from approvals.accounts.models import User
from approvals.audit.models import Entry, Head
from approvals.calls.models import Call, Decision, Request, Requirement
from approvals.calls.pauses import Pause
from approvals.core import rows
from approvals.core.transactions import writing
from approvals.policy.models import Rule
from approvals.policy.verdicts import Facts, evaluate
from tests.support.ledger import solo


def test_rows_are_read_as_the_orm_reads_them(start, reviewer, rule):
    rule("review")
    reviewer.approve(start(solo(), call("budget", amount=5), "Done.").request)
    for model in (Run, Call, Request, Requirement, Decision, Rule, User, Entry, Head):
        expected = model.objects.last()
        found = rows.get(model, expected.pk)
        for field in model._meta.concrete_fields:
            assert repr(getattr(found, field.attname)) == repr(getattr(expected, field.attname)), field


def test_a_worker_counts_the_runs_that_the_status_page_calls_runnable(start, reviewer):
    run = start(solo(), call("budget", amount=5), "Done.")
    assert lease.runnable_here(at_most=5) == Run.objects.runnable().count() == 0
    reviewer.approve(run.request)
    row = Run.objects.get()
    pauses = [None, {"agent": "another"}, {"agent": row.agent}, {"account": row.owner}]
    for pause, cancelled_by in product(pauses, ["", "ada"]):
        Pause.objects.all().delete()
        if pause:
            Pause.objects.create(**pause)
        Run.objects.update(cancelled_by=cancelled_by)
        is_paused = pause in pauses[2:]
        assert Pause.stands_over(row.agent, row.owner_id) == Run.objects.paused().exists() == is_paused
        assert lease.runnable_here(at_most=5) == Run.objects.runnable().count() == (bool(cancelled_by) or not is_paused)


def test_a_failed_write_undoes_its_transaction_even_if_the_error_is_caught(database):
    before = Head.objects.get().seq
    with writing():
        rows.write(rows.change(Head, {"seq": before + 1}, id=1))
        with suppress(IntegrityError):
            rows.write(rows.insertion(Head(id=1)))
        assert transaction.get_rollback()
    assert Head.objects.get().seq == before


@pytest.mark.postgresql
def test_a_lock_outside_a_transaction_is_refused(database):
    with pytest.raises(TransactionManagementError):
        rows.get(Head, 1, lock=True)


def test_a_rule_is_not_taken_for_an_earlier_one_with_its_id_and_time(database):
    """As in the tests of an agent's author, who may stop the clock and empties the database after each."""
    now, facts = timezone.now(), Facts("pay", "{}", "{}", "payer", [])
    for effect in ("allow", "block"):
        Rule.objects.all().delete()
        Rule.objects.create(id=1, created_at=now, name=effect, tool="*", effect=effect)
        assert evaluate(facts, needs_approval=True).effect == effect
