"""Checks the passkey signatures in a log or in evidence, as its entries go by. Needs no Django."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from approvals.audit.formats import Record
from approvals.audit.hashes import Fault, Unverified
from approvals.audit.verify.reports import Report
from approvals.core import assertions, canonical
from approvals.core.assertions import Assertion


@dataclass
class Approval:
    """An approval whose signature is valid."""

    entry: Record
    enrolment: int
    revision: dict[str, Any]
    """The details that its digest stands for."""
    stands: bool = True
    was_claimed: bool = False


class Signatures:
    """Checks signatures. Pass it the verified entries in order: a key counts only from its addition to its removal."""

    ACTIONS = ("passkey.added", "passkey.removed", "decision.made")
    """Entries with any other action are ignored."""

    def __init__(self) -> None:
        self.count = 0
        self._enrolments: dict[tuple[str, str], Record] = {}
        self._removed: set[str] = set()
        self._nonces: set[str] = set()

    def read(self, entry: Record) -> None:
        try:
            self._read(entry)
        except (LookupError, TypeError, AttributeError):
            raise _fault(entry, "lacks what is needed to check a passkey's signature") from None

    def add_to(self, report: Report) -> Report:
        if self.count:
            report.established.append(
                f"Each passkey signature ({self.count:,}) was made with a key that its approver had added, "
                "and that had not been removed."
            )
        return report

    def _read(self, entry: Record) -> None:
        if entry.action == "passkey.added" and entry.subject == f"user:{entry.actor.name}":
            self._enrolments[entry.actor.name, entry.details["credential"]] = entry
        elif entry.action == "passkey.removed":
            self._removed.add(entry.details["credential"])
        elif entry.action == "decision.made" and "passkey" in entry.details:
            self._check(entry)

    def _check(self, entry: Record) -> Record:
        """Verifies a decision's signature, and returns the entry that added its passkey."""
        person, details = entry.actor.name, entry.details
        try:
            assertion = Assertion.model_validate(details["passkey"])
            if not (enrolment := self._enrolments.get((person, assertion.credential))):
                raise _fault(entry, "is signed with a passkey that its approver had not added before it")
            if assertion.credential in self._removed:
                raise _fault(entry, "is signed with a passkey that had been removed")
            if assertion.nonce in self._nonces:
                raise _fault(entry, "repeats the signature of an earlier entry")
            key = enrolment.details
            if details["choice"] not in ("approve", "edit") or urlsplit(assertion.origin).hostname != key["rp_id"]:
                raise ValueError
            signed = details["choice"], person, _request_id(entry), details["seen"], _approved_digest(entry)
            assertion.verify(assertions.of_decision(*signed), key["public_key"], key["rp_id"])
        except ValueError:
            raise _fault(entry, "has a passkey signature that is not for this decision") from None
        self._nonces.add(assertion.nonce)
        self.count += 1
        return enrolment


class SignedRequests(Signatures):
    """Also ties each signature to the arguments that were shown and claimed. It keeps them, so it is for evidence."""

    def __init__(self) -> None:
        super().__init__()
        self._revisions: dict[str, list[Record]] = {}
        self._approvals: list[Approval] = []

    def add_to(self, report: Report) -> Report:
        for approval in self._approvals:
            entry = approval.entry
            signed = (
                f"The passkey that {entry.actor.name!a} added in entry {approval.enrolment:,} signed the approval in "
                f"entry {entry.seq:,}"
            )
            report.established.append(
                f"{signed}: revision {approval.revision['revision']!a} of request {_request_id(entry)!a}, with exactly "
                f"its tool, arguments and preview.{' That is what was claimed.' if approval.was_claimed else ''}"
            )
            if not approval.was_claimed:
                report.not_established.append(f"That the call ran on the approval in entry {entry.seq:,}.")
        if self._approvals:
            report.not_established.append(
                "What an approver read, since a device does not show what it signs; nor who held the device, "
                "beyond its having been added to their account. An approval that is not named above has no signature."
            )
        return report

    def _read(self, entry: Record) -> None:
        details = entry.details
        if entry.action == "request.opened":
            self._revisions.setdefault(entry.subject, []).append(entry)
        elif entry.action == "decision.made" and details.get("choice") == "edit" and entry.subject in self._revisions:
            self._revisions[entry.subject].append(entry)
        elif entry.action == "approval.uncounted":
            for approval in self._counting_approvals(entry):
                approval.stands = approval.entry.actor.name != details["user"]
        elif entry.action == "call.claimed":
            for approval in self._counting_approvals(entry):
                if _approved_digest(approval.entry) == details["digest"]:
                    if any(details[field] != approval.revision[field] for field in ("tool", "arguments")):
                        raise _fault(entry, f"claims another call than was signed in entry {approval.entry.seq:,}")
                    approval.was_claimed = approval.entry.actor.name in details["approvers"]
        super()._read(entry)

    def _check(self, entry: Record) -> Record:
        enrolment = super()._check(entry)
        # Erasure is no excuse: it takes a request and its signatures together.
        if not (revisions := self._revisions.get(entry.subject)):
            raise _fault(entry, "is signed for a request that the file does not show")
        revision = revisions[-1].details
        is_as_signed = _digest(_request_id(entry), revision) == revision["digest"] == _approved_digest(entry)
        if not is_as_signed or any(entry.details[field] != revision[field] for field in ("tool", "arguments")):
            raise _fault(entry, f"is signed for another request than entry {revisions[-1].seq:,} shows")
        self._approvals.append(Approval(entry, enrolment.seq, revision))
        return enrolment

    def _counting_approvals(self, entry: Record) -> list[Approval]:
        return [each for each in self._approvals if each.stands and each.entry.subject == entry.subject]


def _request_id(entry: Record) -> str:
    return entry.subject.removeprefix("request:")


def _approved_digest(decision: Record) -> str:
    """The digest of the revision that the decision approves."""
    return str(decision.details["digest" if decision.details["choice"] == "edit" else "seen"])


def _digest(request_id: str, shown: dict[str, Any]) -> str:
    bound = [request_id, *(shown[field] for field in ("revision", "tool", "fingerprint", "arguments", "preview"))]
    return canonical.digest([*bound, shown["given"]] if "given" in shown else bound)


def _fault(entry: Record, problem: str) -> Unverified:
    return Unverified(str(Fault(entry.seq, problem)))
