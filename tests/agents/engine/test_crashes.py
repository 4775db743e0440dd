"""The sample run and a parallel one, killed just before and just after each write to the journal."""

from itertools import count

import pytest
from django.db import OperationalError

from agents import actions
from agents.engine.prompt_store import PromptStore
from agents.examples import reset
from agents.examples.project_manager import balance, tools
from agents.llm.scripted import call
from approvals.audit.models import Action, Entry
from approvals.calls.models import Call, State
from tests.support.faults import Saboteur
from tests.support.mcp_servers import Shop
from tests.support.regions import regions
from tests.support.runs import Crash

STEPS = ["analyze_requirements", "create_design", "allocate_budget", "assign_team"]
TEXT = "Answer in Dutch"


def advance_despite(saboteur, run):
    """After a crash the run is taken back, as the sweeper would do."""
    try:
        with saboteur.at_work():
            run.advance()
    except Crash:
        run.take_back()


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
            advance_despite(saboteur, run)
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


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("shop"), "stdio")
    yield shop
    shop.server.connection.close()


@pytest.mark.parametrize("committed", [False, True], ids=["before the commit", "after the commit"])
@pytest.mark.parametrize("error", [Crash, OperationalError], ids=["a crash", "an outage"])
def test_a_parallel_run_survives_a_failure_at_any_write(start, reviewer, operator, effects, shop, committed, error):
    """It has an MCP tool, and gets a message when it first stops. An operator finds a call's effect by its argument."""
    scripts = {
        "north": [call("note", text="north"), call("budget", amount=1)],
        "south": [[call("budget", amount=2), call("note", text="south")], call("shop_refund", number="A-7")],
    }
    expected = ["north", 1, 2, "south", "A-7"]

    def done():
        return [*effects, *(each["number"] for each in shop.effects)]

    for write in count(1):
        effects.clear()
        (shop.folder / "calls").write_text("")
        run = start(regions(shop.server, **scripts), advance=False)
        saboteur, message = Saboteur(write, committed, error()), None
        while not run.has_ended:
            advance_despite(saboteur, run)
            if not message:
                message, unaware = actions.send_message(run.pk, TEXT, by=operator.actor), len(run.model.prompts)
            for request in run.pending:
                if request.kind == "approval":
                    reviewer.approve(request)
                else:
                    took_effect = any(value in done() for value in request.values.values())
                    assert error is Crash or not took_effect, "An outage loses no result."
                    operator.decide(request, "mark_done" if took_effect else "retry")

        assert (run.status, run.outcomes) == ("completed", ["executed"] * len(expected)), f"at write {write}"
        assert sorted(done(), key=expected.index) == expected
        assert [result.partition("\n")[0] for result in run.results] == ["north is done", "south is done"]
        assert not Call.objects.exclude(state=State.EXECUTED).exists()
        journal = run.journal
        steps = [(each.type, each.address) for each in journal if each.type.endswith((".finished", ".proposed"))]
        assert len(steps) == len(set(steps))

        later = run.model.prompts[unaware:]
        assert {prompt.path[-1] for prompt in later} == {"regions", "north", "south"}
        stored = [PromptStore(journal).unpack(each) for each in journal[message.seq :] if each.type == "model.started"]
        assert {str(messages).count(TEXT) for messages in (*stored, *(prompt.messages for prompt in later))} == {1}
        if saboteur.left > 0:
            break

    assert write > 18
