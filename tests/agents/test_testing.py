import pytest

from agents import Agent, OutcomeUnknown, Supervisor, ToolCall, ask_human, registry, testing, tool
from agents.testing import Call, answer, approve, call, deny, edit, mark_failed, retry, run
from approvals.core.errors import Invalid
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


@pytest.fixture
def under(tmp_path):
    """Runs calls of `budget` under a policy file, each of whose rules is given by its last lines."""

    def under(rules, decisions=(), amounts=(40,)):
        tables = (f'[[rule]]\nname = "{number}"\ntool = "budget"\n{rule}\n' for number, rule in enumerate(rules))
        (path := tmp_path / "policy.toml").write_text("".join(tables))
        replies = [*(call("budget", amount=amount) for amount in amounts), "Done."]
        return run(solo(), "Go.", replies=replies, decisions=decisions, rules=path)

    return under


def review(team, more=""):
    return f'effect = "review"\nteam = "{team}"\n{more}'


def test_a_policy_file_and_its_totals_last_for_one_run(under):
    limited = 'effect = "allow"\nlimits = [{sum = "args.amount", max = 50, window = 3600}]'
    for _ in range(2):
        assert [each.outcome for each in under([limited], amounts=[40, 40]).calls] == ["executed", "pending"]
    assert under(['effect = "block"']).outcomes == [("budget", "blocked")]
    assert run(solo(), "Go.", replies=[call("budget", amount=1)]).status == "waiting"
    with pytest.raises(Invalid, match=r"Rule 1 .*, effect"):
        under(['effect = "permit"'])


def test_each_decision_is_one_more_person(under):
    two = [review("finance", "approvals = 2")]
    assert under(two, [approve(team="finance")]).status == "waiting"
    edited = under(two, [edit(amount=25).by("finance"), approve(team="Finance")])
    assert edited.calls == [Call("budget", {"amount": 25, "memo": ""}, "executed")]
    assert under(two, [deny("No", team="finance")]).outcomes == [("budget", "denied")]
    for more in ("", "allow_starter = false"):
        assert under([f'effect = "review"\napprovals = 2\n{more}'], [approve(), approve()]).status == "completed"
    for outsider in (approve(), deny(team="legal")):
        with pytest.raises(AssertionError, match="Name the team"):
            under(two, [outsider])


def test_scripted_people_are_taken_to_have_passkeys(under):
    signed = [review("finance", "passkey = true")]
    assert under(signed).status == "waiting"
    assert under(signed, [approve(team="finance")]).status == "completed"
    with pytest.raises(Invalid, match="Only a review rule has this"):
        under(['effect = "allow"\npasskey = true'])


def test_stages_are_met_in_their_order(under):
    staged = [review("leads"), review("finance", "stage = 2")]
    assert under(staged, [approve(team="leads"), approve(team="finance")]).outcomes == [("budget", "executed")]
    with pytest.raises(AssertionError, match="finance cannot approve"):
        under(staged, [approve(team="finance"), approve(team="leads")])


def test_a_script_can_ask_and_send_back(effects):
    replies = [call("budget", amount=300), "It was lost.", call("budget", amount=150), "Done."]
    result = run(solo(), "Go.", replies=replies, decisions=[testing.ask("Why?"), testing.send_back("Half"), approve()])
    assert (result.requests[1].thread[1].text, effects) == ("It was lost.", [150])
