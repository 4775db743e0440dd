import pytest

from agents import Agent, ModelUnavailable, Reply, Supervisor, actions
from agents.llm.interface import BrokenReply
from agents.llm.scripted import call
from agents.models import Run
from tests.support.ledger import nested, solo
from tests.support.runs import Driven

THE_SAME_STEP = call("plan", steps=["Think it over"])


def test_a_planner_that_never_ends_fails_at_its_limit_across_a_pause(start, reviewer):
    transfer = call("transfer_to_agent", agent_name="execution", task="Go")
    idling = [THE_SAME_STEP, "Thought."]
    run = start(nested(max_replans=3), transfer, *idling, THE_SAME_STEP, call("budget", amount=5), "Ok.", *idling * 9)
    reviewer.approve(run.request)
    assert run.advance().error == (
        "execution reached its limit of 3 replans (max_replans).\nWork so far: budget (executed)."
    )
    assert sum(entry.type == "plan.updated" for entry in run.journal) == 4


def test_turns_are_limited_and_a_retry_grants_as_many_again(start, operator):
    run = start(solo(max_turns=2), *[call("lookup")] * 3, "Done.")
    assert (run.status, len(run.model.prompts)) == ("failed", 2)
    assert "max_turns" in run.error
    assert Driven(actions.retry_run(run.pk, by=operator.actor)).advance().answer == "Done."


def test_tokens_are_counted_across_a_pause(start, reviewer):
    replies = [Reply(calls=[call("budget", amount=n)], input_tokens=50, output_tokens=10) for n in (1, 2, 3)]
    run = start(solo(max_tokens=100), *replies)
    for _ in range(2):
        reviewer.approve(run.request)
        run.advance()
    assert (run.input_tokens, run.output_tokens) == (100, 20)
    assert "100 tokens (max_tokens)" in run.error


@pytest.mark.parametrize(("depth", "status"), [(1, "failed"), (2, "completed")])
def test_depth_is_limited(start, depth, status):
    agent = Supervisor("top", agents=[Agent("member")], max_depth=depth)
    assert start(agent, call("transfer_to_agent", agent_name="member", task="Go"), "A", "B").status == status


@pytest.mark.parametrize(("worked", "status"), [(0, "completed"), (61, "failed")])
def test_working_time_is_limited_and_waiting_is_not(start, reviewer, clock, worked, status):
    run = start(solo(max_seconds=60), call("budget", amount=5), "Done.")
    clock.advance(86_400)
    Run.objects.update(worked=worked)
    reviewer.approve(run.request)
    assert run.advance().status == status


def test_a_limit_lowered_in_the_pause_leaves_recorded_steps_alone(start, deploy, reviewer, effects):
    run = start(solo(), call("lookup"), call("budget", amount=5), "Done.")
    deploy(solo(max_turns=1), run.model)
    reviewer.approve(run.request)
    assert (run.advance().status, effects) == ("failed", [5])


def test_an_outage_parks_the_run_and_repeats_no_effect(start, effects):
    outages = [ModelUnavailable("Overloaded"), ModelUnavailable("Slow down", retry_after=40)]
    run = start(solo(), call("note", text="once"), *outages, "Done.")
    assert (run.status, run.waiting_on, run.leased_until) == ("waiting", "model", None)
    run.skip_the_wait().advance()
    assert [entry.data["retry_in"] for entry in run.journal if entry.type == "model.failed"] == [1, 40]
    assert run.advance().status == "waiting"
    assert (run.skip_the_wait().advance().answer, effects) == ("Done.", ["once"])


def test_an_outage_of_an_hour_fails_the_run(start, clock):
    run = start(solo(), *[ModelUnavailable("Overloaded.")] * 3)
    clock.advance(3601)
    assert run.skip_the_wait().advance().error == "Overloaded. It was tried 2 times."


def test_broken_replies_are_tried_three_times(start):
    run = start(solo(), *[BrokenReply("Cut off.")] * 5)
    for _ in range(2):
        run.skip_the_wait().advance()
    assert run.error == "Cut off. It was tried 3 times."


@pytest.mark.parametrize(("silences", "status"), [(2, "completed"), (3, "failed")])
def test_empty_replies_are_corrected_twice(start, silences, status):
    assert start(solo(), *[" "] * silences, "Done.").status == status


@pytest.mark.parametrize(("mistakes", "status"), [(2, "completed"), (3, "failed")])
def test_a_plan_in_prose_is_corrected_twice_and_one_in_json_is_read(start, mistakes, status):
    plan = ["First I will think."] * mistakes + ['```json\n{"steps": ["Think"]}\n```']
    run = start(nested().members["execution"], *plan, "Thought.", call("respond", response="Done."))
    assert run.status == status
