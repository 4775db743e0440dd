"""A run's journal as a tree of steps. It reads no clock and no database, so one journal always gives one tree."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any

from agents import ProgramAgent
from agents.engine.calls import Call, Phase
from agents.engine.events import Address, Entry, Type
from agents.models import RunStatus
from agents.pages.plans import Plan
from agents.pages.states import State
from agents.patterns.context import Note
from approvals.models import Outcome


class Kind(StrEnum):
    AGENT = "agent"
    MODEL = "model"
    CALL = "call"
    NOTE = "note"
    """Also whatever this release does not know."""


KINDS: dict[str, Kind] = {
    Type.AGENT_STARTED: Kind.AGENT,
    Type.MODEL_STARTED: Kind.MODEL,
    Type.CALL_PROPOSED: Kind.CALL,
}
REFUSALS = (Note.PLAN_REFUSED, Note.TRANSFER_REFUSED)


@dataclass(eq=False)
class Step:
    entries: list[Entry]
    parent: "Step | None" = None
    children: list["Step"] = field(default_factory=list)
    state: State = State.RUNNING
    plan: Plan | None = None
    """Of a model step, the plan that it made. Of an agent, the latest."""

    @property
    def address(self) -> Address:
        return self.entries[0].address

    @property
    def id(self) -> str:
        return self.address.step

    @property
    def kind(self) -> Kind:
        return KINDS.get(self.entries[0].type, Kind.NOTE)

    @property
    def name(self) -> str:
        """Of the agent or the role that takes it."""
        return self.address.path[-1] if self.address.path else ""

    @property
    def opening(self) -> dict[str, Any]:
        return self.entries[0].data

    @property
    def latest(self) -> dict[str, Any]:
        return self.entries[-1].data

    @property
    def began(self) -> datetime:
        return self.entries[0].at

    @property
    def call(self) -> Call:
        return Call(self.entries)

    @property
    def is_finished(self) -> bool:
        if self.kind is Kind.CALL:
            return self.call.phase is Phase.OVER
        return self.kind is Kind.NOTE or bool(self.last(Type.AGENT_FINISHED) or self.last(Type.MODEL_FINISHED))

    @property
    def writes_program(self) -> bool:
        """Of a model step: whether its reply is a plan in Python."""
        return bool(self.parent and self.parent.opening.get("pattern") == ProgramAgent.__name__)

    def last(self, type: Type) -> Entry | None:
        return next((entry for entry in reversed(self.entries) if entry.type == type), None)

    def walk(self) -> Iterator["Step"]:
        yield self
        for child in self.children:
            yield from child.walk()


class Trace:
    def __init__(self, journal: Sequence[Entry]) -> None:
        self.journal = journal
        ended = journal and journal[-1].type == Type.RUN_FINISHED
        self.ending: str | None = journal[-1].data["status"] if ended else None
        self.roots: list[Step] = []
        self._by_id: dict[str, Step] = {}
        for entry in journal:
            if entry.address.step:
                self._add(entry)
        self.steps = [step for root in self.roots for step in root.walk()]
        for step in reversed(self.steps):  # an agent's state follows from those of its steps
            step.state = self._state_of(step)

    def find(self, id: str) -> Step | None:
        return self._by_id.get(id)

    @property
    def calls(self) -> list[Step]:
        return [step for step in self.steps if step.kind is Kind.CALL]

    @property
    def current(self) -> Step | None:
        """Where the run is, or where it stopped. A turn's calls go in order, so that is the first unfinished one."""
        if self.ending == RunStatus.COMPLETED:
            return None
        step, below = None, self.roots
        while unfinished := next((each for each in below if not each.is_finished), None):
            step, below = unfinished, unfinished.children
        if self.ending and below and below[-1].entries[0].type in REFUSALS:
            return below[-1]
        return step

    def _add(self, entry: Entry) -> None:
        id = entry.address.step
        if step := self._by_id.get(id):
            step.entries.append(entry)
            return
        parent = self._by_id.get(id.rpartition(".")[0])
        if entry.type == Note.PLAN_UPDATED and parent and parent.children:
            # It shares a row with the model step that made it.
            parent.plan = parent.children[-1].plan = Plan.after(parent.plan, entry.data["steps"])
            return
        self._by_id[id] = Step([entry], parent)
        (parent.children if parent else self.roots).append(self._by_id[id])

    def _state_of(self, step: Step) -> State:
        if step.kind is Kind.CALL:
            return _state_of_call(step.call, run_ended=bool(self.ending))
        if step.kind is Kind.NOTE:
            return State.INVALID if step.entries[0].type in REFUSALS else State.DONE
        if step.is_finished:
            return State.DONE
        if self.ending:
            return State.FAILED if self.ending == RunStatus.FAILED else State.CANCELLED
        if step.entries[-1].type == Type.MODEL_FAILED:
            return State.WAITING
        held_up_by = next((child.state for child in step.children if not child.is_finished), None)
        return State.WAITING if held_up_by in (State.WAITING, State.UNKNOWN) else State.RUNNING


def _state_of_call(call: Call, *, run_ended: bool) -> State:
    match outcome := call.outcome(run_ended=run_ended):
        case Outcome.EXECUTED:
            return State.DONE
        case Outcome.PENDING:
            return {Phase.WAITING: State.WAITING, Phase.INTERRUPTED: State.RUNNING}.get(call.phase, State.QUEUED)
        case _:
            return State[outcome.name]
