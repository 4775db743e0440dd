"""A run's events: reading them, and appending to them under the run's row lock."""

import hashlib
import json
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from typing import Any, Self

from django.utils import timezone

from agents.models import Event, Run
from approvals import canonical, live
from approvals.audit.hashing import timestamp
from approvals.text import encodable, excerpt

MAX_PUSH = 500_000
MAX_FIELD = 30_000


class Type(StrEnum):
    RUN_STARTED = "run.started"
    RUN_RETRIED = "run.retried"
    RUN_INTERRUPTED = "run.interrupted"
    RUN_FINISHED = "run.finished"
    AGENT_STARTED = "agent.started"
    AGENT_FINISHED = "agent.finished"
    MODEL_STARTED = "model.started"
    MODEL_FAILED = "model.failed"
    MODEL_FINISHED = "model.finished"
    CALL_PROPOSED = "call.proposed"
    CALL_CLOSED = "call.closed"
    REQUEST_OPENED = "request.opened"
    REQUEST_CLOSED = "request.closed"
    TOOL_STARTED = "tool.started"
    TOOL_INTERRUPTED = "tool.interrupted"
    TOOL_FINISHED = "tool.finished"


PRIVATE = {"prompt", "extra", "identity", "exact", "decimals", "repeatable"}


@dataclass(frozen=True)
class Address:
    """Where a step is: "1.3.2" is the second step of the agent that is the third step of the top agent."""

    step: str = ""
    path: tuple[str, ...] = ()

    @property
    def order(self) -> tuple[int, ...]:
        return tuple(int(part) for part in self.step.split(".") if part)


@dataclass(frozen=True)
class Entry:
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

    @classmethod
    def of(cls, row: Event) -> Self:
        address = Address(row.step, tuple(filter(None, row.path.split("/"))))
        return cls(row.type, address, row.payload, json.loads(row.payload), row.at, row.seq)

    def view(self) -> dict[str, Any]:
        """What the API and the socket show. A field that would not fit a socket's frame becomes an excerpt."""
        data = _public(self.data)
        if self.type == Type.MODEL_FINISHED:
            data["calls"] = [_public(call) for call in data["calls"]]
        return {
            "seq": self.seq,
            "type": self.type,
            "step": self.address.step or None,
            "path": list(self.address.path),
            "at": timestamp(self.at),
            "data": {name: _shown(name, value) for name, value in data.items()},
        }


def encodable_json(data: object) -> str:
    text = canonical.dumps(data)
    # A lone surrogate is inside a JSON string, where its spelling needs a second backslash to stay text.
    return text if encodable(text) == text else "".join(c if encodable(c) == c else "\\" + encodable(c) for c in text)


def read(run_id: uuid.UUID, after: int = 0, limit: int | None = None) -> list[Entry]:
    return [Entry.of(row) for row in Event.objects.filter(run_id=run_id, seq__gt=after).order_by("seq")[:limit]]


def lock(run_id: uuid.UUID) -> Run:
    # no_key lets other transactions add rows that point at the run.
    return Run.objects.select_for_update(no_key=True).get(pk=run_id)


def append(run: Run, entries: Sequence[Entry], **changes: Any) -> list[Entry]:
    """Number and store `entries`, and make `changes` to the run, which the caller has locked."""
    numbered = [replace(entry, seq=seq) for seq, entry in enumerate(entries, run.last_seq + 1)]
    changes["last_seq"] = run.last_seq + len(numbered)
    for counter in ("input_tokens", "output_tokens"):
        changes[counter] = getattr(run, counter) + sum(entry.data.get(counter, 0) for entry in entries)
    Run.objects.filter(pk=run.pk).update(**changes)
    for name, value in changes.items():
        setattr(run, name, value)
    if numbered:
        Event.objects.bulk_create(_row(run, entry) for entry in numbered)
        _push(run, numbered)
    if "status" in changes:
        live.announce()
    return numbered


def digest(entries: Iterable[Entry]) -> str:
    total = hashlib.sha256()
    for entry in entries:
        line = [entry.seq, entry.type, entry.address.step, entry.address.path, timestamp(entry.at), entry.payload]
        total.update(f"{canonical.dumps(line)}\n".encode())
    return total.hexdigest()


def _row(run: Run, entry: Entry) -> Event:
    step, path = entry.address.step, "/".join(entry.address.path)
    return Event(run=run, seq=entry.seq, type=entry.type, step=step, path=path, at=entry.at, payload=entry.payload)


def _push(run: Run, entries: Sequence[Entry]) -> None:
    """The events travel with the message, so viewers cause no queries. Given none, a socket reads them itself."""
    fits = sum(len(entry.payload) for entry in entries) < MAX_PUSH
    items = [canonical.dumps(entry.view()) for entry in entries] if fits else []
    live.publish(run.group, {"type": "run.events", "last": entries[-1].seq, "items": items})


def _public(data: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in data.items() if name not in PRIVATE}


def _shown(name: str, value: Any) -> Any:
    text = value if isinstance(value, str) else canonical.dumps(value)
    if len(text) > MAX_FIELD:
        return excerpt(text, MAX_FIELD)
    return json.loads(value) if name == "arguments" and value is not None else value
