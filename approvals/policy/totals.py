"""The totals that limits are held against: a row for each claim, written under the audit lock.

Each row has the running total of its group, so what a window holds is the difference of two rows, however many lie
between them.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from functools import reduce

from django.db.models import Max, QuerySet, Sum
from django.utils import timezone

from approvals.policy.limits import EXACT, Limit, Share
from approvals.policy.models import Usage

RECENT = 20_000
"""A limit's fullest groups are looked for among this many of its latest calls."""


def used(limit: Limit, total: str) -> Decimal:
    rows = _in_window(limit, total)
    if not (first := rows.values_list("amount", "running").first()):
        return Decimal()
    last = rows.values_list("running", flat=True).last() or first[1]
    before = EXACT.subtract(Decimal(first[1]), Decimal(first[0]))
    returned = rows.filter(took_no_effect=True).order_by().values_list("amount", flat=True)
    return reduce(EXACT.subtract, map(Decimal, returned), EXACT.subtract(Decimal(last), before))


def add(shares: Iterable[Share], *, call: str, arguments: str, entry: int) -> None:
    """Adds a call to its totals, with one share for each. Call it in the audited transaction of the claim."""
    for share in shares:
        now = timezone.now()
        at, running = Usage.objects.filter(total=share.total).values_list("at", "running").last() or (now, "0")
        Usage.objects.create(
            counter=share.limit.counter,
            total=share.total,
            at=max(at, now),  # another host's clock may be ahead, and the rows must stay in order
            amount=str(share.amount),
            size=float(min(share.amount, Decimal("1e100"))),
            running=str(EXACT.add(Decimal(running), share.amount)),
            call=call,
            arguments=arguments,
            entry=entry,
        )


def take_back(call: str, arguments: str) -> None:
    """Stops counting the call's attempts with these arguments, which an operator found to have taken no effect."""
    Usage.objects.filter(call=call, arguments=arguments).update(took_no_effect=True)


def put_back(call: str, arguments: str) -> None:
    """Counts the latest of those attempts again, after a late report that one took effect after all."""
    rows = Usage.objects.filter(call=call, arguments=arguments, took_no_effect=True)
    rows.filter(entry=rows.aggregate(latest=Max("entry", default=0))["latest"]).update(took_no_effect=False)


def taken_back(calls: Collection[str]) -> set[tuple[str, str]]:
    """The call and the arguments of each attempt that `put_back` could still be asked for."""
    return set(Usage.objects.filter(call__in=calls, took_no_effect=True).values_list("call", "arguments"))


def forget_arguments(calls: Collection[str], aliases: Mapping[tuple[str, str], str]) -> None:
    """Drops the argument digests of erased calls. Amounts go on counting, and a taken-back attempt gets its alias."""
    for (call, arguments), alias in aliases.items():
        Usage.objects.filter(call=call, arguments=arguments).update(arguments=alias)
    Usage.objects.filter(call__in=calls).exclude(arguments__in=aliases.values()).update(arguments="")


@dataclass(frozen=True)
class Meter:
    """How full one of a limit's totals is now."""

    limit: Limit
    used: Decimal
    room_at: datetime
    """When its oldest call leaves the window, or for a total past its maximum, when enough have to bring it below."""
    total: str
    entry: int
    """The number of an audit entry that names the group."""


def meters(limit: Limit, count: int) -> list[Meter]:
    """The fullest groups, and none that is empty."""
    rows = Usage.objects.filter(counter=limit.counter, at__gt=_start(limit), took_no_effect=False)
    recent = Usage.objects.filter(pk__in=rows.order_by("-at").values("pk")[:RECENT])
    found = []
    for total in (
        recent.values("total").annotate(rough=Sum("size")).order_by("-rough").values_list("total", flat=True)[:count]
    ):
        counting = _in_window(limit, total).filter(took_no_effect=False, size__gt=0)
        if oldest := counting.first():
            amount, must_leave, newer = used(limit, total), oldest.at, Decimal()
            if amount > limit.max:
                for at, share in counting.reverse().values_list("at", "amount")[:RECENT].iterator(chunk_size=200):
                    must_leave, newer = at, EXACT.add(newer, Decimal(share))
                    if newer >= limit.max:
                        break
            found.append(Meter(limit, amount, must_leave + timedelta(seconds=limit.window), total, oldest.entry))
    return sorted(found, key=lambda meter: meter.used, reverse=True)


def _in_window(limit: Limit, total: str) -> QuerySet[Usage]:
    return Usage.objects.filter(total=total, at__gt=_start(limit))


def _start(limit: Limit) -> datetime:
    return timezone.now() - timedelta(seconds=limit.window)
