"""Checking the chain, a batch at a time, so that memory does not grow with its length."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from django.db.models import Max, Min

from approvals.audit.models import Entry, Head
from approvals.audit.positions import START, Fault, Position

BATCH = 250
Check = Callable[[Entry], Fault | None]
registered: list[Check] = []
"""Checks of what entries vouch for outside this app, such as a run's journal. Too slow for every page load."""


@dataclass(frozen=True)
class Result:
    reached: Position
    """The last entry that was found in order."""
    length: int
    fault: Fault | None = None


def verify(after: Position = START, *, limit: int | None = None, also: Sequence[Check] = ()) -> Result:
    """Check the entries that follow `after`, up to the first bad one. It takes no lock, so work goes on meanwhile."""
    # The head is read last. It commits with its entry, so in an honest chain it is never behind what was read before.
    lowest = Entry.objects.aggregate(seq=Min("seq"))["seq"]
    highest = Entry.objects.aggregate(seq=Max("seq"))["seq"] or 0
    head = Head.objects.get()
    if lowest is not None and lowest < 1:
        return Result(after, head.seq, Fault(lowest, "lies before the start of the chain"))

    end = head.seq if limit is None else min(head.seq, after.seq + limit)
    reached = after
    for entry in _entries(after.seq, end):
        if fault := fault_in(entry, reached) or next(filter(None, (check(entry) for check in also)), None):
            return Result(reached, head.seq, fault)
        reached = Position(entry.seq, entry.hash)
    if reached.seq < end:
        return Result(reached, head.seq, Fault(reached.seq + 1, "is missing"))
    return Result(reached, head.seq, _fault_at_end(reached, head, highest) if end == head.seq else None)


def position_at(seq: int) -> Position | None:
    if seq == START.seq:
        return START
    found = Entry.objects.filter(seq=seq).values_list("hash", flat=True).first()
    return Position(seq, found) if found else None


def fault_in(entry: Entry, before: Position) -> Fault | None:
    if entry.seq != before.seq + 1:
        return Fault(before.seq + 1, "is missing")
    if not is_intact(entry):
        return Fault(entry.seq, "was changed after it was written")
    if entry.previous != before.hash:
        return Fault(entry.seq, "does not follow from the entry before it")
    return None


def is_intact(entry: Entry) -> bool:
    """The run and tool columns are not hashed, but changing them would hide an entry from the filters."""
    if entry.hash != entry.computed_hash():
        return False
    run = str(entry.run_id) if entry.run_id else None
    return (run, entry.tool) == (entry.data.get("run"), entry.data.get("tool", ""))


def _fault_at_end(reached: Position, head: Head, highest: int) -> Fault | None:
    if head.seq < reached.seq:
        return Fault(head.seq + 1, "was verified before, and has been cut from the chain")
    if head.hash != reached.hash:
        return Fault(head.seq, "is not the one that ended the chain")
    if highest > head.seq:
        return Fault(head.seq + 1, "lies past the end of the chain")
    return None


def _entries(after: int, end: int) -> Iterator[Entry]:
    """Paged by number: one long cursor would hold a snapshot, or a pooled connection, for the whole check."""
    while batch := list(Entry.objects.filter(seq__gt=after, seq__lte=end)[:BATCH]):
        yield from batch
        after = batch[-1].seq
