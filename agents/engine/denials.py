"""What people have refused of one tool in a run. It holds for every agent in it, and a denial to the run's end."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from agents.engine.events import Event, EventType
from agents.engine.journal import Journal
from agents.tools.definition import AnyTool
from agents.tools.errors import InvalidArguments
from approvals.calls.models import Choice, Kind, Status

MAX_DENIALS = 3


def is_refusal(closed: Event) -> bool:
    """Whether a request ended with a person's no to the call as it was proposed. Sending it back bans nothing."""
    is_no = closed.data["status"] == Status.DENIED or bool(closed.data.get("edit"))
    return is_no and closed.data["action"] != Choice.REVISE


def sent_back_before(proposal: Event, journal: Journal) -> list[str]:
    """The sent-back requests of the same tool whose approvers a call needs.

    They are settled once people have decided on as many new proposals. So an agent cannot shake them off with a call
    that nobody sees, with one that it had made already, or by splitting the call in two in one turn. Nor does a
    proposal count that another member makes at the same time.
    """
    unsettled: list[Event] = []
    new_proposals: set[str] = set()
    for closed in journal.of_type(EventType.REQUEST_CLOSED):
        data, step = closed.data, closed.address.step
        if (data["tool"], data["kind"]) != (proposal.data["tool"], Kind.APPROVAL) or not data["by"]:
            continue
        was_decided_first = not proposal.seq or closed.seq < proposal.seq  # an event has no number until it is stored
        is_unrelated = any(journal.are_parallel(closed.address, each.address) for each in unsettled)
        if unsettled and was_decided_first and not is_unrelated and journal.at(step)[0].seq > unsettled[0].seq:
            new_proposals.add(step)
            if len(new_proposals) == len(unsettled):
                unsettled, new_proposals = [], set()
        if data["action"] == Choice.REVISE:
            unsettled.append(closed)
    return [closed.data["request"] for closed in unsettled]


class Denials:
    def __init__(self, tool: AnyTool, events: Iterable[Event]) -> None:
        """`events` holds at least the run's refusals, each after the proposal of its call."""
        self._tool, self._count = tool, 0
        self._denied: dict[str, str] = {}
        self._edited_away: dict[str, str] = {}
        proposed: dict[str, Event] = {}
        for event in events:
            if event.type == EventType.CALL_PROPOSED:
                proposed[event.address.step] = event
            elif event.type == EventType.REQUEST_CLOSED and event.data["tool"] == tool.name and is_refusal(event):
                self._add_refusal(proposed[event.address.step].data, event.data)

    def of(self, identity: str) -> str | None:
        """Why a call must not run, even with an approval of its own. None if nobody has denied the same call."""
        return self._denied.get(identity)

    def of_new(self, identity: str) -> str | None:
        """Why a new call is refused without asking anyone. None if it may be put to a reviewer."""
        name = self._tool.name
        capped = f"{name} has been denied {MAX_DENIALS} times in this run, so no further call of it is considered."
        return self.of(identity) or self._edited_away.get(identity) or (capped if self._count >= MAX_DENIALS else None)

    def _add_refusal(self, proposed: dict[str, Any], closed: dict[str, Any]) -> None:
        if closed["status"] == Status.DENIED:
            said = f", saying: {closed['reason']}" if closed["reason"] else "."
            reason = f"{closed['by']} denied the same call in this run{said}"
            self._denied |= dict.fromkeys(self._identities(proposed) | self._identities(closed), reason)
            self._count += 1
        else:
            reason = f"{closed['edit']['by']} changed the same call in this run, and that stands."
            self._edited_away |= dict.fromkeys(self._identities(proposed) - self._identities(closed), reason)

    def _identities(self, event: dict[str, Any]) -> set[str]:
        """The call's identity as recorded, and as the tool computes it now, since it may have gained a parameter."""
        identities = {event["identity"]}
        with suppress(InvalidArguments):
            identities.add(self._tool.signature.read(event["arguments"], event.get("given", "")).identity)
        return identities
