import pytest

from agents import Agent, OutcomeUnknown, Supervisor, ToolCall, ask_human, registry, testing, tool
from agents.testing import Call, answer, approve, call, mark_failed, retry, run
from tests.support.ledger import solo

pytestmark = pytest.mark.usefixtures("database")


def test_with_no_decision_left_the_run_waits(effects):
    result = run(solo(), "Go.", replies=[call("budget", amount=5), "Done."])
    assert (result.status, result.calls) == ("waiting", [Call("budget", {"amount": 5, "memo": ""}, "pending")])
    assert (len(result.requests), effects) == (1, [])


@pytest.mark.parametrize(
    ("replies", "decisions", "said"),
    [
        ([call("lookup")], [], "no reply left for solo"),
        (["Done.", "More."], [], "without using"),
        ([call("lookup"), "Done."], [approve()], "without using"),
    ],
)
def test_a_script_that_does_not_fit_fails_the_test(replies, decisions, said):
    with pytest.raises(AssertionError, match=said):
        run(solo(), "Go.", replies=replies, decisions=decisions)


def test_the_script_stands_in_for_every_model_and_leaves_the_agents_as_they_were():
    member, before = Agent("member", model="a real one"), dict(registry.registered)
    replies = [call("transfer_to_agent", agent_name="member", task="Go"), "Here.", "Done."]
    assert run(Supervisor("top", agents=[member]), "Go.", replies=replies).answer == "Done."
    assert (member.model, registry.registered) == ("a real one", before)


def test_questions_recoveries_and_context():
    @tool
    async def wire(call: ToolCall) -> str:
        if call.attempt < 3:
            raise OutcomeUnknown(call.context["tenant"])
        return "sent"

    result = run(
        solo(ask_human, wire),
        "Go.",
        replies=[call("ask_human", question="Now?"), call("wire"), "Done."],
        decisions=[answer("Yes"), approve(), retry(), approve(), mark_failed()],
        context={"tenant": "acme"},
    )
    assert [request.kind for request in result.requests] == ["question", *["approval", "recovery"] * 2]
    assert (result.outcomes, result.calls[0].result) == ([("ask_human", "executed"), ("wire", "failed")], "Yes")


def test_it_refuses_to_write_to_a_real_installation(settings):
    settings.SAYSO_IS_SCRATCH = False
    testing._set_up.cache_clear()
    with pytest.raises(RuntimeError, match="must not write to a real database"):
        run(solo(), "Go.", replies=["Done."])
