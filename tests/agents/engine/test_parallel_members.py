import threading
import time
from contextvars import ContextVar

import pytest
from pydantic import BaseModel

from agents import Agent, Model, ModelError, Reply, Supervisor, actions, testing, tool
from agents.engine import join, model_step
from agents.engine.lease import Lease
from agents.engine.prompt_store import PromptStore
from agents.llm.interface import ModelUnavailable
from agents.llm.scripted import call
from agents.models import Run, WorkerQuerySet
from agents.tools.errors import DefinitionError
from approvals.calls import pauses
from tests.support.ledger import budget
from tests.support.ledger import effects as ledger
from tests.support.races import overtaken
from tests.support.regions import Gate, Scripts, regions, to, waiting_in
from tests.support.runs import Crash
from tests.support.waiting import eventually

ONE, TWO = call("budget", amount=1), call("budget", amount=2)


@pytest.fixture
def gate():
    return Gate()


@pytest.fixture
def slow(gate):
    @tool(approval=False)
    def slow() -> str:
        gate.wait()
        ledger.append("slow")
        return "At last."

    return slow


def seen(run, type):
    return [event for event in run.journal if event.type == type]


def once(event, line):
    """A reply that comes only after `event`."""
    return lambda prompt: event.wait(30) and line


def test_members_work_at_the_same_time_and_answer_in_the_order_of_the_transfers(start):
    together, caller = threading.Barrier(3, timeout=30), ContextVar("caller")
    caller.set("the script")

    @tool(read_only=True, guard=lambda: together.wait() * 0 or None)
    def meet() -> str:
        together.wait()
        return caller.get()

    def reply(prompt):
        together.wait()
        return call("meet")

    run = start(regions(meet, north=[reply], south=[reply], west=[reply]))
    assert (run.status, run.results) == ("completed", ["north is done", "south is done", "west is done"])
    assert [event.data["result"] for event in seen(run, "tool.finished")] == ["the script"] * 3
    assert (Run.objects.count(), run.format) == (1, 2)
    stored = [PromptStore(run.journal).unpack(event) for event in seen(run, "model.started")]
    assert sorted(map(str, (each[1:2] + each[3:] for each in stored))) == sorted(
        str(each.messages[1:2] + each.messages[3:]) for each in run.model.prompts
    )


def test_each_waits_by_itself_and_a_waiting_run_holds_nothing(start, reviewer, effects):
    run = start(regions(north=[ONE], south=[TWO, call("note", text="s")]))
    assert (run.status, run.waiting_on, run.leased_until, len(run.pending)) == ("waiting", "approval", None, 2)
    eventually(lambda: "branch" not in [thread.name for thread in threading.enumerate()])
    reviewer.approve(waiting_in(run, "south"))
    assert (run.advance().status, effects) == ("waiting", [2, "s"])
    reviewer.approve(run.request)
    assert (run.advance().status, effects, len(run.model.prompts)) == ("completed", [2, "s", 1], 7)


def test_a_decision_is_acted_on_while_another_member_works(start, reviewer, operator, effects, gate, slow):
    run = start(regions(slow, north=[ONE], south=[call("slow")]), advance=False)
    with gate.holding(run):
        request = eventually(lambda: waiting_in(run, "north"))
        assert (run.status, run.user_code) == ("running", "the tool slow")
        assert "Waiting for approval meanwhile: Allocate $1" in operator.client.get("/runs").text
        reviewer.approve(request)
        eventually(lambda: seen(run, "agent.finished"))
        assert effects == [1]
    assert (run.status, effects) == ("completed", [1, "slow"])


def test_a_wait_for_a_model_and_one_for_a_person_each_end_by_themselves(start, reviewer, effects, clock):
    failures = [ModelUnavailable("Busy.", retry_after=600)]
    run = start(regions(north=[lambda prompt: failures.pop() if failures else "Up."], south=[TWO]), advance=False)
    with overtaken("park", by=lambda: reviewer.approve(run.request)):
        run.advance()
    assert (run.waiting_on, effects, len(run.model.asked("north"))) == ("model", [2], 1)
    clock.advance(600)
    assert run.skip_the_wait().advance().status == "completed"

    failures.append(ModelUnavailable("Busy.", retry_after=600))
    run = start(regions(north=[lambda prompt: failures.pop() if failures else ONE], south=[TWO]))
    assert (run.waiting_on, bool(run.wake_at)) == ("approval", True)
    clock.advance(600)
    assert (len(run.skip_the_wait().advance().pending), run.wake_at) == (2, None)


def test_a_model_is_tried_again_while_another_member_works(start, gate, slow, monkeypatch):
    monkeypatch.setattr(model_step, "BACKOFF", (0.01,))
    failures = [ModelUnavailable("Busy.")]
    north = [lambda prompt: failures.pop() if failures else "Up."]
    run = start(regions(slow, north=north, south=[call("slow")]), advance=False)
    with gate.holding(run):
        eventually(lambda: seen(run, "agent.finished"))
    assert run.results == ["Up.", "south is done"]


def test_a_denial_in_one_branch_stops_the_same_call_in_another(start, reviewer, effects):
    run = start(regions(north=[ONE], south=[ONE], west=[TWO, ONE]))
    reviewer.approve(waiting_in(run, "south"))
    reviewer.deny(waiting_in(run, "north"), reason="Too dear")
    reviewer.approve(waiting_in(run, "west"))
    assert (run.advance().status, effects, len(run.requests)) == ("completed", [2], 3)
    assert [result.count("<decisions>") for result in run.results] == [1, 1, 1]
    assert ["Approved" in result for result in run.results] == [False, False, True]


def test_a_denial_that_another_branch_read_first_still_stops_a_call_in_its_guard(start, reviewer, effects, gate):
    armed = []

    @tool(guard=lambda: gate.wait() if armed else None)
    def pay() -> None:
        effects.append("paid")

    run = start(regions(pay, north=[call("pay")], south=[call("pay")]))
    reviewer.approve(waiting_in(run, "south"))
    armed.append(True)
    with gate.holding(run):
        reviewer.deny(run.request)
        eventually(lambda: seen(run, "agent.finished"))
    assert (run.status, run.outcomes, effects) == ("completed", ["denied"] * 2, [])


def test_another_members_call_does_not_settle_one_that_was_sent_back(start, reviewer):
    three, ask = call("budget", amount=3), call("budget", amount=4)
    run = start(regions(other, north=[[ONE, call("other")], three], south=[call("other"), ask]))
    sent_back = next(request for request in run.pending if request.tool == "budget")
    reviewer.decide(sent_back, "revise", reason="Less")
    for member in ("south", "south", "north"):
        reviewer.approve(waiting_in(run, member))
        run.advance()
    assert (run.request.values["amount"], run.request.follows) == (3, [str(sent_back.pk)])


@tool
def other() -> None: ...


def test_a_member_waits_only_for_those_that_it_requires(start, reviewer):
    scripts = {"north": [ONE], "south": [TWO], "west": [], "regions": [to("west", "north", "west", "nobody", "south")]}
    run = start(regions(options={"requires": {"west": ["north"]}}, **scripts))
    assert not run.model.asked("west")
    reviewer.approve(waiting_in(run, "north"))
    [told] = (prompt.messages[1]["content"] for prompt in run.advance().model.asked("west"))
    assert "north: north is done" in told
    assert 'approved budget {"amount":1' in told
    reviewer.approve(run.request)
    openings = ["No transfer was made: west needs", "north is", "west is", "No transfer was made: no", "south is"]
    assert all(map(str.startswith, run.advance().results, openings))


def test_a_member_that_starts_late_is_told_nothing_of_those_beside_it(start, reviewer):
    run = start(regions(options={"requires": {"west": ["south"]}}, north=[ONE], south=[TWO], west=[]))
    reviewer.deny(waiting_in(run, "north"), reason="Too dear")
    reviewer.approve(run.advance().request)
    assert "Too dear" not in run.advance().last_prompt("west")
    assert ["Too dear" in result for result in run.results] == [True, False, False]


@pytest.mark.parametrize("parallel", [False, True])
def test_a_turn_goes_on_as_it_began(start, deploy, reviewer, effects, parallel):
    scripts = {"north": [ONE], "regions": [to("north", "north")]}
    run = start(regions(options={"parallel": parallel}, **scripts))
    deploy(regions(options={"parallel": not parallel}, **scripts))
    waiting = []
    while run.pending:
        waiting.append(len(run.pending))
        reviewer.approve(run.pending[0])
        run.advance()
    assert (run.status, effects, waiting, run.format) == ("completed", [1, 1], [1 + parallel, 1], 1 + parallel)


def test_a_failure_lets_a_call_in_flight_end_starts_no_other_and_can_be_retried(
    start, operator, reviewer, effects, gate, slow
):
    asked, failures = threading.Event(), [ModelError("No key.")]
    west = [once(asked, lambda prompt: failures.pop() if failures else "Up.")]
    run = start(regions(slow, north=[ONE], south=[[call("slow"), call("note", text="s")]], west=west), advance=False)
    with gate.holding(run):
        eventually(lambda: run.pending)
        asked.set()
        eventually(lambda: seen(run, "branch.failed"))
    assert (run.status, run.pending, effects) == ("failed", [], ["slow"])
    assert (run.error.startswith("No key."), sorted(run.outcomes)) == (True, ["cancelled", "cancelled", "executed"])

    retry = type(run)(actions.retry_run(run.pk, by=operator.actor)).advance()
    reviewer.approve(retry.request)
    assert (retry.advance().status, effects) == ("completed", ["slow", "s", 1])


def test_a_cancel_records_the_call_in_flight_and_hangs_up_on_a_model(start, operator, effects, gate, slow):
    class Silent(Model):
        name, is_asked = "silent", threading.Event()

        def complete(self, prompt, on_text):
            self.is_asked.set()
            for _ in range(3000):
                on_text("")
                time.sleep(0.01)
            return Reply("Too late.")

    agent = regions(slow, north=[ONE], south=[call("slow"), call("note", text="s")], west=[])
    agent.members["west"].model = Silent()
    run = start(agent, advance=False)
    with gate.holding(run):
        eventually(lambda: run.pending and Silent.is_asked.is_set())
        actions.cancel_run(run.pk, by=operator.actor)
    assert (run.status, sorted(run.outcomes), effects) == ("cancelled", ["cancelled", "executed"], ["slow"])
    assert not seen(run, "agent.finished")


def test_a_pause_holds_every_branch(start, operator, reviewer, effects, gate, slow):
    run = start(regions(slow, north=[ONE], south=[[call("slow"), call("note", text="s")]]), advance=False)
    with gate.holding(run):
        request = eventually(lambda: waiting_in(run, "north"))
        pauses.pause("regions", by=operator.actor)
        reviewer.approve(request)
    assert (run.advance().status, effects, len(seen(run, "tool.finished"))) == ("queued", ["slow"], 1)
    pauses.resume("regions", by=operator.actor)
    assert (run.advance().status, set(effects[1:]), len(effects)) == ("completed", {1, "s"}, 3)


def test_the_tokens_of_all_branches_count_together(start):
    spend = Reply(calls=[call("lookup")], input_tokens=4000, output_tokens=0)
    run = start(regions(options={"max_tokens": 10_000}, north=[spend] * 2, south=[spend] * 2))
    assert run.error.startswith("The run reached its limit of 10,000 tokens")


def test_a_worker_that_has_lost_the_run_writes_nothing_in_any_branch(start, effects, gate, slow, monkeypatch):
    run = start(regions(slow, north=[call("slow"), ONE], south=[call("slow"), TWO]), advance=False)
    with gate.holding(run), monkeypatch.context() as another_process:
        eventually(lambda: len(seen(run, "tool.started")) == 2)
        another_process.setattr("agents.engine.lease._held", set())
        known = run.take_back().last_seq
    assert run.last_seq == known
    assert ([request.kind for request in run.advance().pending], effects) == (["recovery"] * 2, ["slow"] * 2)


def test_nested_supervisors_that_have_lost_the_run_leave_the_database_alone(start, gate, slow, monkeypatch):
    lost, tries, lock = threading.Event(), [], Lease.lock
    inner = Supervisor("inner", agents=[Agent("north", tools=[slow]), Agent("south")], parallel=True)
    scripts = {"north": [call("slow")], "south": [once(lost, "Too late.")]}
    model = Scripts(outer=[to("inner", "nobody")], inner=[to("north", "south")], **scripts)
    run = start(Supervisor("outer", agents=[inner], parallel=True, model=model), advance=False)
    with gate.holding(run), monkeypatch.context() as another_process:
        eventually(lambda: model.asked("south"))
        another_process.setattr("agents.engine.lease._held", set())
        another_process.setattr(Lease, "lock", lambda self: tries.append(self) or lock(self))
        run.take_back()
        lost.set()
        eventually(lambda: tries)
        time.sleep(0.3)  # in which two joins could wake each other for ever
        assert len(tries) <= 4


def test_a_run_says_which_member_waits_for_its_model_though_another_worked_last(start, reviewer, operator, monkeypatch):
    monkeypatch.setattr(WorkerQuerySet, "agents_served", lambda self: {"regions"})
    run = start(regions(north=[ModelUnavailable("It is overloaded.", retry_after=600)], south=[TWO]))
    reviewer.approve(run.request)
    assert (run.advance().waiting_on, run.journal[-1].type) == ("model", "agent.finished")
    assert "It is overloaded." in operator.client.get("/runs").text


def test_a_typed_result_is_the_supervisors_own_and_it_gets_its_members_as_json(start, reviewer):
    class Spent(BaseModel):
        total: int

    members = [Agent(name, tools=[budget], output=Spent) for name in ("north", "south")]
    north, south = [ONE, call("final_answer", total=1)], [call("final_answer", total=each) for each in ("none", 0)]
    too_soon, at_last = [*to("north", "south"), call("final_answer", total=9)], call("final_answer", total=1)
    model = Scripts(regions=[too_soon, at_last], north=north, south=south)
    run = start(Supervisor("regions", agents=members, parallel=True, output=Spent, model=model))
    assert run.output_data is None
    reviewer.approve(run.request)
    assert run.advance().output_data == {"total": 1}
    assert all(map(str.startswith, run.results, ['{"total": 1}', '{"total": 0}', "Your answer was not accepted"]))


def test_a_crash_is_blamed_on_all_the_code_that_was_running(start, gate, slow):
    died = threading.Event()

    @tool(approval=False)
    def fatal() -> None:
        died.set()
        raise Crash

    run = start(regions(slow, fatal, north=[call("slow")], south=[once(gate.reached, call("fatal"))]), advance=False)
    with pytest.raises(Crash), gate.holding(run):
        died.wait(30)
    assert seen(run.take_back(), "run.interrupted")[0].data["during"] == "the tool fatal or the tool slow"


def test_nested_supervisors_share_one_cap(start, reviewer, effects, monkeypatch):
    monkeypatch.setattr(join, "MAX_AT_ONCE", 3)
    three, inside, most = threading.Barrier(3, timeout=30), [], []

    def reply(prompt):
        inside.append(prompt)
        most.append(len(inside))
        if len(most) <= 3:
            three.wait()
        inside.pop()
        return ONE

    inner = Supervisor("inner", agents=[Agent("north", tools=[budget])], parallel=True)
    model = Scripts(outer=[to("inner", "inner")], inner=[to(*["north"] * 3)], north=[reply])
    run = start(Supervisor("outer", agents=[inner], parallel=True, model=model))
    assert (max(most), len(run.pending)) == (3, 6)
    for request in reversed(run.pending):
        reviewer.approve(request)
        run.advance()
    assert (run.status, effects) == ("completed", [1] * 6)


def test_scripted_members_take_turns(database, effects):
    replies = [to("north", "south"), call("lookup"), ONE, TWO, "North has paid.", "South has not.", "Done."]
    decisions = [testing.approve(), testing.deny()]
    result = testing.run(regions(north=[], south=[]), "Pay.", replies=replies, decisions=decisions)
    asked = ["regions", "north", "north", "south", "north", "south", "regions"]
    assert ([prompt.path[-1] for prompt in result.prompts], result.answer, effects) == (asked, "Done.", [1])


def test_the_sample_researches_while_its_budget_waits(start_sample, reviewer):
    run = start_sample(number=5)
    assert [event.address.path[-1] for event in seen(run, "agent.finished")] == ["research_agent"]
    assert seen(run, "transfer.parallel")
    reviewer.approve(run.request)
    assert all(part in run.advance().answer for part in ("Contingency", "Allocated $60,000", "Assigned Dana"))


def test_parallel_is_true_or_false():
    with pytest.raises(DefinitionError, match="must be True or False, not 4"):
        regions(options={"parallel": 4}, north=[])
