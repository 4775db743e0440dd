"""Finds the records that mention a phrase. Journals are compressed and text is escaped, so no query could."""

import uuid
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from django.db.models import Q

from agents.engine import store
from agents.erasure.records import RUN_CONTENT, STANDALONE_ACTIONS, outside_calls, subjects_of, with_copies
from agents.models import Run
from approvals.audit import chain
from approvals.audit.formats import ERASABLE
from approvals.audit.models import Entry
from approvals.calls import erasure
from approvals.calls.models import Call
from approvals.core.errors import NotFound
from approvals.core.mentions import Phrase

STRETCH = 1000
"""The records that began within this many audit entries are searched together."""
ROWS_AT_ONCE = 100
MAX_LASTING = 50
BOOKKEEPING = {
    *("run", "call", "request", "follows", "retry_of", "superseded_by", "batch", "entries", "calls", "rules"),
    *("digest", "seen", "identity", "fingerprint", "journal", "roster", "images", "added", "hash", "key", "signature"),
    *("by", "starters", "senders", "eligible", "agent", "path", "pattern", "kind", "status", "outcome", "action"),
    *("at", "expires_at", "input_tokens", "output_tokens", "cost"),
}
"""Fields of events and entries that only Sayso fills. Four digits of an order number are in many an id and digest."""


@dataclass
class Search:
    """The progress of a search. It holds only numbers, so it can be stored and resumed."""

    reached: int = 0
    """The records that began up to this audit entry have been searched."""
    found: list[int] = field(default_factory=list)
    lasting: list[int] = field(default_factory=list)
    """The first of the audit entries that mention the phrase and can never be erased."""

    @property
    def percent(self) -> int:
        return min(100 * self.reached // max(chain.last_seq(), 1), 100)

    @property
    def numbers(self) -> list[int]:
        """Newest first. Erased in this order, a copy goes before the run by which a repeated search would find it."""
        return sorted(set(self.found), reverse=True)

    def advance(self, phrase: Phrase) -> bool:
        """Searches the next STRETCH audit entries' records, with no lock held. Returns False once all are searched."""
        stretch = self.reached + 1, self.reached + STRETCH
        is_last = stretch[1] >= chain.last_seq()
        runs = dict(Run.objects.filter(number__range=stretch, erased_at=None).values_list("number", "pk"))
        calls = dict(outside_calls().filter(number__range=stretch).values_list("call", "number"))
        matches = set[int]()
        for number, value in _content(runs, calls, matches):
            if value and number not in matches and phrase.is_in(value):
                matches.add(number)
        copies = with_copies(Run.objects.filter(number__in=matches), Run.objects.filter(erased_at=None))
        self.found += matches | {run.number for run in copies.values()}

        others = Entry.objects.filter(
            Q(action__in=STANDALONE_ACTIONS) | ~Q(action__in=ERASABLE), seq__range=stretch, erased_by=None
        )
        for entry in others.iterator(ROWS_AT_ONCE):
            if any(map(phrase.is_in, _content_of(entry))):
                (self.found if entry.action in STANDALONE_ACTIONS else self.lasting).append(entry.seq)
        del self.lasting[MAX_LASTING:]
        self.reached = stretch[1]
        return not is_last


def by_id(id: str) -> Search:
    """A run with its copies, or an outside call, which is also known by the id of any of its requests."""
    with suppress(ValueError):
        pk = uuid.UUID(id.strip())
        if runs := with_copies(Run.objects.filter(pk=pk), Run.objects.all()):
            return Search(found=[run.number for run in runs.values() if not run.erased_at])
        if call := Call.objects.filter(Q(pk=str(pk)) | Q(requests=pk), run_id=None).first():
            return Search(found=list(outside_calls().filter(call=call).values_list("number", flat=True)))
    raise NotFound("There is no such run or outside call. Its id is at the end of its page's address.")


def _content(runs: dict[int, uuid.UUID], outside: dict[str, int], done: Collection[int]) -> Iterator[tuple[int, Any]]:
    """Yields each value that erasing would remove, with its record's number. It skips records once they are `done`."""

    def runs_left() -> dict[uuid.UUID, int]:
        return {id: number for number, id in runs.items() if number not in done}

    for number, *values in (
        Run.objects.filter(number__in=runs)
        .values_list("number", "idempotency_key", *RUN_CONTENT)
        .iterator(ROWS_AT_ONCE)
    ):
        yield from ((number, value) for value in values)
    for id, event in store.readable(left := runs_left()):
        data = event.data | ({"prompt": event.data["prompt"]["new"]} if "prompt" in event.data else {})
        # A reply's calls are the model's, unlike the digest of that name in an erasure.
        yield from ((left[id], value) for key, value in data.items() if key == "calls" or key not in BOOKKEEPING)

    left = runs_left()
    calls = outside | {
        pk: left[run] for pk, run in Call.objects.filter(run_id__in=left).values_list("pk", "run_id") if run
    }
    yield from ((outside[pk], key) for pk, key in erasure.rows_of(Call, outside).values_list("pk", "reference"))
    for model, fields in erasure.CONTENT.items():
        for call, *values in (
            erasure.rows_of(model, calls).values_list(erasure.TO_CALL[model], *fields).iterator(ROWS_AT_ONCE)
        ):
            yield from ((calls[call], value) for value in values)

    left, subjects = runs_left(), subjects_of([call for call, number in outside.items() if number not in done])
    entries = Entry.objects.filter(Q(run_id__in=left) | Q(subject__in=subjects), action__in=ERASABLE).order_by()
    for entry in entries.only("subject", "details", "run_id").iterator(ROWS_AT_ONCE):
        number = left[entry.run_id] if entry.run_id in left else outside[subjects[entry.subject]]
        yield from ((number, value) for value in _content_of(entry))


def _content_of(entry: Entry) -> list[Any]:
    facts = erasure.facts_of(entry)
    return [value for key, value in entry.data.items() if key not in facts and key not in BOOKKEEPING]
