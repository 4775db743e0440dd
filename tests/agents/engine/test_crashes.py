"""The sample run, killed just before and just after each write to its journal."""

from itertools import count

import pytest

from agents.examples import reset
from agents.examples.project_manager import balance, tools
from approvals.audit.models import Action, Entry
from tests.support.faults import Saboteur
from tests.support.runs import Crash

STEPS = ["analyze_requirements", "create_design", "allocate_budget", "assign_team"]


@pytest.mark.parametrize("committed", [False, True], ids=["before the commit", "after the commit"])
@pytest.mark.parametrize("idempotent", [True, False], ids=["idempotent", "not idempotent"])
def test_a_crash_at_any_write_gives_the_same_outcome_or_a_recovery(
    start_sample, reviewer, operator, monkeypatch, committed, idempotent
):
    debits, debit = [], tools.company.debit
    monkeypatch.setattr(tools.company, "debit", lambda *arguments: debits.append(arguments) or debit(*arguments))
    monkeypatch.setattr(tools.allocate_budget, "idempotent", idempotent)
    recoveries = 0

    for write in count(1):
        reset()
        debits.clear()
        run, saboteur = start_sample(advance=False), Saboteur(write, committed, Crash())
        while not run.has_ended:
            try:
                with saboteur.at_work():
                    run.advance()
            except Crash:
                run.take_back()
            for request in run.pending:
                if request.kind == "approval":
                    reviewer.approve(request)
                else:
                    recoveries += 1
                    operator.decide(request, "mark_done" if debits else "retry")

        ran = [entry.data["tool"] for entry in run.journal if entry.type == "call.proposed"]
        assert (run.status, ran, run.outcomes) == ("completed", STEPS, ["executed"] * 4), f"at write {write}"
        assert balance("engineering") == 350_000
        assert len(set(debits) if idempotent else debits) == 1
        claims = Entry.objects.filter(run_id=run.pk, action=Action.CALL_CLAIMED).count()
        assert claims == sum(request.kind == "approval" for request in run.requests)
        if saboteur.left > 0:
            break

    assert write > 15
    assert recoveries == (0 if idempotent else 1)
