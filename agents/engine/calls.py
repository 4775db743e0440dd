"""One call as a run's journal records it. That serves to replay it and to show it: only its row authorises it."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from agents.engine.events import THREAD, Address, Event, EventType
from approvals.calls.models import Choice, Kind, Outcome, Status
from approvals.calls.sources import ValidatedCall

CRASH = "the worker stopped during the call"
ENDS = (EventType.TOOL_FINISHED, EventType.CALL_CLOSED)


class Phase(Enum):
    PROPOSED = auto()
    WAITING = auto()
    APPROVED = auto()
    SETTLED = auto()
    """A person, a rule or a deadline has ended it, and the model has yet to be told."""
    INTERRUPTED = auto()
    """It started, and how it ended is not on record."""
    OVER = auto()


@dataclass(frozen=True)
class CallRecord:
    events: list[Event]

    @property
    def address(self) -> Address:
        return self.events[0].address

    @property
    def proposed(self) -> dict[str, Any]:
        return self.events[0].data

    @property
    def latest(self) -> dict[str, Any]:
        return self.events[-1].data

    @property
    def id(self) -> str:
        return str(self.proposed["call"])

    @property
    def tool(self) -> str:
        return str(self.proposed["tool"])

    @property
    def arguments(self) -> str:
        """The arguments after any edits. "{}" if they could not be read."""
        return next((event.data["arguments"] for event in reversed(self.events) if event.data.get("arguments")), "{}")

    @property
    def given(self) -> str:
        """The arguments without the fields that were left out, if any were."""
        return next((event.data.get("given", "") for event in reversed(self.events) if event.data.get("arguments")), "")

    @property
    def as_given(self) -> str:
        return self.given or self.arguments

    @property
    def approval_id(self) -> str | None:
        """The latest approval that was asked for."""
        asked = [
            event.data["request"]
            for event in self.of_type(EventType.REQUEST_OPENED)
            if event.data["kind"] == Kind.APPROVAL
        ]
        return asked[-1] if asked else None

    @property
    def edit(self) -> dict[str, Any] | None:
        """Who last changed the arguments and why, if they are no longer those proposed."""
        edits = [event.data["edit"] for event in self.of_type(EventType.REQUEST_CLOSED) if event.data.get("edit")]
        proposed = (self.proposed["arguments"], self.proposed.get("given", ""))
        return edits[-1] if edits and (self.arguments, self.given) != proposed else None

    @property
    def end(self) -> Event | None:
        return next((event for event in self.events if event.type in ENDS), None)

    @property
    def phase(self) -> Phase:
        if self.end:
            return Phase.OVER
        match self.events[-1].type:
            case EventType.REQUEST_OPENED:
                return Phase.WAITING
            case EventType.REQUEST_CLOSED:
                return self._phase_after_request()
            case EventType.TOOL_STARTED | EventType.TOOL_INTERRUPTED:
                return Phase.INTERRUPTED
            case _:
                return Phase.PROPOSED

    @property
    def starts(self) -> list[dict[str, Any]]:
        return [event.data for event in self.of_type(EventType.TOOL_STARTED)]

    @property
    def interruption(self) -> dict[str, Any]:
        """The latest interruption: its `reason`, and `last` if the call must not be repeated unasked."""
        return next((event.data for event in reversed(self.of_type(EventType.TOOL_INTERRUPTED))), {"reason": CRASH})

    @property
    def was_interrupted(self) -> bool:
        return bool(self.of_type(EventType.TOOL_INTERRUPTED))

    @property
    def is_unsent(self) -> bool:
        """Whether its attempt found the server gone before anything was sent, so that its claim is still good."""
        return bool(self.latest.get("unsent"))

    @property
    def is_a_repeat(self) -> bool:
        """Whether the attempt that has just started follows an interrupted one, with no operator in between."""
        before = self.events[-2]
        if before.data.get("unsent"):
            return False
        cancelled_recovery = (before.data.get("kind"), before.data.get("status")) == (Kind.RECOVERY, Status.CANCELLED)
        return before.type == EventType.TOOL_INTERRUPTED or cancelled_recovery

    @property
    def has_row(self) -> bool:
        """Whether the call has a database row, because a person, a rule or a limit had a say in it."""
        return bool(self.of_type(EventType.REQUEST_OPENED)) or any("rules" in start for start in self.starts)

    @property
    def has_recovery(self) -> bool:
        return any(event.data["kind"] == Kind.RECOVERY for event in self.of_type(EventType.REQUEST_OPENED))

    @property
    def awaits_recovery(self) -> bool:
        return self.phase is Phase.WAITING and self.latest["kind"] == Kind.RECOVERY

    @property
    def is_in_doubt(self) -> bool:
        """An attempt may have taken effect, and no operator has said whether it did."""
        closed = [event.data for event in self.of_type(EventType.REQUEST_CLOSED)]
        if not (found := [each for each in closed if each["action"] in (Choice.MARK_DONE, Choice.MARK_FAILED)]):
            return self.has_recovery
        # An operator who finds nothing has not looked for the arguments of an attempt before an edit.
        retried = {each["arguments"] for each in closed if each["action"] == Choice.RETRY}
        return found[-1]["action"] == Choice.MARK_FAILED and bool(retried - {found[-1]["arguments"]})

    @property
    def settled_outcome(self) -> Outcome:
        closed = self.latest
        if "refusal" in closed:
            return Outcome.BLOCKED
        if closed["status"] != Status.ANSWERED:
            return Outcome(closed["status"])
        return Outcome.FAILED if closed["action"] == Choice.MARK_FAILED else Outcome.EXECUTED

    def outcome(self, *, run_ended: bool) -> Outcome:
        is_running = self.events[-1].type == EventType.TOOL_STARTED and not run_ended
        if self.end:
            outcome = Outcome(self.end.data["outcome"])
        elif self.phase is Phase.SETTLED:
            outcome = self.settled_outcome
        elif self.awaits_recovery or (self.phase is Phase.INTERRUPTED and not is_running and not self.is_unsent):
            return Outcome.UNKNOWN
        elif run_ended:
            outcome = Outcome.CANCELLED
        else:
            return Outcome.PENDING
        # That a retry was denied, or failed, says nothing of the attempt before it.
        return Outcome.UNKNOWN if self.is_in_doubt and outcome != Outcome.EXECUTED else outcome

    def as_validated(self) -> ValidatedCall:
        return ValidatedCall(self.tool, self.starts[-1].get("fingerprint", ""), self.arguments, given=self.given)

    def of_type(self, type: EventType) -> list[Event]:
        return [event for event in self.events if event.type == type]

    def _phase_after_request(self) -> Phase:
        if self.latest["status"] == Status.APPROVED:
            return Phase.APPROVED
        if self.latest["status"] in (Status.CANCELLED, Status.SUPERSEDED) and "refusal" not in self.latest:
            return Phase.INTERRUPTED if self.latest["kind"] == Kind.RECOVERY else Phase.PROPOSED  # in a retried run
        return Phase.PROPOSED if self.latest["action"] == Choice.RETRY else Phase.SETTLED


def stored_arguments(text: str, given: str) -> dict[str, str]:
    """The fields in which an event holds a call's arguments."""
    return {"arguments": text, "given": given} if given else {"arguments": text}


def calls_in(events: Iterable[Event]) -> list[CallRecord]:
    """The calls that the events record, in the order in which they were proposed."""
    calls: dict[str, CallRecord] = {}
    for event in events:
        if event.type == EventType.CALL_PROPOSED:
            calls[event.address.step] = CallRecord([event])
        elif event.address.step in calls and event.type not in THREAD:
            calls[event.address.step].events.append(event)
    return list(calls.values())
