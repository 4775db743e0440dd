"""Sending back bans nothing, and lets nothing past the people who were asked."""

import pytest

from agents import Agent, ModelError, OutcomeUnknown, ProgramAgent, Supervisor, actions, tool
from agents.llm.scripted import call
from approvals.accounts.actor import SHELL
from approvals.core.errors import Conflict, Invalid, RequestClosed
from approvals.policy.actions import remove_rule
from tests.support.ledger import budget, note, solo
from tests.support.reviewing import budgets
from tests.support.rules import when
from tests.support.runs import Crash, Driven


def asked(request):
    return sorted((each.stage, each.team, each.approvals) for each in request.current_requirements)


@pytest.fixture
def large_needs_finance(rule):
    rule("allow", when("args.amount", "lte", 100))
    return rule("review", when("args.amount", "gt", 100), team="finance")


def test_the_same_call_may_come_five_times_more(start, reviewer, effects):
    run = start(solo(), *budgets(*[300] * 6), "Done.")
    with pytest.raises(Invalid, match="what the agent should change"):
        reviewer.send_back(run.request, "")
    for _ in range(5):
        request = reviewer.send_back(run.request, "Check the invoice")
        assert (request.status, request.outcome) == ("denied", "denied")
        assert "Propose it again" in run.advance().results[-1]
    assert run.results[-1].endswith("Check the invoice")
    with pytest.raises(RequestClosed, match="already sent back by reviewer"):
        reviewer.approve(request)
    with pytest.raises(Conflict, match="sent back 5 times"):
        reviewer.send_back(run.request, "Again")
    reviewer.approve(run.request)
    assert (run.advance().outcomes, effects) == (["denied"] * 5 + ["executed"], [300])


def test_an_edit_before_it_bans_nothing_either(start, rule, finance1, finance2):
    rule("review", approvals=2)
    run = start(solo(), *budgets(300, 300))
    finance2.send_back(finance1.edit(run.request, amount=5), "Think again")
    assert finance1.edit(run.advance().request, amount=5).revision == 2


def test_the_next_call_needs_the_same_approvers_and_the_one_after_does_not(
    start, large_needs_finance, finance1, effects
):
    run = start(solo(), *budgets(300), call("budget", amount="nonsense"), *budgets(50, 20), "Done.")
    finance1.send_back(run.request, "Less")
    assert (asked(run.advance().request), effects) == ([(1, "finance", 1)], [])
    finance1.approve(run.request)
    assert (run.advance().answer, effects) == ("Done.", [50, 20])


def test_it_holds_for_an_ungated_tool_whose_rule_has_gone_and_for_another_agent(start, rule, finance1, effects):
    review = rule("review", tool="note", team="finance", approvals=2)
    team = Supervisor("team", agents=[Agent("a", tools=[note]), Agent("b", tools=[note])])
    first, second = (call("transfer_to_agent", agent_name=name, task="Note it") for name in "ab")
    run = start(team, first, call("note", text="x"), "Sent back.", second, call("note", text="y"))
    finance1.send_back(run.request, "Reword it")
    remove_rule(review.key, by=SHELL)
    assert (asked(run.advance().request), effects) == ([(1, "finance", 2)], [])


def test_stages_are_kept_and_new_rules_added_and_no_edit_sheds_them(start, rule, finance1, legal1, reviewer):
    rule("review", when("args.amount", "gt", 100), team="finance")
    rule("review", when("args.amount", "gt", 100), team="legal", stage=2, name="legal")
    rule("review", when("args.amount", "eq", 200), approvals=2, name="two")
    run = start(solo(), *budgets(300, 200))
    legal1.send_back(finance1.approve(run.request), "Less")
    assert asked(run.advance().request) == [(1, "", 2), (1, "finance", 1), (2, "legal", 1)]
    reviewer.edit(run.request, amount=1)
    assert asked(run.request) == [(1, "finance", 1), (2, "legal", 1)]


def test_neither_a_sibling_nor_a_split_gets_round_it(start, large_needs_finance, finance1, effects):
    run = start(solo(), budgets(300, 400, 5), budgets(60, 70), "Done.")
    first, second = run.requests
    finance1.send_back(first, "Less")
    finance1.approve(second)
    assert (run.advance().request.values["amount"], effects) == (5, [400])
    finance1.approve(run.request)
    assert [asked(each) for each in run.advance().pending] == [[(1, "finance", 1)]] * 2


def test_two_that_were_sent_back_hold_two_new_calls(start, large_needs_finance, finance1, effects):
    run = start(solo(), budgets(300, 400), *budgets(30, 40, 1), "Done.")
    for request in run.requests:
        finance1.send_back(request, "A tenth")
    for _ in range(2):
        finance1.approve(run.advance().request)
    assert (run.advance().answer, effects) == ("Done.", [30, 40, 1])


def test_it_holds_through_a_crash_and_a_retry_and_so_does_the_count(start, large_needs_finance, finance1, operator):
    def crash(prompt):
        raise Crash

    run = start(solo(), *budgets(*[300] * 5), crash, ModelError("No."), *budgets(5))
    for _ in range(5):
        finance1.send_back(run.advance().request, "Less")
    with pytest.raises(Crash):
        run.advance()
    assert run.take_back().advance().status == "failed"
    retry = Driven(actions.retry_run(run.pk, by=operator.actor)).advance()
    assert asked(retry.request) == [(1, "finance", 1)]
    with pytest.raises(Conflict, match="sent back 5 times"):
        finance1.send_back(retry.request, "Less")


def test_it_holds_when_the_new_call_is_asked_again(start, large_needs_finance, finance1):
    run = start(solo(), *budgets(300, 5))
    sent_back = finance1.send_back(run.request, "Less")
    finance1.approve(run.advance().request)
    finance1.becomes(is_reviewer=False)
    assert (asked(run.advance().request), run.request.follows) == ([(1, "finance", 1)], [str(sent_back.pk)])


def test_the_next_call_is_warned_of_an_attempt_that_may_have_taken_effect(start, reviewer, operator):
    @tool
    def wire(amount: int) -> None:
        raise OutcomeUnknown("the bank did not answer")

    run = start(solo(wire), *[call("wire", amount=300)] * 3)
    reviewer.approve(run.request)
    operator.decide(run.advance().request, "retry")
    for _ in range(2):
        reviewer.send_back(run.advance().request, "Check the amount")
        assert "may have taken effect" in run.advance().request.cause


def test_a_written_plan_is_written_again_while_a_replan_is_left(start, reviewer, effects):
    run = start(ProgramAgent("planner", tools=[budget], max_replans=1), *["budget(amount=300)"] * 2)
    reviewer.send_back(run.request, "Check the invoice")
    assert "only sent back" in run.advance().last_prompt("planner")
    with pytest.raises(Invalid, match="no replan left"):
        reviewer.send_back(run.request, "Once more")
    reviewer.approve(run.request)
    assert (run.advance().status, effects) == ("completed", [300])


def test_an_outside_agent_sees_a_denial_with_the_note(bot, reviewer):
    filed = bot.api("POST", "/requests", {"key": "k", "tool": "pay", "arguments": {}}).json()
    body = {"action": "revise", "digest": filed["digest"], "reason": "Half of it"}
    reviewer.api("POST", f"/requests/{filed['id']}/decisions", body)
    seen = bot.api("GET", f"/requests/{filed['id']}").json()
    assert (seen["status"], seen["outcome"], seen["reason"]) == ("denied", "denied", "Half of it")
    assert bot.api("POST", f"/requests/{filed['id']}/claim", {}).status_code == 409


def test_the_demo_proposes_again_once_for_each_note(start_sample, finance1):
    run = start_sample()
    for words, amount in [("Check the invoice", "150000"), ("at most 90k", "90000"), ("Are you sure?", "90000")]:
        finance1.send_back(run.request, words)
        assert run.advance().request.values["amount"] == amount
    finance1.approve(run.request)
    assert (run.advance().status, run.outcomes[2:]) == ("completed", ["denied"] * 3 + ["executed"] * 2)


@pytest.mark.parametrize(("words", "is_formal"), [("more formal", True), ("Check the date", False)])
def test_the_email_demo_writes_a_new_plan(start_sample, reviewer, words, is_formal):
    run = start_sample("email_agent")
    reviewer.send_back(run.request, words)
    assert ("Yours sincerely" in run.advance().request.arguments) == is_formal
