"""The audit overview's statistics and chart, from a fixed number of queries that read only the chosen period."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property
from statistics import median

from django.db.models import Count, OuterRef, Q, Subquery
from django.db.models.functions import TruncDate
from django.utils import timezone

from approvals.audit.models import Action, Entry
from approvals.calls.models import DENIALS, Decision, Kind, Request, Status

PERIODS = (7, 30, 90)
BAR_WIDTH = 0.7
"""As a share of the room that each day has in the chart."""
DECIDED = (Status.APPROVED, Status.DENIED, Status.ANSWERED)
BANDS = {
    "Under 1 min": timedelta(minutes=1),
    "1 to 10 min": timedelta(minutes=10),
    "10 to 60 min": timedelta(hours=1),
    "1 to 4 h": timedelta(hours=4),
    "4 to 24 h": timedelta(days=1),
    "Over 24 h": timedelta.max,
}


@dataclass(frozen=True)
class Day:
    day: date
    decisions: int = 0
    denials: int = 0


@dataclass(frozen=True)
class Share:
    label: str
    part: int
    whole: int

    @property
    def percent(self) -> float:
        return 100 * self.part / self.whole if self.whole else 0

    @property
    def rate(self) -> str:
        """The rounded percentage, which reads 0% or 100% only if it is exactly so."""
        rounded = round(self.percent)
        if rounded == 0 < self.part:
            return "<1%"
        return ">99%" if rounded == 100 and self.part < self.whole else f"{rounded}%"


@dataclass(frozen=True)
class Closed:
    """A request that no longer waits."""

    kind: str
    tool: str
    status: str
    opened_at: datetime
    decided_at: datetime | None
    """When people approved, denied or answered it, if they did."""


class Overview:
    """The last `length` days in UTC, today included."""

    def __init__(self, length: int) -> None:
        self.length = length
        self.first_day = timezone.now().date() - timedelta(days=length - 1)
        self._start = datetime.combine(self.first_day, time.min, UTC)

    @cached_property
    def days(self) -> list[Day]:
        rows = Decision.objects.filter(at__gte=self._start).values(day=TruncDate("at", tzinfo=UTC)).order_by()
        counted = rows.annotate(decisions=Count("pk"), denials=Count("pk", filter=Q(action__in=DENIALS)))
        found = {row["day"]: Day(**row) for row in counted}
        dates = (self.first_day + timedelta(days=offset) for offset in range(self.length))
        return [found.get(day, Day(day)) for day in dates]

    @property
    def decisions(self) -> int:
        return sum(day.decisions for day in self.days)

    @cached_property
    def waits(self) -> list[Share]:
        """How long requests waited, in bands, from their opening to the decision that closed them."""
        up_to = [bisect_left(self._waits, limit) for limit in BANDS.values()]
        return [Share(label, n - fewer, up_to[-1]) for label, n, fewer in zip(BANDS, up_to, [0, *up_to], strict=False)]

    @property
    def median_wait(self) -> timedelta | None:
        return timedelta(seconds=median(wait.total_seconds() for wait in self._waits)) if self._waits else None

    @cached_property
    def denials_by_tool(self) -> list[Share]:
        calls = [each for each in self._decided if each.kind == Kind.APPROVAL]
        wholes = Counter(each.tool for each in calls)
        parts = Counter(each.tool for each in calls if each.status == Status.DENIED)
        return [Share(tool, parts[tool], wholes[tool]) for tool in sorted(wholes, key=lambda t: (-wholes[t], t))]

    @property
    def denials(self) -> Share:
        tools = self.denials_by_tool
        return Share("All tools", sum(tool.part for tool in tools), sum(tool.whole for tool in tools))

    @cached_property
    def expired(self) -> int:
        return sum(each.status == Status.EXPIRED and not each.decided_at for each in self._closed)

    @cached_property
    def _waits(self) -> list[timedelta]:
        return sorted(each.decided_at - each.opened_at for each in self._decided if each.decided_at)

    @cached_property
    def _decided(self) -> list[Closed]:
        return [each for each in self._closed if each.decided_at and each.decided_at >= self._start]

    @cached_property
    def _closed(self) -> list[Closed]:
        """The requests that were put to people. An outside agent also gets one for each call that a rule settles."""
        # No filter by status: SQLite would take that index, and read every request there ever was.
        requests = Request.objects.filter(closed_at__gte=self._start).exclude(requirements__approvals=0).order_by()
        last_decision = Decision.objects.filter(request=OuterRef("pk")).order_by("-id").values("at")[:1]
        rows = requests.values_list("pk", "kind", "tool", "status", "opened_at", Subquery(last_decision))
        closed = {f"request:{pk}": Closed(*fields) for pk, *fields in rows}
        # An approval that is not used can still lapse, or be cancelled or superseded, which overwrites its status.
        # Only the log then tells it from one that never had enough approvals.
        unclear = {subject for subject, each in closed.items() if each.decided_at and each.status not in DECIDED}
        entries = Entry.objects.filter(subject__in=unclear).order_by()
        approved = {
            entry.subject
            for entry in entries.only("subject", "action", "details")
            if entry.action == Action.DECISION_MADE and entry.data.get("status") == Status.APPROVED
        }
        closed |= {subject: replace(closed[subject], decided_at=None) for subject in unclear - approved}
        return list(closed.values())


@dataclass(frozen=True)
class Column:
    """One day in the chart. Lengths are percentages, so that the drawing scales and its text does not."""

    day: Day
    x: float
    width: float
    height: float
    denied_height: float


@dataclass(frozen=True)
class DailyChart:
    top: int
    columns: list[Column]
    busiest: Day

    @property
    def ticks(self) -> list[int]:
        return [self.top, self.top // 2, 0]

    @property
    def labelled(self) -> list[Day]:
        return [self.columns[index].day for index in (0, len(self.columns) // 2, -1)]


def daily_chart(days: Sequence[Day]) -> DailyChart:
    busiest = max(days, key=lambda day: day.decisions)
    top, slot = _round_top(busiest.decisions), 100 / len(days)
    columns = [
        Column(
            day,
            slot * (index + (1 - BAR_WIDTH) / 2),
            slot * BAR_WIDTH,
            100 * day.decisions / top,
            100 * day.denials / top,
        )
        for index, day in enumerate(days)
    ]
    return DailyChart(top, columns, busiest)


def _round_top(highest: int) -> int:
    """A round number that is even, so that the middle line is at a whole one."""
    step = 2 * 10 ** max(len(str(highest)) - 2, 0) * (5 if highest > 20 else 1)
    return max(math.ceil(highest / step), 1) * int(step)
