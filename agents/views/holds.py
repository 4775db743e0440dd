"""What holds a run up, and since when. Status, the list of runs, its counts and a run's page all read it here."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from uuid import UUID

from django.db import models
from django.db.models import Case, Exists, F, OuterRef, Q, Value, When
from django.db.models.functions import Now, StrIndex

from agents.engine import store
from agents.engine.events import THREAD, Event, EventType
from agents.models import JOURNAL_FORMAT, UNFINISHED, Run, RunQuerySet, RunStatus, WaitingOn, Worker
from approvals.calls.models import Kind, Request

FRESH_FAILURE = timedelta(days=1)


class Hold(models.TextChoices):
    """How a current run stands, the most pressing first."""

    UNKNOWN = "unknown", "Outcome unknown"
    FAILED = "failed", "Failed in 24 h"
    WORKER = "worker", "No worker"
    MODEL = "model", "Waiting for a model or server"
    PAUSED = "paused", "Paused"
    PEOPLE = "people", "Waiting for people"
    RUNNING = "running", "Running"
    QUEUED = "queued", "Queued"

    @property
    def group(self) -> str:
        return "In progress" if self in (Hold.RUNNING, Hold.QUEUED) else "Needs attention"

    @property
    def tone(self) -> str:
        return {Hold.FAILED: "bad", Hold.RUNNING: "active", Hold.QUEUED: "neutral"}.get(self, "waiting")

    @property
    def icon(self) -> str:
        icons = {Hold.UNKNOWN: "alert", Hold.FAILED: "cross", Hold.RUNNING: "running", Hold.QUEUED: "circle"}
        return icons.get(self, "clock")


# A `When` for each rank would repeat the hold's SQL eight times, and PostgreSQL's JIT takes seconds to compile that.
MOST_PRESSING_FIRST = StrIndex(Value(" ".join(Hold.values)), F("hold"))


def is_current() -> Q:
    return Q(*_ways_to_be_current(), _connector=Q.OR)


def current(runs: RunQuerySet) -> RunQuerySet:
    """Those that match `is_current`. As a union, each part has an index, where the OR would read every run."""
    first, *rest = (Run.objects.filter(way).order_by().values("pk") for way in _ways_to_be_current())
    return with_hold(runs.filter(pk__in=first.union(*rest, all=True)))


def with_hold(runs: RunQuerySet) -> RunQuerySet:
    """Each gains a `hold`, which means nothing unless the run is current. The first case that fits wins."""
    is_paused = Exists(Run.objects.paused().filter(pk=OuterRef("pk")))
    is_unserved = ~Q(agent__in=Worker.objects.agents_served()) | Q(format__gt=JOURNAL_FORMAT)
    cases = {
        Hold.UNKNOWN: _has_recovery(),
        Hold.FAILED: Q(status=RunStatus.FAILED),
        Hold.PEOPLE: Q(status=RunStatus.WAITING) & ~Q(waiting_on=WaitingOn.MODEL),
        # A cancelled run only has to end, which a pause does not hold up.
        Hold.PAUSED: Q(is_paused, ~Q(status=RunStatus.RUNNING), cancelled_by=""),
        Hold.WORKER: is_unserved & ~Q(leased_until__gt=Now()),
        Hold.MODEL: Q(waiting_on=WaitingOn.MODEL),
        Hold.RUNNING: Q(status=RunStatus.RUNNING),
    }
    hold = Case(*(When(case, then=Value(hold)) for hold, case in cases.items()), default=Value(Hold.QUEUED))
    return runs.annotate(hold=hold)


def hold_of(run: Run) -> Hold:
    """Of a run that was read through `with_hold`."""
    return Hold(run.hold)  # type: ignore[attr-defined]


def held_since(runs: Sequence[Run], latest: Mapping[UUID, Event]) -> dict[UUID, datetime]:
    """When each of these unfinished runs stopped making progress. `latest` is from `store.latest`."""
    stalled = {id: event.address.step for id, event in latest.items() if event.type == EventType.MODEL_FAILED}
    started = {run.pk: run.started_at for run in runs}
    # A try that fails is no progress, so an outage counts from the first. A retry inherits failures from before it.
    outages: dict[UUID, datetime] = {}
    for id, failure in store.of_type(stalled, EventType.MODEL_FAILED):
        if failure.address.step == stalled[id] and failure.at >= started[id]:
            outages[id] = min(failure.at, outages.get(id, failure.at))
    for id, event in latest.items():
        if event.type == EventType.SERVER_FAILED:
            outages[id] = event.at - timedelta(seconds=event.data["waited"])
    # Nor is a reviewer's question.
    asked_about = [id for id, event in latest.items() if event.type in THREAD]
    latest = {**latest, **dict(sorted(store.of_type(asked_about, EventType.REQUEST_OPENED), key=lambda of: of[1].seq))}

    def since(run: Run) -> datetime:
        queued_at = run.wake_at if run.status == RunStatus.QUEUED else None
        return outages.get(run.pk) or queued_at or (latest[run.pk].at if run.pk in latest else run.started_at)

    return {run.pk: since(run) for run in runs}


def _ways_to_be_current() -> list[Q]:
    """Not finished, failed lately and not retried, or ended with a call whose outcome is unknown."""
    retried = Run.objects.filter(retry_of=OuterRef("pk"))
    failed = Q(~Exists(retried), status=RunStatus.FAILED, erased_at=None, finished_at__gt=Now() - FRESH_FAILURE)
    return [UNFINISHED, failed, _has_recovery()]


def _has_recovery() -> Q:
    return Q(pk__in=Request.objects.pending().filter(kind=Kind.RECOVERY, run_id__isnull=False).values("run_id"))
