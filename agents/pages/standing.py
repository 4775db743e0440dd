"""Where runs stand and what holds them up, in words. Any number of runs takes four queries."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.utils import timezone

from agents.models import Run, RunStatus, WaitingOn, Worker
from agents.pages.states import State
from approvals.access import visible_requests
from approvals.accounts.models import User
from approvals.models import Kind, Pause, Request

ENDINGS: dict[str, State] = {
    RunStatus.COMPLETED: State.DONE,
    RunStatus.FAILED: State.FAILED,
    RunStatus.CANCELLED: State.CANCELLED,
}


@dataclass(frozen=True)
class Standing:
    state: State
    label: str
    reason: str = ""
    request: Request | None = None
    """The one that it waits for, if the viewer may open it."""


def standings(runs: Sequence[Run], viewer: User) -> list[Standing]:
    ids = [run.pk for run in runs]
    pending = Request.objects.pending().filter(run_id__in=ids).only("run_id", "kind", "summary", "tool", "demanded")
    visible = set(visible_requests(viewer).pending().filter(run_id__in=ids).values_list("pk", flat=True))
    # The last one wins: of each run, the oldest that the viewer may open, or else the oldest.
    awaited = {each.run_id: each for each in sorted(pending.reverse(), key=lambda each: each.pk in visible)}
    served, pauses = Worker.objects.agents_served(), list(Pause.objects.select_related("account"))

    def standing(run: Run) -> Standing:
        if run.has_ended:
            return _ended(run)
        if run.status == RunStatus.WAITING and (request := awaited.get(run.pk)):
            return _awaiting(request, linked=request.pk in visible)
        return _paused(run, pauses) or _without_worker(run, served) or _under_way(run)

    return [standing(run) for run in runs]


def _ended(run: Run) -> Standing:
    reason = f"Cancelled by {run.cancelled_by}." if run.cancelled_by else run.error.partition("\nWork so far:")[0]
    return Standing(ENDINGS[run.status], run.get_status_display(), reason)


def _awaiting(request: Request, *, linked: bool) -> Standing:
    link = request if linked else None
    if request.kind == Kind.RECOVERY:
        reason = (
            f"The call of {request.tool} was interrupted, and it may have taken effect. "
            "It is not repeated until an operator says what happened."
        )
        return Standing(State.UNKNOWN, "Outcome unknown", reason, link)
    teams = " and ".join(sorted({demand.team for demand in request.demands if demand.team}))
    anyone = "an answer" if request.kind == Kind.QUESTION else "approval"
    return Standing(State.WAITING, f"Waiting for {teams or anyone}", request.summary, link)


def _paused(run: Run, pauses: Sequence[Pause]) -> Standing | None:
    holding = (each for each in pauses if each.agent == run.agent or (each.account and each.account_id == run.owner_id))
    if run.status == RunStatus.RUNNING or not (pause := next(holding, None)):
        return None
    why = f": {pause.reason}" if pause.reason else "."
    return Standing(State.WAITING, "Paused", f"It goes on once {pause} is resumed. {pause.by} paused it{why}")


def _without_worker(run: Run, served: set[str]) -> Standing | None:
    if run.leased_until and run.leased_until > timezone.now():
        return None
    if not served:
        return Standing(State.WAITING, "No worker", "No worker is alive. The run continues when one returns.")
    if run.agent not in served:
        reason = f"No worker has the agent {run.agent}. The run continues when one starts with it in SAYSO_AGENTS."
        return Standing(State.WAITING, "No worker", reason)
    return None


def _under_way(run: Run) -> Standing:
    if run.cancelled_by:
        reason = f"Cancelled by {run.cancelled_by}. A call is in flight, and the run ends once it is recorded."
        return Standing(State.RUNNING, "Cancelling", reason)
    if run.waiting_on == WaitingOn.MODEL:
        return Standing(State.WAITING, "Waiting for the model", "The model did not answer. The run will try again.")
    if run.status == RunStatus.RUNNING:
        return Standing(State.RUNNING, "Running")
    return Standing(State.QUEUED, "Queued", "It starts as soon as a worker is free.")
