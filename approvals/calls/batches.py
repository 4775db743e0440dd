"""Deciding many requests at once. A batch has no row: it is the id that its decisions share in the audit log.

Each decision is a transaction of its own, so one that is refused does not hold up the rest.
"""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from approvals.accounts.actor import Actor
from approvals.accounts.models import User
from approvals.audit.models import Action, Entry
from approvals.calls.access import visible_requests
from approvals.calls.decisions import MAX_REASON, decide
from approvals.calls.models import Choice, Request, Status
from approvals.core.errors import Invalid, Refusal, RequestClosed, StaleDigest, TooLarge, check_text

MAX_BATCH = 100


def decide_batch(batch: str, digests: Mapping[int, str], *, by: Actor, action: str, reason: str = "") -> None:
    """`digests` maps each request's number to the digest that the person saw. Resending a batch repeats nothing."""
    if action not in (Choice.APPROVE, Choice.DENY):
        raise Invalid.field("action", "A batch can only be approved or denied.")
    if not digests:
        raise Invalid("Select at least one request.")
    if len(digests) > MAX_BATCH:
        raise TooLarge(f"You selected {len(digests):,} requests. Select at most {MAX_BATCH}.")
    check_text("reason", reason, limit=MAX_REASON, required=action == Choice.DENY)
    for item in batch_items(batch, digests, by.current_user()):
        if not item.entry:
            with suppress(Refusal):  # which `decide` has put on record
                request = item.request
                decide(request.pk, by=by, action=action, digest=digests[request.number], reason=reason, batch=batch)


@dataclass(frozen=True)
class BatchItem:
    """What became of one request of a batch."""

    request: Request
    entry: Entry | None
    """The decision, or its refusal."""

    @property
    def is_left_out(self) -> bool:
        return not self.entry or self.entry.action != Action.DECISION_MADE

    @property
    def words(self) -> str:
        """The result, worded to follow a count, as in "38 approved"."""
        if not self.entry:
            return "not decided"
        if not self.is_left_out:
            status = str(self.entry.data["status"])
            return "counted, needs another approver" if status == Status.PENDING else status
        if self.entry.data["code"] == StaleDigest.code:
            return "changed"
        if self.entry.data["code"] != RequestClosed.code:
            return "refused"
        decisions = list(self.request.decisions.all())
        if not decisions or self.request.status not in (Status.APPROVED, Status.DENIED):
            return "closed meanwhile"
        return "already decided by you" if decisions[-1].by.username == self.entry.actor else "decided by someone else"


def batch_items(batch: str, numbers: Collection[int], user: User) -> list[BatchItem]:
    """The result for each request of the batch that `user` may still see."""
    requests = visible_requests(user).filter(number__in=numbers).prefetch_related("decisions__by")
    listed = list(requests.only("number", "run_id", "status", "summary", "tool", "erased_at"))
    entries = _entries(batch, listed, user)
    return [BatchItem(request, entries.get(request.subject)) for request in listed]


def _entries(batch: str, requests: Iterable[Request], user: User) -> dict[str, Entry]:
    theirs = Entry.objects.filter(
        subject__in=[request.subject for request in requests],
        action__in=[Action.DECISION_MADE, Action.DECISION_REFUSED],
        actor=user.username,
    )
    # The first one counts. The two halves of a double click can run side by side, and the slower is then refused.
    return {entry.subject: entry for entry in theirs.order_by("-seq") if entry.data.get("batch") == batch}
