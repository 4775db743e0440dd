"""The status of runs and steps: in words for a page."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from uuid import UUID

from django.db import models
from django.db.models import Count, F, Q
from django.utils import timezone

from agents.engine import store
from agents.engine.events import Event, EventType
from agents.models import JOURNAL_FORMAT, Run, RunStatus, Worker
from agents.views.holds import Hold, held_since, hold_of
from approvals.accounts.models import User
from approvals.calls.access import visible_requests
from approvals.calls.models import Kind, Request
from approvals.calls.pauses import Pause
from approvals.calls.stages import Progress


class State(models.TextChoices):
    """How a step stands."""

    PLANNED = "planned"
    QUEUED = "queued"
    RUNNING = "running"
    WAITING = "waiting"
    DONE = "done"
    FAILED = "failed"
    DENIED = "denied"
    SENT_BACK = "sent_back", "Sent back"
    BLOCKED = "blocked"
    INVALID = "invalid"
    EXPIRED = "expired"
    CANCELLED = "cancelled"
    UNKNOWN = "unknown", "Outcome unknown"
    UNREAD = "unread", "Not read"


ENDINGS: dict[str, State] = {
    RunStatus.COMPLETED: State.DONE,
    RunStatus.FAILED: State.FAILED,
    RunStatus.CANCELLED: State.CANCELLED,
}


@dataclass(frozen=True)
class RunSummary:
    """A run's status and what holds it up, in words."""

    state: State
    label: str
    reason: str = ""
    request: Request | None = None
    """The one that it waits for, if the viewer may open it."""
    needs_operator: bool = False
    """To resume it, or to start a worker."""
    approvals: int = 0
    """That `request` has so far."""
    progress: Progress | None = None
    """Of the request that it waits for, if that has stages."""
    expires_at: datetime | None = None
    other_requests: int = 0
    """How many more of its requests are open."""
    tries_again_at: datetime | None = None
    pause: Pause | None = None
    """It may hold a run that waits for something else as well."""
    latest: Event | None = None
    """The last event of a run that has not ended."""
    since: datetime | None = None
    """From when it has been held up, if it is."""

    @property
    def held_for(self) -> timedelta | None:
        return max(timezone.now() - self.since, timedelta()) if self.since else None


def summaries(runs: Sequence[Run], viewer: User) -> list[RunSummary]:
    """Of runs that were read through `with_hold`. Any number takes at most seven queries."""
    unfinished = [run for run in runs if not run.has_ended]
    awaited, latest = _awaited([run.pk for run in runs], viewer), store.latest([run.pk for run in unfinished])
    served, pauses = Worker.objects.agents_served(), list(Pause.objects.select_related("account"))
    since = held_since(unfinished, latest)

    def standing(run: Run) -> RunSummary:
        pause, event = _pause_on(run, pauses), latest.get(run.pk)
        match hold := hold_of(run):
            case Hold.UNKNOWN | Hold.PEOPLE:
                # The request may have closed since the run was read.
                found = awaited.get(run.pk) or RunSummary(State.WAITING, hold.label)
            case Hold.PAUSED:
                found = _paused(pause)
            case Hold.WORKER:
                found = _without_worker(run, served)
            case Hold.MODEL:
                found = _without_model(run, event)
            case _:
                found = _under_way(run, awaited.get(run.pk))
        held = None if hold is Hold.RUNNING else found.since or since[run.pk]
        return replace(found, pause=pause, latest=event, since=held)

    return [_ended(run, awaited.get(run.pk)) if run.has_ended else standing(run) for run in runs]


def _awaited(ids: list[UUID], viewer: User) -> dict[UUID | None, RunSummary]:
    standing_approvals = Count("decisions", filter=Q(decisions__counts=True, decisions__revision=F("revision")))
    pending = Request.objects.pending().filter(run_id__in=ids)
    newest_first = pending.only("run_id", "kind", "summary", "tool", "open_stage", "opened_at", "expires_at")
    newest_first = newest_first.order_by("-number").prefetch_related("requirements")
    visible = visible_requests(viewer).pending().filter(run_id__in=ids).annotate(approvals=standing_approvals)
    approvals = dict(visible.values_list("pk", "approvals"))
    # The last one wins: of each run, a recovery, then one that the viewer may open, then the oldest.
    awaited = {
        each.run_id: _awaiting(each, approvals.get(each.pk, 0), linked=each.pk in approvals)
        for each in sorted(newest_first, key=lambda each: (each.kind == Kind.RECOVERY, each.pk in approvals))
    }
    counts = Counter(each.run_id for each in newest_first)
    return {id: replace(summary, other_requests=counts[id] - 1) for id, summary in awaited.items()}


def error_of(run: Run) -> str:
    """Without the list of calls at its end, which is out of date once an operator settles one of them."""
    return run.error.partition("\nWork so far:")[0]


def _ended(run: Run, recovery: RunSummary | None) -> RunSummary:
    reason = f"Cancelled by {run.cancelled_by}." if run.cancelled_by else error_of(run)
    if recovery:
        label = f"{run.get_status_display()}, outcome unknown"
        return RunSummary(State.UNKNOWN, label, f"{reason} {recovery.reason}", recovery.request)
    return RunSummary(ENDINGS[run.status], run.get_status_display(), reason)


def _awaiting(request: Request, approvals: int, *, linked: bool) -> RunSummary:
    link = request if linked else None
    if request.kind == Kind.RECOVERY:
        reason = (
            f"The call of {request.tool} was interrupted, and it may have taken effect. "
            "It is not repeated unasked. An operator must say what happened."
        )
        return RunSummary(State.UNKNOWN, "Outcome unknown", reason, link, since=request.opened_at)
    progress = Progress.of(request)
    asked = progress.open if progress else request.current_requirements
    teams = " and ".join(sorted({each.team for each in asked if each.team}))
    anyone = "an answer" if request.kind == Kind.QUESTION else "approval"
    label = f"Waiting for {teams or anyone}"
    waiting = RunSummary(State.WAITING, label, request.summary, link, since=request.opened_at)
    return replace(waiting, approvals=approvals, progress=progress, expires_at=request.expires_at)


def _pause_on(run: Run, pauses: Sequence[Pause]) -> Pause | None:
    holding = (each for each in pauses if each.agent == run.agent or (each.account and each.account_id == run.owner_id))
    return next(holding, None)


def _paused(pause: Pause | None) -> RunSummary:
    if not pause:  # it was resumed since the run was read
        return RunSummary(State.WAITING, "Paused")
    why = f": {pause.reason}" if pause.reason else "."
    reason = f"It goes on once {pause} is resumed. {pause.by} paused it{why}"
    return RunSummary(State.WAITING, "Paused", reason, needs_operator=True)


def _without_worker(run: Run, served: set[str]) -> RunSummary:
    if run.format > JOURNAL_FORMAT:
        reason = "A later release of Sayso began it. It goes on with a worker of that release."
    elif served:
        reason = f"No worker has the agent {run.agent}. The run continues when one starts with it in SAYSO_AGENTS."
    else:
        reason = "No worker is alive. The run continues when one returns."
    return RunSummary(State.WAITING, "No worker", reason, needs_operator=True)


def _without_model(run: Run, latest: Event | None) -> RunSummary:
    reason = latest.data["error"] if latest and latest.type == EventType.MODEL_FAILED else "The model did not answer."
    next_try = run.wake_at if run.wake_at and run.wake_at > timezone.now() else None
    if latest and latest.type == EventType.SERVER_FAILED:
        return RunSummary(State.WAITING, "Waiting for an MCP server", latest.data["error"], tries_again_at=next_try)
    return RunSummary(State.WAITING, "Waiting for the model", reason, tries_again_at=next_try)


def _under_way(run: Run, awaited: RunSummary | None) -> RunSummary:
    if run.cancelled_by:
        reason = f"Cancelled by {run.cancelled_by}. A call is in flight, and the run ends once it is recorded."
        return RunSummary(State.RUNNING, "Cancelling", reason)
    if run.status == RunStatus.RUNNING and awaited:  # one member waits, say, while another works
        reason = f"{awaited.label} meanwhile: {awaited.reason}"
        return replace(awaited, state=State.RUNNING, label="Running", reason=reason)
    if run.status == RunStatus.RUNNING:
        return RunSummary(State.RUNNING, "Running")
    return RunSummary(State.QUEUED, "Queued", "It starts as soon as a worker is free.")
