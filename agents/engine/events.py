"""One event of a run: what it holds, and what of that is shown."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any, Self

from django.utils import timezone

from approvals.audit.hashes import timestamp
from approvals.core import canonical
from approvals.core.text import encodable, excerpt

MAX_FIELD = 30_000


class EventType(StrEnum):
    RUN_STARTED = "run.started"
    RUN_RETRIED = "run.retried"
    RUN_MESSAGE = "run.message"
    RUN_INTERRUPTED = "run.interrupted"
    RUN_FINISHED = "run.finished"
    AGENT_STARTED = "agent.started"
    AGENT_FINISHED = "agent.finished"
    BRANCH_FAILED = "branch.failed"
    MODEL_STARTED = "model.started"
    MODEL_FAILED = "model.failed"
    MODEL_FINISHED = "model.finished"
    TOOLS_LISTED = "tools.listed"
    TOOLS_CHANGED = "tools.changed"
    SERVER_FAILED = "server.failed"
    CALL_PROPOSED = "call.proposed"
    CALL_CLOSED = "call.closed"
    REQUEST_OPENED = "request.opened"
    REQUEST_CLOSED = "request.closed"
    THREAD_ASKED = "thread.asked"
    THREAD_ANSWERED = "thread.answered"
    TOOL_STARTED = "tool.started"
    TOOL_INTERRUPTED = "tool.interrupted"
    TOOL_FINISHED = "tool.finished"


THREAD = (EventType.THREAD_ASKED, EventType.THREAD_ANSWERED)
"""These have a call's address, but are no part of its course. Only the trace reads them."""
OUTAGES = (EventType.MODEL_FAILED, EventType.SERVER_FAILED)
PRIVATE = {
    "prompt",
    "places",
    "extra",
    "identity",
    "exact",
    "decimals",
    "repeatable",
    "read_only",
    "fingerprint",
    "last",
}


@dataclass(frozen=True)
class Address:
    """Where a step is: "1.3.2" is the second step of the agent that is the third step of the top agent."""

    step: str = ""
    path: tuple[str, ...] = ()

    @classmethod
    def parse(cls, step: str, path: str) -> Self:
        return cls(step, tuple(filter(None, path.split("/"))))

    @property
    def order(self) -> tuple[int, ...]:
        return tuple(int(part) for part in self.step.split(".") if part)

    def is_within(self, other: "Address") -> bool:
        """Whether it is that step, or one below it."""
        return f"{self.step}.".startswith(f"{other.step}.")


@dataclass(frozen=True)
class Event:
    type: str
    address: Address
    payload: str
    data: dict[str, Any]
    at: datetime = field(default_factory=timezone.now)
    seq: int = 0

    @classmethod
    def new(cls, type: str, address: Address, /, **data: Any) -> Self:
        """`data` is read back from its stored text, so that a first pass sees exactly what a replay will."""
        payload = encodable_json(data)
        return cls(type, address, payload, json.loads(payload))

    def view(self) -> dict[str, Any]:
        """What the API and the socket show. A field that would not fit a socket's frame becomes an excerpt."""
        data = _public(self.data)
        if self.type == EventType.MODEL_FINISHED:
            data["calls"] = [_public(call) for call in data["calls"]]
        return {
            "seq": self.seq,
            "type": self.type,
            "step": self.address.step or None,
            "path": list(self.address.path),
            "at": timestamp(self.at),
            "data": {name: _shown(name, value) for name, value in data.items()},
        }


def place_in_turn(turn: Event, address: Address) -> int | None:
    """Which branch of a parallel turn a step is in, if any. The branches are the steps that follow the turn's note."""
    *above, own = turn.address.order
    order = address.order
    if len(order) <= len(above) or list(order[: len(above)]) != above:
        return None
    place = order[len(above)] - own - 1
    return place if 0 <= place < len(turn.data["after"]) else None


def outages_in(journal: Iterable[Event]) -> dict[str, Event]:
    """For each step that has not got past a failure of its model or MCP server, the latest failure."""
    outages: dict[str, Event] = {}
    for event in journal:
        if event.type in OUTAGES:
            outages[event.data.get("needed_at", event.address.step)] = event
        elif event.type == EventType.RUN_RETRIED:
            outages = {}
        elif outages and event.type not in THREAD:
            outages = {step: each for step, each in outages.items() if not event.address.is_within(Address(step))}
    return outages


def encodable_json(data: object) -> str:
    text = canonical.dumps_in_order(data)
    # A lone surrogate is inside a JSON string, where its spelling needs a second backslash to stay text.
    return text if encodable(text) == text else "".join(c if encodable(c) == c else "\\" + encodable(c) for c in text)


class JournalDigest:
    """The hash of a journal, which the audit chain records when its run ends."""

    def __init__(self, events: Iterable[Event] = ()) -> None:
        self._total = hashlib.sha256()
        self.add(events)

    def add(self, events: Iterable[Event]) -> None:
        for event in events:
            line = [event.seq, event.type, event.address.step, event.address.path, timestamp(event.at), event.payload]
            self._total.update(f"{canonical.dumps(line)}\n".encode())

    def __str__(self) -> str:
        return self._total.hexdigest()


def _public(data: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in data.items() if name not in PRIVATE}


def _shown(name: str, value: Any) -> Any:
    text = value if isinstance(value, str) else canonical.dumps_in_order(value)
    if len(text) > MAX_FIELD:
        return excerpt(text, MAX_FIELD)
    return json.loads(value) if name in ("arguments", "given", "output") and value is not None else value
