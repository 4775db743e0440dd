"""Verifies the audit chain in the database, and remembers how far, so that a page checks only new entries."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Max, Min
from django.utils import timezone

from approvals.audit.formats import ERASABLE, ERASURE, repeated_in
from approvals.audit.hashes import START, Fault, Position
from approvals.audit.models import Entry, Head, Mark
from approvals.audit.verify import erasures
from approvals.core import canonical
from approvals.core.transactions import writing

BATCH = 250
ON_EACH_LOAD = 500
ON_REQUEST = 100_000
"""How many entries are verified when the audit page loads, and when someone asks for more."""
Check = Callable[[Entry], Fault | None]
registered: list[Check] = []
"""Checks of data in other apps that entries hold digests of, such as a run's journal. Too slow for a page load."""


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
    checks = [_fault_in_erasure, *also]
    for entry in _entries(after.seq, end):
        if fault := fault_in(entry, reached) or next(filter(None, (check(entry) for check in checks)), None):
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
    if problem := _problem_in(entry):
        return Fault(entry.seq, problem)
    if entry.previous != before.hash:
        return Fault(entry.seq, "does not follow from the entry before it")
    return None


def is_intact(entry: Entry) -> bool:
    return not _problem_in(entry)


def _problem_in(entry: Entry) -> str:
    # The run and tool columns are not hashed, but changing them would hide an entry from the filters.
    columns = str(entry.run_id) if entry.run_id else None, entry.tool
    if entry.hash != entry.computed_hash() or columns != (entry.data.get("run"), entry.data.get("tool", "")):
        return "was changed after it was written"
    if entry.erased_by_id is None:
        return ""
    if entry.action not in ERASABLE:
        return erasures.CANNOT_BE_ERASED
    try:
        erasure = entry.erased_by
    except Entry.DoesNotExist:
        erasure = None
    if not (erasure and erasure.action == ERASURE and erasure.seq > entry.seq and is_intact(erasure)):
        return erasures.UNNAMED
    if entry.seq not in (repeated := repeated_in(erasure.data)):
        return erasures.UNNAMED
    return "" if canonical.dumps(repeated[entry.seq]) == entry.details else erasures.NOT_AS_REPEATED


def _fault_in_erasure(entry: Entry) -> Fault | None:
    """Each entry that an erasure lists must cite it, or a later erasure could restate what a checkpoint fixed."""
    if entry.action != ERASURE:
        return None
    strays = Entry.objects.filter(seq__in=repeated_in(entry.data)).exclude(erased_by=entry.seq)
    seq = strays.values_list("seq", flat=True).first()
    return Fault(seq, erasures.NOT_AS_REPEATED) if seq else None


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
    while batch := list(Entry.objects.filter(seq__gt=after, seq__lte=end).prefetch_related("erased_by")[:BATCH]):
        yield from batch
        after = batch[-1].seq


@dataclass(frozen=True)
class Progress:
    earlier: Mark
    """How far earlier checks got. `result` covers the entries after that."""
    result: Result
    at: datetime

    @property
    def checked_now(self) -> range:
        return range(self.earlier.seq + 1, self.result.reached.seq + 1)

    @property
    def unchecked(self) -> range:
        return range(self.result.reached.seq + 1, self.result.length + 1)


def current() -> Progress:
    return _advance(_mark(), ON_EACH_LOAD)


def verify_more() -> Progress:
    return _advance(_mark(), ON_REQUEST)


def verify_again() -> Progress:
    """Verify from the first entry. If the marked entry is gone, keep the mark: it is the only sign of a rewrite."""
    mark = _mark()
    if Entry.objects.filter(seq=mark.seq, hash=mark.hash).exists():
        mark = Mark(pk=1)
        with writing():
            mark.save()
    return _advance(mark, ON_REQUEST)


def _mark() -> Mark:
    return Mark.objects.first() or Mark(pk=1)


def _advance(mark: Mark, limit: int) -> Progress:
    """Verify entries after the mark, and move it. It stops before a fault, so each later check finds that again."""
    progress = Progress(mark, verify(Position(mark.seq, mark.hash), limit=limit), timezone.now())
    if len(progress.checked_now) >= ON_EACH_LOAD:
        reached = progress.result.reached
        with writing():
            Mark(pk=1, seq=reached.seq, hash=reached.hash, since=mark.since, until=progress.at).save()
    return progress
