"""A run's journal as a tree of steps. It reads no clock and no database, so one journal always gives one tree."""

from bisect import insort
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from typing import Any, Self

from agents import ProgramAgent
from agents.engine.calls import ENDS, CallRecord, Phase
from agents.engine.events import THREAD, Address, Event, EventType, outages_in, place_in_turn
from agents.models import RunStatus
from agents.patterns.context import Note
from agents.views.status import State
from approvals.calls.models import Choice, Outcome


@dataclass(frozen=True)
class Plan:
    """A plan, and how it differs from the one before."""

    steps: tuple[str, ...]
    """Those that are still to do."""
    is_replan: bool = False
    added: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()

    @classmethod
    def after(cls, earlier: "Plan | None", steps: Sequence[str]) -> Self:
        """Between two plans, the first step of the earlier one was worked on."""
        if not earlier:
            return cls(tuple(steps))
        expected = earlier.steps[1:]
        added = tuple(step for step in steps if step not in expected)
        return cls(tuple(steps), True, added, tuple(step for step in expected if step not in steps))

    @property
    def title(self) -> str:
        count = f"{len(self.steps)} step{'s' * (len(self.steps) != 1)}"
        return f"Replan, {count} left" if self.is_replan else f"Plan, {count}"

    @property
    def changes(self) -> str:
        counts = {"added": len(self.added), "dropped": len(self.dropped)}
        return ", ".join(f"{count} {change}" for change, count in counts.items() if count)


class Kind(StrEnum):
    AGENT = "agent"
    MODEL = "model"
    CALL = "call"
    NOTE = "note"
    """Also whatever this release does not know."""


KINDS: dict[str, Kind] = {
    EventType.AGENT_STARTED: Kind.AGENT,
    EventType.MODEL_STARTED: Kind.MODEL,
    EventType.CALL_PROPOSED: Kind.CALL,
}
LAST = {*ENDS, EventType.AGENT_FINISHED, EventType.MODEL_FINISHED}
REFUSALS = (Note.PLAN_REFUSED, Note.TRANSFER_REFUSED, Note.OUTPUT_REFUSED)


class Step:
    def __init__(self, first: Event, parent: "Step | None", ending: str | None, pace: State) -> None:
        """`ending` and `pace` are those of its trace."""
        self._pace = pace
        self.events, self.parent, self.address, self._ending = [first], parent, first.address, ending
        self.id, self.kind = first.address.step, KINDS.get(first.type, Kind.NOTE)
        self.children: list[Step] = []
        self.thread: list[Event] = []
        """Of a call, what reviewers asked about it, and the answers."""
        self.is_finished, self.changed_at = self.kind is Kind.NOTE, first.at
        self.plan: Plan | None = None
        """Of a model step, the plan that it made. Of an agent, the latest."""
        self.is_lane = False
        """Whether it is a member that works beside others."""
        self.was_halted = False
        """Whether its run failed in another lane."""
        self.outage: Event | None = None
        """The failure of a model or an MCP server that it waits to try again."""

    def add(self, event: Event) -> None:
        (self.thread if event.type in THREAD else self.events).append(event)
        self.is_finished |= event.type in LAST
        self.changed_at = max(self.changed_at, event.at)

    @cached_property
    def state(self) -> State:
        if self.outage:
            return State.WAITING
        if self.kind is Kind.CALL:
            return _state_of_call(self.call, self._pace, run_ended=bool(self._ending))
        if self.kind is Kind.NOTE:
            return State.INVALID if self.events[0].type in REFUSALS else State.DONE
        if self.is_finished:
            return State.DONE
        if self._ending:
            return State.FAILED if self._ending == RunStatus.FAILED and not self.was_halted else State.CANCELLED
        states = {child.state for child in self.under_way}
        is_held_up = bool(states) and states <= {State.WAITING, State.UNKNOWN}
        return State.WAITING if is_held_up else self._pace

    @property
    def under_way(self) -> list["Step"]:
        """A turn's calls go in order, so that is its first unfinished step, or else each unfinished lane."""
        unfinished = [child for child in self.children if not child.is_finished]
        return [child for child in unfinished if child.is_lane] or unfinished[:1]

    @property
    def is_in_lane(self) -> bool:
        return self.is_lane or bool(self.parent and self.parent.is_in_lane)

    @property
    def name(self) -> str:
        """Of the agent or the role that takes it."""
        return self.address.path[-1] if self.address.path else ""

    @property
    def opening(self) -> dict[str, Any]:
        return self.events[0].data

    @property
    def latest(self) -> dict[str, Any]:
        return self.events[-1].data

    @property
    def began(self) -> datetime:
        return self.events[0].at

    @property
    def call(self) -> CallRecord:
        return CallRecord(self.events)

    @property
    def writes_program(self) -> bool:
        """Of a model step: whether its reply is a plan in Python."""
        return bool(self.parent and self.parent.opening.get("pattern") == ProgramAgent.__name__)

    @property
    def replaces_program(self) -> bool:
        """Of a model step that writes a plan in Python: whether an earlier one was accepted, and then denied."""
        siblings = self.parent.children if self.parent else [self]
        return any(each.events[0].type == Note.PLAN_ACCEPTED for each in siblings[: siblings.index(self)])

    def last(self, type: EventType) -> Event | None:
        return next((event for event in reversed(self.events) if event.type == type), None)

    def walk(self) -> Iterator["Step"]:
        yield self
        for child in self.children:
            yield from child.walk()


class Trace:
    def __init__(
        self, journal: Sequence[Event], ending: str | None, findings: Sequence[Event] = (), pace: State = State.RUNNING
    ) -> None:
        """`ending` is the run's status if it has ended, and `findings` what operators have said of it since.

        `pace` is whether the run is running, queued or waiting now, which its journal cannot know.
        """
        self.journal, self.ending, self.pace = journal, ending, pace
        self.roots: list[Step] = []
        self._by_id: dict[str, Step] = {}
        self._parallel_turns: list[Event] = []
        failed_in = None
        for event in (*journal, *findings):
            if event.address.step:
                self._add(event)
            elif event.type in (EventType.BRANCH_FAILED, EventType.RUN_RETRIED):
                failed_in = self.find(event.data.get("step", ""))
        if failed_in and not failed_in.is_finished:
            self._blame(failed_in.address)
        for id, failure in outages_in(() if ending else journal).items():
            if step := self.find(id):
                step.outage = failure

    @cached_property
    def steps(self) -> list[Step]:
        return [step for root in self.roots for step in root.walk()]

    def find(self, id: str) -> Step | None:
        return self._by_id.get(id)

    @cached_property
    def calls(self) -> list[Step]:
        return [step for step in self.steps if step.kind is Kind.CALL]

    @cached_property
    def current(self) -> Step | None:
        """Of the places where the run is, or where it stopped, the one that most needs looking at."""
        calm = (State.RUNNING, State.QUEUED)
        return min(self.fronts, key=lambda step: (step.was_halted, step.state in calm), default=None)

    @cached_property
    def fronts(self) -> list[Step]:
        """Where the run is, or where it stopped: one step, or one in each lane."""
        if self.ending == RunStatus.COMPLETED:
            return []
        return [front for root in self.roots if not root.is_finished for front in self._fronts_in(root)]

    def _fronts_in(self, step: Step) -> list[Step]:
        if under_way := step.under_way:
            return [front for child in under_way for front in self._fronts_in(child)]
        was_refused = self.ending and step.children and step.children[-1].events[0].type in REFUSALS
        return [step.children[-1] if was_refused else step]

    def _blame(self, lane: Address) -> None:
        for step in self._by_id.values():
            step.was_halted = not (step.address.is_within(lane) or lane.is_within(step.address))

    def _add(self, event: Event) -> None:
        id = event.address.step
        if step := self._by_id.get(id):
            step.add(event)
            return
        parent = self._by_id.get(id.rpartition(".")[0])
        if event.type == Note.PLAN_UPDATED and parent and parent.children:
            # It shares a row with the model step that made it.
            parent.plan = parent.children[-1].plan = Plan.after(parent.plan, event.data["steps"])
            parent.children[-1].changed_at = event.at
            return
        step = self._by_id[id] = Step(event, parent, self.ending, self.pace)
        siblings = parent.children if parent else self.roots
        turns = (turn for turn in self._parallel_turns if turn.address.step.count(".") == id.count("."))
        if any(place_in_turn(turn, event.address) is not None for turn in turns):
            step.is_lane = step.kind is Kind.AGENT
            insort(siblings, step, key=lambda each: each.address.order)  # members start in any order
        else:
            siblings.append(step)
        if event.type == Note.PARALLEL:
            self._parallel_turns.append(event)


def _state_of_call(call: CallRecord, pace: State, *, run_ended: bool) -> State:
    match outcome := call.outcome(run_ended=run_ended):
        case Outcome.EXECUTED:
            return State.DONE
        case Outcome.PENDING if call.phase is Phase.INTERRUPTED and not call.is_unsent:
            # It has started. If no worker has the run, the one that started it is gone.
            return State.RUNNING if pace is State.RUNNING else State.UNKNOWN
        case Outcome.PENDING:
            return State.WAITING if call.phase is Phase.WAITING else State.QUEUED
        case Outcome.DENIED if any(
            closed.data.get("action") == Choice.REVISE for closed in call.of_type(EventType.REQUEST_CLOSED)
        ):
            return State.SENT_BACK
        case _:
            return State[outcome.name]
