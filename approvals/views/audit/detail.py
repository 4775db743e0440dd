"""What the page of one audit entry shows. It reads only the chain, so it is as trustworthy as the chain."""

import json
from contextlib import suppress
from functools import cached_property
from typing import Any

from approvals.audit.formats import repeated_in
from approvals.audit.hashes import START, Fault, Position
from approvals.audit.models import Action, Entry
from approvals.audit.verify.database import fault_in
from approvals.core.display.values import label, with_amounts, with_not_given

MAX_RELATED = 100
LONG_LIVED_SUBJECTS = ("user", "sign_in", "sso")
"""Subjects whose entries never end, so their page lists no related ones."""
JSON_TEXTS = ("arguments", "context")
SHOWN_ELSEWHERE = {
    "run",
    "call",
    "tool",
    "eligible",
    "choice",
    "old_arguments",
    "old_given",
    "fault",
    "is_last",
    "of",
    "entries",
}
DIGESTS = {
    "seen": "Request as seen",
    "digest": "Request",
    "fingerprint": "Tool",
    "journal": "Journal",
    "roster": "Roster",
    "calls": "Calls that were kept",
}
SHOWN_AS_SEEN = {
    "summary",
    "arguments",
    "preview",
    "details",
    "images",
    "limits_met",
    "origins",
    "origins_cut_short",
    "looked_at",
    "demands",
    "expires_at",
    "revision",
}
BACKGROUND = {"kind", "agent", "path", "task", "plan_step", "statement", "program", "rationale", "context", "cause"}


class EntryDetail:
    def __init__(self, entry: Entry) -> None:
        self.entry = entry
        self.kind, _, self.key = entry.subject.partition(":")

    @cached_property
    def related(self) -> list[Entry]:
        return (
            []
            if self.kind in LONG_LIVED_SUBJECTS
            else list(Entry.objects.filter(subject=self.entry.subject)[:MAX_RELATED])
        )

    @property
    def has_more_related(self) -> bool:
        return len(self.related) == MAX_RELATED

    @cached_property
    def seen(self) -> Entry | None:
        """The entry that holds the request as it was shown: for a decision, the revision whose digest it quoted."""
        revisions = [entry for entry in self._request_history if "revision" in entry.data]
        if digest := self.entry.data.get("seen"):
            revisions = [entry for entry in revisions if entry.data.get("digest") == digest]
        return revisions[-1] if revisions else None

    @property
    def shown(self) -> dict[str, Any]:
        """The request as the reviewer saw it: the revision's fields over those of the opening entry."""
        if not self.seen:
            return {}
        # Each stage has a deadline of its own.
        stages = [
            each for each in self._request_history if each.action == Action.STAGE_OPENED and each.seq > self.seen.seq
        ]
        deadline = {"expires_at": stages[-1].data.get("expires_at")} if stages else {}
        defaults = {"given": "", "images": [], "limits_met": [], "origins": {}, "origins_cut_short": ""}
        return _readable(self._request_history[0].data | defaults | self.seen.data | deadline)

    @cached_property
    def eligibility(self) -> Entry | None:
        """The last entry to list who could decide. An edit's own list is for the revision that it made."""
        if self.kind == "roster":
            return self.entry
        lists = [entry for entry in self._request_history if "eligible" in entry.data or entry.roster]
        if self.is_edit:
            lists = [entry for entry in lists if entry != self.entry]
        return lists[-1] if lists else None

    @property
    def erased(self) -> list[Entry]:
        """The entries that this one names, if it is an erasure."""
        named = repeated_in(self.entry.data) if self.entry.action == Action.CONTENT_ERASED else {}
        return list(Entry.objects.filter(seq__in=named).prefetch_related("erased_by"))

    @property
    def is_decision(self) -> bool:
        return self.entry.action == Action.DECISION_MADE

    @property
    def is_edit(self) -> bool:
        return "old_arguments" in self.entry.data

    @property
    def others(self) -> list[str]:
        listing = self.eligibility
        if listing and listing.roster:
            listing = Entry.objects.filter(subject=listing.roster).first()
        eligible = listing.data.get("eligible", []) if listing else []
        return [name for name in eligible if not (self.is_decision and name == self.entry.actor)]

    @property
    def edited(self) -> dict[str, Any]:
        """The request as this entry left it, if it is an edit."""
        return _readable(self.entry.data) if self.is_edit else {}

    @property
    def details(self) -> dict[str, Any]:
        """What the entry holds that the rest of its page does not show."""
        shown = self.shown
        repeated = {key for key in SHOWN_AS_SEEN | BACKGROUND if key in shown} if self.seen == self.entry else set()
        repeated |= SHOWN_AS_SEEN & self.edited.keys()
        details = _readable(self.entry.data)
        if self.seen and self.seen.data.get("arguments") == self.entry.data.get("arguments"):
            repeated.add("arguments")
        repeated |= {key for key in SHOWN_AS_SEEN if key in shown and shown[key] == details.get(key)}
        left_out = {*repeated, *SHOWN_ELSEWHERE, *DIGESTS, "passkey"}  # a signature is for `audit verify` to read
        return {label(key): value for key, value in details.items() if key not in left_out}

    @property
    def digests(self) -> dict[str, str]:
        return {name: self.entry.data[key] for key, name in DIGESTS.items() if self.entry.data.get(key)}

    @cached_property
    def fault(self) -> Fault | None:
        before = Entry.objects.filter(seq__lt=self.entry.seq).last()
        return fault_in(self.entry, Position(before.seq, before.hash) if before else START)

    @cached_property
    def _request_history(self) -> list[Entry]:
        if self.kind != "request":
            return []
        entries = Entry.objects.filter(subject=self.entry.subject, seq__lte=self.entry.seq)
        return list(entries.exclude(action=Action.DECISION_REFUSED))


def _readable(details: dict[str, Any]) -> dict[str, Any]:
    """The details with their JSON texts parsed, and their empty values dropped."""
    details = dict(details)
    for key in JSON_TEXTS:
        with suppress(KeyError, TypeError, ValueError):
            details[key] = with_amounts(json.loads(details[key]), details.get("summary", ""))
    if given := details.pop("given", ""):
        details["arguments"] = with_not_given(details["arguments"], json.loads(given))
    return {key: value for key, value in details.items() if value not in (None, "", [], {})}
