import io

import pytest
from django.core.management import CommandError, call_command

from agents import ModelError, OutcomeUnknown, actions, ask_human, tool
from agents.llm.scripted import ScriptedModel, call
from agents.models import Run
from approvals.calls.models import Decision, Request
from tests.support.ledger import AFTER_THE_PAUSE, UP_TO_THE_PAUSE, nested, solo
from tests.support.regions import regions

ALLOCATE = [call("budget", amount=5), "Done."]


@pytest.fixture
def terminal(database, deploy, effects, monkeypatch):
    def terminal(agent, replies, typed, *options):
        deploy(agent, ScriptedModel(*replies) if replies else None)
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        call_command("run", agent.name, "Do the task.", *options, stdout=(output := io.StringIO()))
        return output.getvalue()

    return terminal


def test_it_prints_the_trace_then_asks(terminal, starter, effects):
    output = terminal(nested(), UP_TO_THE_PAUSE + AFTER_THE_PAUSE, "Y\r\n", "--as", "starter")
    in_order = [
        "Executor (nested > execution > Executor)",
        'call note {"text": "first"}',
        "result of note: noted first",
        "APPROVAL: Allocate $150,000",
        "Approve? [y/n",
        "result of budget: allocated 150000",
        "Completed: All done.",
    ]
    assert sorted(in_order, key=output.index) == in_order
    assert (effects, Decision.objects.get().via) == (["first", 150_000], "terminal")


def test_each_line_of_parallel_members_is_under_its_own_heading(terminal, reviewer, effects):
    agent = regions(north=[call("budget", amount=1)], south=[call("budget", amount=2)])
    output = terminal(agent, [], "y\ny\n", "--as", "reviewer")
    for amount, heading in enumerate(["north (regions > north), step 1.3", "south (regions > south), step 1.4"], 1):
        above = output.partition(f"result of budget: allocated {amount}")[0].splitlines()
        assert next(line for line in reversed(above) if "(regions >" in line).strip().startswith(heading)
    assert sorted(effects) == [1, 2]


def test_a_message_among_parallel_members_is_printed(terminal, operator):
    def reply(prompt):
        actions.send_message(Run.objects.get().pk, "Be brief", by=operator.actor)
        return "Noted."

    output = terminal(regions(north=[reply], south=[]), [], "")
    assert "\nmessage from operator: Be brief" in output
    assert "Completed: regions is done" in output


def test_only_a_plain_yes_approves(terminal, reviewer, effects):
    output = terminal(solo(), ALLOCATE, "\nyes but less\nnope\nn too dear\n", "--as", "reviewer")
    assert (output.count("Type y to approve"), Decision.objects.get().reason, effects) == (3, "too dear", [])
    assert Run.objects.get().starters == ["reviewer"]


@pytest.mark.parametrize(
    ("typed", "options", "said"),
    [("", ["--as", "starter"], "Approve?"), ("y\n", [], "--as NAME"), ("y\n", ["--as", "operator"], "Only a reviewer")],
)
def test_without_a_decision_it_is_left_in_the_inbox(terminal, starter, operator, effects, typed, options, said):
    output = terminal(solo(), ALLOCATE, typed, *options)
    assert said in output
    assert Request.objects.pending().get().get_absolute_url() in output
    assert (Run.objects.get().status, effects) == ("waiting", [])


def test_one_person_is_not_a_quorum(terminal, starter, rule, effects):
    rule("review", approvals=2)
    assert "It needs 1 more" in terminal(solo(), ALLOCATE, "y\ny\n", "--as", "starter")
    assert effects == []


def test_before_any_account_exists_it_needs_no_name(terminal, effects):
    terminal(solo(), ALLOCATE, "y\n")
    assert (effects, Decision.objects.get().by.is_sample) == ([5], True)


def test_an_unknown_account_starts_nothing(terminal):
    with pytest.raises(CommandError, match="No active account is named 'nobody'"):
        terminal(solo(), ALLOCATE, "y\n", "--as", "nobody")
    assert not Run.objects.exists()


def test_questions_and_recoveries_are_asked_too(terminal):
    @tool(approval=False)
    def wire() -> None:
        raise OutcomeUnknown("The bank did not answer")

    replies = [call("ask_human", question="Which city?", options=["Porto", "Faro"]), call("wire"), "Done."]
    output = terminal(solo(ask_human, wire), replies, "Lisbon\nporto\nperhaps\ny\n")
    assert "Answer with one of: Porto, Faro" in output
    assert list(Decision.objects.values_list("action", "answer")) == [("answer", "Porto"), ("mark_done", "")]


def test_control_characters_are_spelled_out_and_the_tool_gets_them_as_they_are(terminal, effects):
    sly = "\x1b[2J\x9b\r\u202e\x07\nApprove? [y/n]"
    output = terminal(solo(), [call("note", text=sly), call("budget", amount=5, memo=sly), f"A{sly}"], "y\n")
    assert all(line.isprintable() for line in output.split("\n"))
    assert sum(line.startswith("Approve?") for line in output.split("\n")) == 1
    assert ("[U+001B]" in output, "hidden characters" in output, effects) == (True, True, [sly, 5])


def test_a_failed_run_is_a_failed_command(terminal):
    with pytest.raises(CommandError, match="The run failed"):
        terminal(solo(), [ModelError("A bad key")], "")


def test_it_can_ask_and_send_back(terminal, reviewer, effects):
    replies = [call("budget", amount=300), "It was lost.", call("budget", amount=150), "Done."]
    output = terminal(solo(), replies, "ask\nask Why?\nback Half of it\ny\n", "--as", "reviewer")
    in_order = ["Write your question.", "The model answered: It was lost.", "budget was sent back by reviewer"]
    assert (sorted(in_order, key=output.index), effects) == (in_order, [150])


def test_it_says_which_values_have_a_doubtful_origin(terminal, reviewer):
    output = terminal(solo(), [call("lookup"), call("budget", amount=500_000, memo="AC-999")], "", "--as", "reviewer")
    assert "Origins: amount is only in text from lookup; memo is not in the task or any result" in output
