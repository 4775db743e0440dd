"""How full a rule's limits are now, as its pages show them."""

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from approvals.audit.models import Entry
from approvals.core.display.values import grouped
from approvals.policy import labels, totals
from approvals.policy.limits import Limit
from approvals.policy.models import Rule


@dataclass(frozen=True)
class Bar:
    """One group's total."""

    limit: Limit
    used: Decimal = Decimal()
    room_at: datetime | None = None
    group: str = ""

    @property
    def is_full(self) -> bool:
        return self.used >= self.limit.max

    @property
    def percent(self) -> int:
        return 100 if self.is_full else int(100 * self.used / self.limit.max)

    @property
    def reading(self) -> str:
        most = grouped(self.limit.max) if self.limit.sum else labels.counted(int(self.limit.max), "call")
        return f"{grouped(self.used)} of {most}"


@dataclass(frozen=True)
class Gauge:
    """One limit, with its fullest groups."""

    title: str
    bars: list[Bar]
    has_more: bool


def gauges(rule: Rule, groups: int) -> list[Gauge]:
    found = []
    for limit in rule.read_limits():
        meters = totals.meters(limit, groups + 1)
        entries = Entry.objects.filter(pk__in=[meter.entry for meter in meters[:groups]] if limit.by else [])
        named = {added["total"]: added["group"] for entry in entries for added in entry.data.get("added", ())}
        erased = {entry.seq for entry in entries if entry.erased_by_id}
        bars = []
        for meter in meters[:groups]:
            group = "an erased group" if meter.entry in erased else labels.group(named.get(meter.total) or {})
            bars.append(Bar(limit, meter.used, meter.room_at, group))
        found.append(Gauge(labels.bound(limit), bars or [Bar(limit)], len(meters) > groups))
    return found
