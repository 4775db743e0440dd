"""Exports audit entries as JSON Lines or CSV, in batches so that memory does not grow with the log."""

import codecs
import csv
import html
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from django.db.models import QuerySet

from approvals.audit import formats, hashes
from approvals.audit.models import Entry
from approvals.audit.sentences import gist, sentence
from approvals.core import canonical
from approvals.core.display.hidden import reveal
from approvals.core.text import excerpt

BATCH = 200
NUMBERS_AT_ONCE = 20_000


def chunks(entries: QuerySet[Entry], write: Callable[[Entry], bytes]) -> Iterator[bytes]:
    """Yields the entries, oldest first. No cursor stays open between chunks, so the connection can be released."""
    remaining = entries = entries.order_by("seq")
    # A search scans the whole log on each query, so one query fetches the numbers for many batches.
    while numbers := list(remaining.values_list("seq", flat=True)[:NUMBERS_AT_ONCE]):
        for start in range(0, len(numbers), BATCH):
            yield b"".join(map(write, Entry.objects.filter(seq__in=numbers[start : start + BATCH])))
        remaining = entries.filter(seq__gt=numbers[-1])


def whole_log(end: int) -> Iterator[bytes]:
    """The log up to entry `end`. If entries are erased meanwhile, it goes on to their erasures, so that it verifies."""
    reached = 0

    def write(entry: Entry) -> bytes:
        nonlocal end
        end = max(end, entry.erased_by_id or 0)
        return entry_line(entry)

    while reached < end:
        entries, reached = Entry.objects.filter(seq__gt=reached, seq__lte=end), end
        yield from chunks(entries, write)


def entry_line(entry: Entry) -> bytes:
    is_erased = entry.erased_by_id is not None
    erased = {"details_digest": entry.details_digest, "erased_by": entry.erased_by_id}
    return formats.line(
        {
            "version": hashes.ERASED_VERSION if is_erased else entry.version,
            "seq": entry.seq,
            "at": hashes.timestamp(entry.at),
            "action": entry.action,
            "actor": entry.who,
            "subject": entry.subject,
            "details": _details(entry),
            **(erased if is_erased else {"salt": entry.salt}),
            "previous": entry.previous,
            "hash": entry.hash,
        }
    )


def link_line(entry: Entry) -> bytes:
    return formats.line({"version": entry.version, "seq": entry.seq, "body": entry.body_digest()})


def _details(entry: Entry) -> Any:
    """Damaged details are exported as raw text, so that they fail verification. Reformatting could hide it."""
    with suppress(ValueError, RecursionError):
        details = json.loads(entry.details)
        if canonical.dumps(details) == entry.details:
            return details
    return entry.details


MAX_CELL = 30_000
"""Excel holds 32,767 characters, and spills the rest into new cells."""
# A spreadsheet that expects semicolons or tabs ignores our quotes, so a cell can also start after one, or a line break.
_FORMULA = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=(?:"|[^\S\t\r\n])*[-=+@\uff1d\uff0b\uff0d\uff20])""")


def _detail(*keys: str) -> Callable[[Entry], object]:
    return lambda entry: next((entry.data[key] for key in keys if entry.data.get(key)), "")


COLUMNS: dict[str, Callable[[Entry], object]] = {
    "Entry": lambda entry: entry.seq,
    "Time (UTC)": lambda entry: f"{entry.at:%Y-%m-%d %H:%M:%S}",
    "Action": lambda entry: entry.action,
    "Person": lambda entry: entry.actor,
    "Roles": lambda entry: " ".join(entry.roles),
    "Route": lambda entry: entry.via,
    "What happened": lambda entry: html.unescape(re.sub("<[^>]*>", "", sentence(entry))),
    "Tool": lambda entry: entry.tool,
    "Summary": lambda entry: gist(entry) if entry.erased_by_id else _detail("summary", "task")(entry),
    "Arguments": _detail("arguments"),
    "Decision or outcome": _detail("choice", "outcome", "status"),
    "Reason": _detail("reason"),
    "Result": _detail("result", "answer", "error"),
    "Subject": lambda entry: entry.subject,
    "Run": lambda entry: entry.run_id or "",
    "Hash": lambda entry: entry.hash,
}


def csv_chunks(entries: QuerySet[Entry]) -> Iterator[bytes]:
    """The entries as CSV. Cells are shortened and formulas escaped, so the file cannot be verified."""
    yield codecs.BOM_UTF8 + _row(COLUMNS)  # without the mark, Excel guesses another encoding
    yield from chunks(entries, lambda entry: _row(read(entry) for read in COLUMNS.values()))


def _row(values: Iterable[object]) -> bytes:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerow(_cell(str(value)) for value in values)
    return text.getvalue().encode()


def _cell(text: str) -> str:
    # Shortening can bring a formula to the start of a line, and the apostrophes can make the text too long again.
    return _FORMULA.sub("'", excerpt(reveal(text), MAX_CELL))[: MAX_CELL + 2000]
