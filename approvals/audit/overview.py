"""The figures of the overview. The database does the counting, in a fixed number of queries."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property

from django.db.models import Count, F, Q, QuerySet
from django.db.models.functions import TruncDate
from django.utils import timezone

from approvals.models import Choice, Decision, Kind, Request, Status

PERIODS = (7, 30, 90)
WAIT = F("closed_at") - F("opened_at")
BANDS = {
    "Under 1 min": timedelta(minutes=1),
    "1 to 10 min": timedelta(minutes=10),
    "10 to 60 min": timedelta(hours=1),
    "1 to 4 h": timedelta(hours=4),
    "4 to 24 h": timedelta(days=1),
    "Over 24 h": None,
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
        """Never 0% or 100% unless it is exactly so."""
        rounded = round(self.percent)
        if rounded == 0 < self.part:
            return "<1%"
        return ">99%" if rounded == 100 and self.part < self.whole else f"{rounded}%"


class Overview:
    """The last `length` days in UTC, today included."""

    def __init__(self, length: int) -> None:
        self.length = length
        self.first_day = timezone.now().date() - timedelta(days=length - 1)
        self._start = datetime.combine(self.first_day, time.min, UTC)

    @cached_property
    def days(self) -> list[Day]:
        rows = Decision.objects.filter(at__gte=self._start).values(day=TruncDate("at", tzinfo=UTC)).order_by()
        counted = rows.annotate(decisions=Count("pk"), denials=Count("pk", filter=Q(action=Choice.DENY)))
        found = {row["day"]: Day(**row) for row in counted}
        dates = (self.first_day + timedelta(days=offset) for offset in range(self.length))
        return [found.get(day, Day(day)) for day in dates]

    @property
    def decisions(self) -> int:
        return sum(day.decisions for day in self.days)

    @cached_property
    def waits(self) -> list[Share]:
        """From a request's opening to the decision that closed it."""
        counts = {
            f"n{index}": Count("pk", filter=Q(wait__lt=limit) if limit else None)
            for index, limit in enumerate(BANDS.values())
        }
        up_to = list(self._decided.aggregate(**counts).values())
        return [Share(label, n - fewer, up_to[-1]) for label, n, fewer in zip(BANDS, up_to, [0, *up_to], strict=False)]

    @cached_property
    def median_wait(self) -> timedelta | None:
        count = self.waits[0].whole
        waits = self._decided.order_by(WAIT).values_list(WAIT, flat=True)
        middle = list(waits[max(count - 1, 0) // 2 : count // 2 + 1])
        return sum(middle, timedelta()) / len(middle) if middle else None

    @cached_property
    def denials_by_tool(self) -> list[Share]:
        rows = self._decided.filter(kind=Kind.APPROVAL).values("tool")
        counted = rows.annotate(whole=Count("pk"), part=Count("pk", filter=Q(status=Status.DENIED)))
        return [Share(row["tool"], row["part"], row["whole"]) for row in counted.order_by("-whole", "tool")]

    @property
    def denials(self) -> Share:
        tools = self.denials_by_tool
        return Share("All tools", sum(tool.part for tool in tools), sum(tool.whole for tool in tools))

    @cached_property
    def expired(self) -> int:
        return Request.objects.filter(status=Status.EXPIRED, closed_at__gte=self._start).count()

    @property
    def _decided(self) -> QuerySet[Request]:
        decided = Request.objects.filter(status__in=[Status.APPROVED, Status.DENIED, Status.ANSWERED])
        return decided.filter(closed_at__gte=self._start).annotate(wait=WAIT)
