"""Erases the details of entries. A hash covers only a salted digest of them, so the chain holds without them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from django.db import connection

from approvals.accounts.actor import Actor
from approvals.audit import chain, hashes
from approvals.audit.models import Action, Entry
from approvals.core import canonical
from approvals.core.transactions import rewrite_sqlite

MAX_LISTED = 100
"""The most entries that one erasure lists. The erasure is read whenever one of them is checked."""

_ERASE = "UPDATE audit_entry SET details = %s, details_digest = %s, erased_by = %s, salt = '' WHERE seq = %s"


@dataclass(frozen=True)
class Remains:
    """What will be left of an entry. Work it out before taking the audit lock."""

    seq: int
    facts: dict[str, Any]
    digest: str

    @classmethod
    def of(cls, entry: Entry, facts: dict[str, Any]) -> Self:
        return cls(entry.seq, facts, hashes.details_digest(entry.salt, entry.details))


def erase(entries: Sequence[Remains], by: Actor, subject: str, /, **details: Any) -> None:
    """Call it in an audited transaction. The erasure entry is written first, because the triggers look for it."""
    for start in range(0, max(len(entries), 1), MAX_LISTED):
        listed = entries[start : start + MAX_LISTED]
        repeated = [{"seq": each.seq, "details": each.facts} for each in listed]
        erasure = chain.record(Action.CONTENT_ERASED, by, subject, **details, entries=repeated)
        with connection.cursor() as cursor:
            rows = [(canonical.dumps(each.facts), each.digest, erasure.seq, each.seq) for each in listed]
            cursor.executemany(_ERASE, rows)


def purge_deleted() -> bool:
    """Rewrite SQLite's file, unless that has been done since the last erasure. Returns whether it did.

    The file records which erasure it was rewritten for, so the next process finishes what a killed one left.
    """
    if connection.vendor != "sqlite":
        return False
    latest = Entry.objects.filter(action=Action.CONTENT_ERASED).values_list("hash", flat=True).last()
    return latest is not None and rewrite_sqlite(int(latest[:7], 16) + 1)  # it must fit 31 bits, and a new file has 0
