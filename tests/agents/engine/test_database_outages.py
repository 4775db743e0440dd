from itertools import count

import pytest
from django.db import OperationalError, connection

from agents.engine import runner
from agents.llm.scripted import call
from agents.models import Run
from approvals.audit.models import Action, Entry
from tests.support.faults import Saboteur
from tests.support.ledger import solo


def reply(prompt):
    return "Done." if len(prompt.messages) > 2 else [call("note", text="first"), call("budget", amount=5)]


@pytest.mark.parametrize("committed", [False, True], ids=["a commit fails", "its answer is lost"])
def test_a_failed_write_loses_no_result_of_a_call(start, reviewer, operator, effects, committed):
    for write in count(1):
        effects.clear()
        run = start(solo(), *[reply] * 5, advance=False)
        saboteur = Saboteur(write, committed, OperationalError("The server closed the connection"))
        while not run.has_ended:
            with saboteur.at_work():
                run.advance()
            for request in run.pending:
                if request.kind == "approval":
                    reviewer.approve(request)
                else:  # only the start of a call is on record, and it was never made
                    assert committed
                    assert ("first" if request.tool == "note" else 5) not in effects
                    operator.decide(request, "retry")

        assert (run.status, run.outcomes, effects) == ("completed", ["executed"] * 2, ["first", 5]), f"at write {write}"
        finished = Entry.objects.filter(run_id=run.pk, action=Action.CALL_FINISHED)
        executed = [entry.tool for entry in finished if entry.data["outcome"] == "executed"]
        was_recovered = any(request.tool == "note" for request in run.requests)  # and so is no longer routine
        assert executed == (["note", "budget"] if was_recovered else ["budget"])
        if saboteur.left > 0:
            break
    assert write > 5


@pytest.mark.postgresql
@pytest.mark.parametrize("statement", ["SAVEPOINT", "notifications_destination"])
def test_a_connection_that_dies_in_the_outbox_is_not_taken_for_a_commit(
    start, reviewer, effects, mail_server, statement
):
    run, cut = start(solo(), call("budget", amount=5), "Done.", "Done."), []
    reviewer.approve(run.request)

    def die_once(execute, sql, params, many, context):
        if statement in sql and not cut:
            cut.append(sql)
            sql, params = "SELECT pg_terminate_backend(pg_backend_pid())", None
        return execute(sql, params, many, context)

    with connection.execute_wrapper(die_once):
        runner.advance(run.pk)
    assert cut
    runner.advance(run.pk)
    assert (Run.objects.get(pk=run.pk).status, effects) == ("completed", [5])
