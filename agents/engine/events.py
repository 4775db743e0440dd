"""A run's events: reading them, and appending to them under the run's row lock."""

import hashlib
import json
import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from itertools import islice
from typing import Any, Self

from django.db.models import F, QuerySet
from django.utils import timezone

from agents.engine import segments
from agents.engine.segments import Line
from agents.models import Run, Segment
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
    def of(cls, seq: int, line: Line) -> Self:
        address = Address(line.step, tuple(filter(None, line.path.split("/"))))
        return cls(line.type, address, line.payload, json.loads(line.payload), line.at, seq)

    @property
    def line(self) -> Line:
        return Line(self.type, self.address.step, "/".join(self.address.path), self.at, self.payload)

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
    stored = Segment.objects.filter(run_id=run_id, last_seq__gt=after).order_by("last_seq")[:limit]
    lines = ((seq, line) for _, seq, line in _lines(stored) if seq > after)
    return [Entry.of(seq, line) for seq, line in islice(lines, limit)]


def latest(run_ids: Iterable[uuid.UUID]) -> dict[uuid.UUID, Entry]:
    """The last event of each run."""
    stored = Segment.objects.filter(run__in=run_ids, last_seq=F("run__last_seq"))
    return {run_id: Entry.of(seq, line) for run_id, seq, line in _lines(stored)}


def of_type(run_ids: Iterable[uuid.UUID], type: Type) -> list[tuple[uuid.UUID, Entry]]:
    lines = _lines(Segment.objects.filter(run__in=run_ids))
    return [(run_id, Entry.of(seq, line)) for run_id, seq, line in lines if line.type == type]


def lock(run_id: uuid.UUID) -> Run:
    # no_key lets other transactions add rows that point at the run.
    return Run.objects.select_for_update(no_key=True).get(pk=run_id)


def append(run: Run, entries: Sequence[Entry], **changes: Any) -> list[Entry]:
    """Number and store `entries`, and make `changes` to the run, which the caller has locked."""
    changes |= _counters_after(run, entries)
    Run.objects.filter(pk=run.pk).update(**changes)
    if entries:
        Segment.objects.create(run_id=run.pk, last_seq=changes["last_seq"], packed=_packed(entries))
    return _appended(run, entries, changes)


def append_if_undisturbed(run: Run, entries: Sequence[Entry], *, fence: int, worked: float) -> list[Entry]:
    """The same with no lock held, in one statement. It stores nothing unless the run is still as `run` has it."""
    changes = {"worked": worked, **_counters_after(run, entries)}
    is_stored = segments.add_if_undisturbed(run.pk, fence, run.last_seq, _packed(entries), changes)
    return _appended(run, entries, changes) if is_stored else []


def digest(entries: Iterable[Entry]) -> str:
    total = hashlib.sha256()
    for entry in entries:
        line = [entry.seq, entry.type, entry.address.step, entry.address.path, timestamp(entry.at), entry.payload]
        total.update(f"{canonical.dumps(line)}\n".encode())
    return total.hexdigest()


def _lines(stored: QuerySet[Segment]) -> Iterator[tuple[uuid.UUID, int, Line]]:
    for run_id, last_seq, packed in stored.values_list("run_id", "last_seq", "packed"):
        for seq, line in segments.unpack(packed, last_seq):
            yield run_id, seq, line


def _packed(entries: Sequence[Entry]) -> bytes:
    return segments.pack(entry.line for entry in entries)


def _counters_after(run: Run, entries: Sequence[Entry]) -> dict[str, Any]:
    return {
        "last_seq": run.last_seq + len(entries),
        "input_tokens": run.input_tokens + sum(entry.data.get("input_tokens", 0) for entry in entries),
        "output_tokens": run.output_tokens + sum(entry.data.get("output_tokens", 0) for entry in entries),
    }


def _appended(run: Run, entries: Sequence[Entry], changes: dict[str, Any]) -> list[Entry]:
    numbered = [replace(entry, seq=seq) for seq, entry in enumerate(entries, run.last_seq + 1)]
    for name, value in changes.items():
        setattr(run, name, value)
    if numbered:
        _push(run, numbered)
    if "status" in changes:
        live.announce()
    return numbered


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
