"""Exports the evidence for one request: its audit entries, and the hash links from them to a checkpoint."""

import itertools
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from django.db.models import Q

from approvals.accounts.actor import Actor
from approvals.audit import chain, export, formats, keys
from approvals.audit.access import require_exporter
from approvals.audit.actions import record_export, require_in_database
from approvals.audit.formats import Checkpoint
from approvals.audit.hashes import START, Position, Unverified
from approvals.audit.models import Action, Entry
from approvals.audit.verify.database import fault_in, position_at
from approvals.calls.models import Request, Status
from approvals.core.errors import NotFound
from approvals.core.transactions import Outdated, retry_if_outdated

MAX_LINKS_UNASKED = 1000
ENDINGS = {
    Action.REQUEST_EXPIRED,
    Action.REQUEST_WITHDRAWN,
    Action.REQUEST_SUPERSEDED,
    Action.CALL_BLOCKED,
    Action.CALL_FINISHED,
}


@retry_if_outdated
def export_evidence(request_id: uuid.UUID | str, checkpoint: Checkpoint | None = None, *, by: Actor) -> Iterator[bytes]:
    """With a checkpoint, the evidence includes the links that lead to it."""
    request, head = _find_request(by, request_id), chain.head()
    if checkpoint:
        require_in_database(checkpoint, head.seq)
    evidence = Evidence(request, head, checkpoint.position if checkpoint else None)
    statement = evidence.statement()
    record_export("evidence", by, request=str(request.pk))
    return itertools.chain([statement], evidence.chunks())


def _find_request(by: Actor, request_id: uuid.UUID | str) -> Request:
    require_exporter(by)
    with suppress(ValueError, Request.DoesNotExist):
        return Request.objects.get(pk=uuid.UUID(str(request_id).strip()))
    raise NotFound(f"There is no request {str(request_id)[:60]!r}. Its id is at the end of its page's address.")


class Evidence:
    """A request's evidence as of `head`. Its entries are read once, so a later erasure changes nothing."""

    def __init__(self, request: Request, head: Position, checkpoint: Position | None) -> None:
        self.request, self.head = request, head
        self.log = Entry.objects.filter(seq__lte=head.seq)
        own = self._entries_of_call()
        erasures = {entry.erased_by_id for entry in own if entry.erased_by_id}
        if any(head.seq < seq <= chain.last_seq() for seq in erasures):
            raise Outdated
        # With every erasure of their run, a verifier can see whether an entry has been erased twice.
        runs = {f"run:{entry.run_id}" for entry in own if entry.erased_by_id and entry.run_id}
        erased_in = self.log.filter(Q(seq__in=erasures) | Q(subject__in=runs, action=Action.CONTENT_ERASED))
        # Not a roster that they cite: it may be years old, and the links run from the first entry on.
        self.entries = sorted(
            {*own, *self._rules_cited_in(own), *self._passkeys_used_in(own), *erased_in},
            key=lambda entry: entry.seq,
        )
        self._require_intact()
        self.linked_to = checkpoint or self._checkpoint_nearby()
        if self.linked_to and self.linked_to.seq < self.entries[0].seq:
            raise Unverified("The checkpoint is older than this request, so it says nothing of it. Use a later one.")

    @property
    def is_open(self) -> bool:
        """Read from the entries, because no hash covers the request's own row."""
        opened = {entry.subject for entry in self.entries if entry.action == Action.REQUEST_OPENED}
        return bool(opened - {entry.subject for entry in self.entries if _is_ending(entry)})

    def statement(self) -> bytes:
        fields = {
            "request": str(self.request.pk),
            "open": self.is_open,
            "entries": [{"seq": entry.seq, "hash": entry.hash} for entry in self.entries],
            "linked_to": asdict(self.linked_to) if self.linked_to else None,
        }
        return formats.line(keys.sign("evidence", self.head, **fields))

    def chunks(self) -> Iterator[bytes]:
        shown = {entry.seq: entry for entry in self.entries}
        linked = Q(seq__range=(min(shown), self.linked_to.seq)) if self.linked_to else Q()
        return export.chunks(
            self.log.filter(linked | Q(seq__in=shown)),
            lambda entry: export.entry_line(shown[entry.seq]) if entry.seq in shown else export.link_line(entry),
        )

    def _entries_of_call(self) -> list[Entry]:
        """The entries of the call and of all its requests, including those that replaced this one."""
        requests = Request.objects.filter(call_id=self.request.call_id).only("pk")
        subjects = [f"call:{self.request.call_id}", *(request.subject for request in requests)]
        return list(self.log.filter(subject__in=subjects))

    def _rules_cited_in(self, entries: list[Entry]) -> list[Entry]:
        cited = [rule for entry in entries for rule in _citations(entry)]
        written = self.log.filter(
            subject__in={f"rule:{rule['id']}" for rule in cited}, action__in=[Action.RULE_ADDED, Action.RULE_CHANGED]
        )
        return [entry for entry in written if not entry.data or entry.data["rules"][0] in cited]

    def _passkeys_used_in(self, entries: list[Entry]) -> list[Entry]:
        """The enrolment of each, which holds its public key, and its removal."""
        signed = [entry for entry in entries if entry.action == Action.DECISION_MADE and "passkey" in entry.data]
        used = {entry.data["passkey"]["credential"] for entry in signed}
        changes = self.log.filter(
            subject__in={f"user:{entry.actor}" for entry in signed},
            action__in=[Action.PASSKEY_ADDED, Action.PASSKEY_REMOVED],
        )
        return [entry for entry in changes if not entry.data or entry.data["credential"] in used]

    def _checkpoint_nearby(self) -> Position | None:
        """The latest checkpoint within MAX_LINKS_UNASKED entries. The reader has probably just taken it."""
        first = self.entries[0].seq
        near = self.log.filter(
            action=Action.CHECKPOINT_SIGNED, seq__range=(self.request.number + 1, first + MAX_LINKS_UNASKED)
        )
        latest = near.last()
        return position_at(latest.seq - 1) if latest else None

    def _require_intact(self) -> None:
        """Refuses to sign evidence whose entries are missing or damaged."""
        if not any(entry.subject == self.request.subject for entry in self.entries):
            raise Unverified("The log has lost this request's entries. Compare the database with a backup.")
        for entry in self.entries:
            after = Entry.objects.filter(seq__gt=entry.seq).first()
            fault = fault_in(entry, position_at(entry.seq - 1) or START)
            if after and not fault:
                fault = fault_in(after, Position(entry.seq, entry.hash))
            if fault:
                raise Unverified(f"{fault} No evidence was signed. Compare the database with a backup.")


def _citations(entry: Entry) -> list[dict[str, Any]]:
    asked = [demand["rule"] for demand in entry.data.get("demands", []) if demand["rule"]]
    return [*asked, *entry.data.get("rules", [])]


def _is_ending(entry: Entry) -> bool:
    """Whether the entry ends a request's history. An approval does not, because its call has yet to run."""
    decided = entry.action == Action.DECISION_MADE and entry.data["status"] in (Status.DENIED, Status.ANSWERED)
    return decided or entry.action in ENDINGS
