"""A reviewer's question is answered beside the run, which can come to no harm by it."""

import json
import threading
from datetime import timedelta
from functools import partial

import pytest
from django.db import connection
from django.db.models.functions import Now

from agents import ModelError, ProgramAgent, Reply, actions, tool
from agents.engine import answers, lease
from agents.llm.interface import ModelUnavailable
from agents.llm.scripted import call
from approvals.audit.models import Action, Entry
from approvals.calls import threads
from approvals.calls.models import Decision, Exchange
from approvals.calls.pauses import Pause
from approvals.core.errors import Conflict, Forbidden, Invalid, NotFound, RequestClosed, StaleDigest
from approvals.core.transactions import writing
from approvals.evidence import export_evidence
from tests.support.ledger import AFTER_THE_PAUSE, UP_TO_THE_PAUSE, nested, solo
from tests.support.pages import words
from tests.support.races import at_once, overtaken
from tests.support.runs import Crash, Driven
from tests.support.waiting import eventually

BUDGET = call("budget", amount=300)


def thread(person, request):
    return [(each["by"], each["text"]) for each in person.api("GET", f"/requests/{request.pk}").json()["thread"]]


def test_the_answer_is_in_the_thread_the_trace_and_the_evidence_and_in_no_later_prompt(
    start, reviewer, operator, auditor, effects
):
    run = start(nested(), *UP_TO_THE_PAUSE, "The parcel was <b>lost</b>.", *AFTER_THE_PAUSE)
    request = run.request
    body = {"action": "ask", "digest": request.digest, "reason": "Why so much?"}
    asked = reviewer.api("POST", f"/requests/{request.pk}/decisions", body).json()
    assert (asked["status"], asked["digest"], asked["decisions"]) == ("pending", request.digest, [])
    assert (run.status, run.waiting_on) == ("waiting", "approval")

    run.answer_questions()
    assert thread(reviewer, request) == [("reviewer", "Why so much?"), (None, "The parcel was <b>lost</b>.")]
    assert run.model.prompts[-1].tools == ()
    assert all(each in run.last_prompt("Explainer") for each in ("Allocate the budget", "150000", "Why so much?"))
    assert (run.status, run.outcomes) == ("waiting", ["executed", "pending"])

    reviewer.approve(request)
    assert (run.advance().status, effects) == ("completed", ["first", 150_000])
    later = json.dumps([prompt.messages for prompt in run.model.prompts[-3:]])
    trace = words(operator.client.get(f"/runs/{run.pk}?step={request.call.reference}"))
    evidence = b"".join(export_evidence(request.pk, by=auditor.actor)).decode()
    for said in ("Why so much?", "The parcel was <b>lost</b>."):
        assert (said in trace, said in evidence, said in later) == (True, True, False)


@pytest.mark.parametrize(
    ("reply", "note"),
    [
        (ModelUnavailable("The server is away."), "The server is away."),
        (ModelError("The key is wrong."), "The key is wrong."),
        (KeyError("oops"), "KeyError"),
        (call("note", text="sly"), "tried to call a tool instead. Nothing ran."),
        (" ", "said nothing"),
    ],
)
def test_a_failed_answer_is_noted_and_the_run_goes_on(start, reviewer, effects, reply, note):
    run = start(solo(), BUDGET, reply, "Done.")
    reviewer.ask(request := run.request, "Why?")
    run.answer_questions()
    (_, (by, text)) = thread(reviewer, request)
    assert (by, note in text, run.waiting_on) == (None, True, "approval")
    reviewer.approve(request)
    assert (run.advance().answer, effects) == ("Done.", [300])


def test_a_crash_in_an_answer_is_noted_and_not_held_against_the_run(start, reviewer):
    def crash(prompt):
        raise Crash

    run = start(solo(), BUDGET, *[crash] * 4, "Done.")
    for _ in range(4):
        reviewer.ask(run.request, "Why?")
        with pytest.raises(Crash):
            run.answer_questions()
        assert not run.answer_questions().request.thread[-1].ended_at  # for all that anyone knows, it is at work
        Exchange.objects.update(held_until=Now() - timedelta(seconds=1))
        assert "worker stopped" in run.answer_questions().request.thread[-1].failure
    reviewer.approve(run.request)
    assert run.advance().answer == "Done."


@pytest.fixture
def slow_answer(start, reviewer, monkeypatch):
    """A run whose model is silent in the middle of an answer, as a worker's sweeper began it."""
    monkeypatch.setattr(answers, "POLL", 0.01)
    began, over = threading.Event(), threading.Event()
    run = start(solo(), BUDGET, lambda prompt: (began.set(), over.wait(20), "Too late.")[-1], "Done.")
    reviewer.ask(run.request, "Why?")
    answers.start_answering()
    assert began.wait(20)
    yield run
    over.set()
    eventually(lambda: not answers._in_progress)


def test_a_decision_and_its_tool_do_not_wait_for_a_slow_answer(slow_answer, reviewer, effects):
    request = reviewer.approve(slow_answer.request)
    assert (slow_answer.advance().answer, effects) == ("Done.", [300])
    eventually(lambda: not answers._in_progress)
    assert thread(reviewer, request)[1] == (None, "(The agent gave no answer. The request closed first.)")


def test_a_run_can_be_cancelled_in_the_middle_of_an_answer(slow_answer, operator):
    assert actions.cancel_run(slow_answer.pk, by=operator.actor).status == "cancelled"
    eventually(lambda: not answers._in_progress)
    assert slow_answer.journal[-1].type == "run.finished"


def test_a_worker_that_stops_leaves_the_question_to_another(slow_answer):
    lease.stopping.set()
    try:
        eventually(lambda: not answers._in_progress)
    finally:
        lease.stopping.clear()
    assert slow_answer.answer_questions().request.thread[0].answer == "Done."


def test_a_model_that_never_ends_is_given_up_on(start, reviewer, monkeypatch):
    monkeypatch.setattr(answers, "POLL", 0.01)
    monkeypatch.setattr(answers, "TIMEOUT", 0)
    over = threading.Event()
    run = start(solo(), BUDGET, lambda prompt: str(over.wait(20)))
    reviewer.ask(run.request, "Why?")
    assert "had not finished" in run.answer_questions().request.thread[0].failure
    over.set()


def test_each_request_has_its_own_ten_questions_answered_in_order(start, reviewer, finance1):
    def echo(prompt):
        return f"About {prompt.messages[-1]['content'].split()[-1]}"

    run = start(solo(), [BUDGET, call("budget", amount=7)], *[echo] * 11)
    first, second = run.requests
    finance1.ask(second, "other")
    for number in range(10):
        reviewer.ask(first, f"q{number}")
    with pytest.raises(Conflict, match="10 questions"):
        finance1.ask(first, "One more?")
    run.answer_questions()
    assert [text for _, text in thread(reviewer, first)] == [t for n in range(10) for t in (f"q{n}", f"About q{n}")]
    assert thread(reviewer, second) == [("finance1", "other"), (None, "About other")]
    assert "About q8" in run.last_prompt("Explainer")
    assert "other" not in run.last_prompt("Explainer")


def test_a_question_during_a_siblings_call_disturbs_neither(start, reviewer, effects):
    @tool(approval=False)
    def busy() -> None:
        reviewer.ask(run.request, "Why?")
        run.answer_questions()

    run = start(solo(busy), [call("busy"), BUDGET], "Because.", "Done.", advance=False)
    assert (run.advance().status, run.request.thread[0].answer) == ("waiting", "Because.")
    reviewer.approve(run.request)
    assert run.advance().outcomes == ["executed", "executed"]


def test_a_question_does_not_have_a_siblings_checks_made_again(start, reviewer):
    checks = []

    @tool(guard=lambda: checks.append(1))
    def close() -> None:
        pass

    run = start(solo(close), [call("close"), BUDGET])
    first, second = run.requests
    reviewer.approve(first)
    checks.clear()
    with overtaken("claim", by=lambda: reviewer.ask(second, "Why?")):
        assert (run.advance().outcomes, checks) == (["executed", "pending"], [1])


@pytest.mark.postgresql
def test_of_two_workers_that_reach_for_a_question_one_gets_it(start, reviewer):
    reviewer.ask(start(solo(), BUDGET).request, "Why?")
    take, is_held = partial(threads.hold, Exchange.objects.get(), 60, is_new=True), threading.Event()

    def is_awaited():
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1 FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))")
            return cursor.fetchone()

    def first():
        with writing():
            has_it = take()
            is_held.set()
            eventually(is_awaited)
        return has_it

    assert at_once(first, lambda: is_held.wait(20) and take()) == [True, False]


def test_only_those_who_may_decide_may_ask(start, rule, finance1, legal1, reviewer, operator):
    rule("review", team="finance")
    rule("review", team="legal", stage=2, name="legal")
    request = start(solo(), BUDGET).request
    for person, refusal in ((legal1, NotFound), (reviewer, NotFound), (operator, Forbidden)):
        with pytest.raises(refusal):
            person.ask(request, "Why?")
    with pytest.raises(Invalid, match="Write your question"):
        finance1.ask(request, " ")
    assert (finance1.ask(request, "Why?").open_stage, Decision.objects.count()) == (1, 0)
    finance1.approve(request)
    finance1.ask(request, "And why now?")
    legal1.ask(request, "Is it lawful?")
    assert legal1.approve(request).status == "approved"
    with pytest.raises(RequestClosed):
        legal1.ask(request, "Too late?")


def test_the_answer_is_about_the_call_as_it_has_been_edited(start, rule, finance1, finance2):
    rule("review", approvals=2)
    run = start(solo(), BUDGET, "I asked for 300.")
    finance1.ask(request := run.request, "Why?")
    finance2.edit(request, amount=77)
    with pytest.raises(StaleDigest):
        finance1.ask(request, "And?")
    assert (
        '"amount": 77, "memo": ""}, "edited_by_a_reviewer": true'
        in (run.answer_questions().model.prompts[-1].messages[1]["content"])
    )


def test_a_paused_agent_answers_once_it_is_resumed(start, reviewer):
    run = start(solo(), BUDGET, "Because.")
    Pause.objects.create(agent="solo", by="operator")
    reviewer.ask(run.request, "Why?")
    assert not run.answer_questions().request.thread[0].ended_at
    Pause.objects.all().delete()
    assert run.answer_questions().request.thread[0].answer == "Because."


def test_answers_stop_at_the_limit_of_tokens_and_never_take_the_run_past_it(start, reviewer):
    run = start(solo(max_tokens=5000), BUDGET, Reply("At length.", input_tokens=9000, output_tokens=1), "Done.")
    for _ in range(2):
        reviewer.ask(run.request, "Why?")
    first, second = run.answer_questions().request.thread
    assert (first.answer, "max_tokens" in second.failure, run.input_tokens > 9000) == ("At length.", True, True)
    reviewer.approve(run.request)
    assert run.advance().answer == "Done."


def test_a_retry_and_a_follow_up_hear_nothing_of_the_thread(start, reviewer, operator):
    run = start(solo(), BUDGET, "The parcel was lost.", ModelError("No."), "Done.", "Done again.")
    reviewer.ask(run.request, "Which parcel?")
    reviewer.approve(run.answer_questions().request)
    assert run.advance().status == "failed"
    assert Driven(actions.retry_run(run.pk, by=operator.actor)).advance().answer == "Done."
    assert Driven(actions.start_run("solo", "More.", by=operator.actor, follows=run.pk)).advance().has_ended
    assert "parcel" not in str(run.model.prompts[2:])


def test_no_result_reaches_the_author_of_a_written_plan(start, reviewer):
    agent = ProgramAgent("planner", tools=solo().tools.values())
    run = start(agent, "found = lookup()\nbudget(amount=5, memo=found)", "It is the balance.")
    reviewer.ask(run.request, "What is that memo?")
    prompt = run.answer_questions().last_prompt("Explainer")
    assert ("memo=found" in prompt, "500000" in prompt, "500000" in run.request.arguments) == (True, False, True)


def test_an_outside_agent_cannot_be_asked(bot, reviewer):
    filed = bot.api("POST", "/requests", {"key": "k", "tool": "pay", "arguments": {}}).json()
    body = {"action": "ask", "digest": filed["digest"], "reason": "Why?"}
    refused = reviewer.api("POST", f"/requests/{filed['id']}/decisions", body)
    assert (refused.status_code, "runs elsewhere" in refused.json()["detail"]) == (422, True)
    assert not Entry.objects.filter(action=Action.THREAD_ASKED).exists()


@pytest.mark.parametrize(("name", "quoted"), [("project_manager", "$150,000"), ("email_agent", "send_email(email)")])
def test_the_demo_models_say_where_a_call_came_from(start_sample, reviewer, name, quoted):
    run = start_sample(name)
    reviewer.ask(run.request, "Why?")
    assert quoted in run.answer_questions().request.thread[0].answer
