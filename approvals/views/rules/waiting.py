"""Says what a change of a rule does to the requests that wait, or that are approved and have not run."""

from collections import Counter
from decimal import Decimal
from fnmatch import fnmatchcase

from approvals.calls.models import Kind, Request, Status
from approvals.policy import totals
from approvals.policy.labels import counted, sentence
from approvals.policy.limits import Limit
from approvals.policy.models import Effect, Rule
from approvals.policy.verdicts import evaluate, matches

CONSEQUENCES: dict[str, str] = {
    Effect.BLOCK: "ended at once by the block. Removing the block does not undo that.",
    Effect.REVIEW: (
        "checked against this rule just before the call runs. "
        "If it asks for more, people are asked again. If it asks for less, the request stays as it is."
    ),
    Effect.ALLOW: "not released. The approvals that were asked for are still needed.",
    "within a block": "within the limits for now. One that would pass a limit when it is about to run is blocked then.",
    "within a review": (
        "within the limits for now. One that would pass a limit when it is about to run must meet this rule then."
    ),
    "limited allow": "held against the limits just before the call runs. Past one, a person may be asked.",
}
CONSEQUENCES_IF_APPROVED = CONSEQUENCES | {Effect.ALLOW: "still approved."}


def what_becomes_of_waiting(old: Rule | None, new: Rule | None) -> list[str]:
    """A sentence for each consequence, worded to hold both before the change is saved and after.

    `new` must have the counters that it would be saved with.
    """
    if old and new and sentence(old) == sentence(new):
        return []
    waiting = Request.objects.unclaimed().exclude(kind=Kind.RECOVERY)
    # The editor asks at each pause in typing, so requests for other tools are not loaded.
    names = waiting.order_by().values_list("tool", flat=True).distinct()
    tools = [name for name in names if any(rule and fnmatchcase(name, rule.tool) for rule in (old, new))]
    counts: Counter[tuple[str, str]] = Counter()
    known: dict[tuple[int, str], Decimal] = {}

    def used(limit: Limit, total: str) -> Decimal:
        if (limit.window, total) not in known:
            known[limit.window, total] = totals.used(limit, total)
        return known[limit.window, total]

    for request in waiting.filter(tool__in=tools).iterator():
        facts = request.facts
        if new and matches(new, facts) and (new.effect == Effect.BLOCK or request.kind == Kind.APPROVAL):
            consequence = new.effect
            if new.counters and new.effect != Effect.ALLOW:
                if not evaluate(facts, needs_approval=True, rules=[new], used=used).rules:
                    consequence = f"within a {new.effect}"
            elif new.counters and request.status == Status.APPROVED and request.is_settled_by_rule:
                consequence = "limited allow"
            counts[request.status, consequence] += 1
        elif old and matches(old, facts) and request.kind == Kind.APPROVAL:
            counts[request.status, Effect.ALLOW] += 1
    sentences = []
    for consequence in CONSEQUENCES:
        if count := counts[Status.PENDING, consequence]:
            sentences.append(
                f"{counted(count, 'waiting request')} {'is' if count == 1 else 'are'} {CONSEQUENCES[consequence]}"
            )
        if count := counts[Status.APPROVED, consequence]:
            verbs = "has not run is" if count == 1 else "have not run are"
            sentences.append(
                f"{counted(count, 'approved request')} that {verbs} {CONSEQUENCES_IF_APPROVED[consequence]}"
            )
    return sentences
