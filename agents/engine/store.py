"""Reads and appends to journals. Each is stored as one compressed row for each commit, with a line for each event."""

import json
import logging
import threading
import uuid
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import islice, takewhile
from typing import Any

from cachetools import LRUCache
from django.db import connection
from django.db.models import F, QuerySet

from agents import money
from agents.engine.events import OUTAGES, Address, Event, EventType, outages_in
from agents.models import Run, Segment, WaitingOn
from approvals.core import canonical, live, rows
from approvals.core.transactions import writing

logger = logging.getLogger(__name__)

Packed = bytes | memoryview
Row = tuple[int, Packed]

MAX_PUSH = 500_000
MIN_KEPT = 50
"""Events. A shorter journal is unpacked in no time."""
MAX_KEPT = 4_000_000
"""Characters, in all the journals that a process keeps unpacked."""

_replayed: LRUCache[uuid.UUID, tuple[list[Row], list[Event]]] = LRUCache(
    MAX_KEPT, getsizeof=lambda kept: sum(len(event.payload) for event in kept[1])
)
_replayed_lock = threading.Lock()

# These run for every step of every run, where the ORM would cost more than all the rest of the step.
_MOVE_ON = """
    UPDATE agents_run
    SET last_seq = %(last_seq)s, worked = %(worked)s, user_code = %(user_code)s,
        input_tokens = %(input_tokens)s, output_tokens = %(output_tokens)s, nanodollars = %(nanodollars)s
    WHERE id = %(run)s AND fence = %(fence)s AND last_seq = %(known)s AND cancelled_by = '' AND NOT EXISTS (
        SELECT 1 FROM approvals_pause WHERE agent = agents_run.agent OR account_id = agents_run.owner_id
    )"""
_INSERT = "INSERT INTO agents_segment (run_id, last_seq, packed) SELECT %(run)s, %(last_seq)s, %(packed)s"
_UP_TO = "SELECT last_seq, packed FROM agents_segment WHERE run_id = %s AND last_seq <= %s ORDER BY last_seq"


def read(run_id: uuid.UUID, after: int = 0, limit: int | None = None) -> list[Event]:
    """It stops short at an event that is damaged or missing. Whoever needs them all compares with `last_seq`."""
    segments = Segment.objects.filter(run_id=run_id, last_seq__gt=after).order_by("last_seq")
    return list(islice(_unbroken(run_id, segments.values_list("last_seq", "packed")[:limit], after), limit))


def read_for_replay(run: Run) -> list[Event]:
    """The same, but rows that were unpacked for the run's last replay, and are still the same, are not again."""
    segments = rows.fetch(rows.Statement(_UP_TO, [rows.stored(Run, "id", run.pk), run.last_seq]))
    with _replayed_lock:
        known, events = _replayed.pop(run.pk, ([], []))
    if segments[: len(known)] != known:
        known, events = [], []
    events = [*events, *_unbroken(run.pk, segments[len(known) :], after=len(events))]
    if MIN_KEPT <= len(events) == run.last_seq:
        with _replayed_lock, suppress(ValueError):  # it is too large
            _replayed[run.pk] = segments, events
    return events


def latest(run_ids: Iterable[uuid.UUID]) -> dict[uuid.UUID, Event]:
    """The event that says where each run is. That is its last, but for people's messages.

    Of a run that waits for a model or a server it is the failure, after which other branches may have gone on.
    """
    segments = Segment.objects.filter(run__in=run_ids, last_seq=F("run__last_seq"))
    last: dict[uuid.UUID, Event] = {}
    stalled = set()
    for id, waiting_on, last_seq, packed in segments.values_list("run_id", "run__waiting_on", "last_seq", "packed"):
        for event in _unpack(id, last_seq, packed)[-1:]:
            last[id] = event
            if waiting_on == WaitingOn.MODEL and event.type not in OUTAGES:
                stalled.add(id)
    steered = {id for id, event in last.items() if event.type == EventType.RUN_MESSAGE}
    journals: dict[uuid.UUID, list[Event]] = defaultdict(list)
    for id, event in sorted(readable(stalled | steered), key=lambda each: each[1].seq):
        if event.type != EventType.RUN_MESSAGE:
            journals[id].append(event)
    for id, journal in journals.items():
        last[id] = next(iter(outages_in(journal).values()), journal[-1]) if id in stalled else journal[-1]
    return last


def of_type(run_ids: Iterable[uuid.UUID], type: EventType) -> list[tuple[uuid.UUID, Event]]:
    return list(_by_run(Segment.objects.filter(run__in=run_ids), only=type))


def readable(run_ids: Iterable[uuid.UUID]) -> Iterator[tuple[uuid.UUID, Event]]:
    """Every event of the runs, in no order, and also those that follow a damaged one."""
    segments = Segment.objects.filter(run__in=run_ids).values_list("run_id", "last_seq", "packed")
    for run_id, last_seq, packed in segments.iterator(200):
        yield from ((run_id, event) for event in _unpack(run_id, last_seq, packed))


def lock(run_id: uuid.UUID) -> Run:
    return rows.get(Run, run_id, lock=True)


def append(run: Run, events: Sequence[Event], **changes: Any) -> list[Event]:
    """Number and store `events`, and make `changes` to the run, which the caller has locked."""
    if events and run.has_ended:
        raise RuntimeError(f"Run {run.pk} has ended, and the audit chain holds its journal's digest.")
    changes |= _counters_after(run, events)
    segment = [Segment(run_id=run.pk, last_seq=changes["last_seq"], packed=pack(events))] if events else []
    if not rows.write(*map(rows.insertion, segment), rows.change(Run, changes, id=run.pk, last_seq=run.last_seq)):
        raise RuntimeError(f"Run {run.pk} has gained events since it was read.")
    return _appended(run, events, changes)


def append_if_undisturbed(
    run: Run, events: Sequence[Event], *, fence: int, worked: float, user_code: str
) -> list[Event]:
    """The same with no lock held. It stores nothing if the run has changed hands, grown, or is cancelled or paused."""
    changes = {"worked": worked, "user_code": user_code, **_counters_after(run, events)}
    id = rows.stored(Run, "id", run.pk)
    values = {"run": id, "fence": fence, "known": run.last_seq, "packed": pack(events), **changes}
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":  # one statement, which is its own transaction
            cursor.execute(f"WITH moved AS ({_MOVE_ON} RETURNING id) {_INSERT} FROM moved", values)
        else:
            with writing():
                cursor.execute(_MOVE_ON, values)
                if cursor.rowcount:
                    cursor.execute(_INSERT, values)
        return _appended(run, events, changes) if cursor.rowcount else []


def pack(events: Iterable[Event]) -> bytes:
    """No field holds a tab or a newline: the payload is JSON, and the rest are names and numbers."""
    fields = ((e.type, e.address.step, "/".join(e.address.path), e.at.isoformat(), e.payload) for e in events)
    return zlib.compress("\n".join(map("\t".join, fields)).encode())


def _unbroken(run_id: uuid.UUID, segments: Iterable[Row], after: int) -> Iterator[Event]:
    numbered = enumerate((event for row in segments for event in _unpack(run_id, *row) if event.seq > after), after + 1)
    return (event for _, event in takewhile(lambda pair: pair[0] == pair[1].seq, numbered))


def _by_run(stored: QuerySet[Segment], only: EventType | None = None) -> Iterator[tuple[uuid.UUID, Event]]:
    for run_id, last_seq, packed in stored.values_list("run_id", "last_seq", "packed"):
        yield from ((run_id, event) for event in _unpack(run_id, last_seq, packed, only))


def _unpack(run_id: uuid.UUID, last_seq: int, packed: Packed, only: EventType | None = None) -> list[Event]:
    """A damaged row has no events."""
    try:
        lines = [line.split("\t") for line in zlib.decompress(packed).decode().split("\n")]
        return [
            Event(type, Address.parse(step, path), payload, json.loads(payload), datetime.fromisoformat(at), seq)
            for seq, (type, step, path, at, payload) in enumerate(lines, last_seq - len(lines) + 1)
            if only in (None, type)
        ]
    except (zlib.error, ValueError) as error:
        logger.error("The events of run %s up to %s are damaged: %s", run_id, last_seq, error)
        return []


def _counters_after(run: Run, events: Sequence[Event]) -> dict[str, Any]:
    costs: list[Any] = [event.data.get("cost") for event in events if "input_tokens" in event.data]
    spent = (
        None if run.nanodollars is None or None in costs else run.nanodollars + sum(map(money.in_nanodollars, costs))
    )
    return {
        "nanodollars": spent,
        "last_seq": run.last_seq + len(events),
        "input_tokens": run.input_tokens + sum(event.data.get("input_tokens", 0) for event in events),
        "output_tokens": run.output_tokens + sum(event.data.get("output_tokens", 0) for event in events),
    }


def _appended(run: Run, events: Sequence[Event], changes: dict[str, Any]) -> list[Event]:
    numbered = [replace(event, seq=seq) for seq, event in enumerate(events, run.last_seq + 1)]
    for name, value in changes.items():
        setattr(run, name, value)
    if numbered:
        _push(run, numbered)
    if "status" in changes:
        live.announce()
    return numbered


def _push(run: Run, events: Sequence[Event]) -> None:
    """The events travel with the message, so viewers cause no queries. Given none, a socket reads them itself."""
    fits = sum(len(event.payload) for event in events) < MAX_PUSH
    items = [canonical.dumps_in_order(event.view()) for event in events] if fits else []
    live.publish(run.group, {"type": "run.events", "last": events[-1].seq, "items": items})
