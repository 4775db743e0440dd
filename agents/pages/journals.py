"""The journals of the runs that are being watched. Events never change, so an update reads only the new ones."""

import threading
import uuid
from collections import OrderedDict
from typing import NamedTuple

from agents.engine import events
from agents.engine.entries import Entry
from agents.models import Run

ROOM = 16_000_000
"""In characters of payload, for each process. The latest journal is kept whatever its size."""
OVERHEAD = 200
"""What an event counts as besides its payload."""


class Kept(NamedTuple):
    entries: tuple[Entry, ...] = ()
    size: int = 0


_kept: OrderedDict[uuid.UUID, Kept] = OrderedDict()
_lock = threading.Lock()


def journal_of(run: Run) -> tuple[Entry, ...]:
    """No further than the row that was read, so that the header and the steps tell one story."""
    entries, size = _kept.get(run.pk, Kept())
    if (missing := run.last_seq - len(entries)) > 0:
        new = events.read(run.pk, after=len(entries), limit=missing)
        entries, size = (*entries, *new), size + sum(len(entry.payload) + OVERHEAD for entry in new)
    _keep(run.pk, Kept(entries, size))
    return entries[: run.last_seq]


def _keep(run_id: uuid.UUID, journal: Kept) -> None:
    with _lock:
        _kept[run_id] = journal
        _kept.move_to_end(run_id)
        excess = sum(each.size for each in _kept.values()) - ROOM
        while excess > 0 and len(_kept) > 1:
            excess -= _kept.popitem(last=False)[1].size
