"""The status page, with what is wrong and what to do about it, and the pages that pause and resume."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from agents.operations import status
from agents.operations.status import Backlog, Health, Overview
from agents.views.holds import Hold
from approvals.accounts.models import User
from approvals.calls import pauses
from approvals.calls.models import Kind
from approvals.calls.pauses import MAX_REASON, require_operator
from approvals.core.display.times import duration
from approvals.core.errors import Invalid
from approvals.policy.labels import counted
from approvals.views.responses import actor_of, user_of

SLOW_QUEUE = 60


@dataclass(frozen=True)
class Problem:
    title: str
    advice: str
    tone: str = "waiting"
    link: str = ""


def _problems(now: Overview, held: Mapping[str, Backlog]) -> list[Problem]:
    """What is wrong with the installation, the worst first."""
    if not now.live_workers:
        dead = Problem("No worker is alive.", "Runs, deadlines and notifications wait until one starts.", "bad")
        return [dead, *_failure_problems(now), *_other_problems(now, held)]
    return [*_failure_problems(now), *_worker_problems(now, held), *_other_problems(now, held)]


def _failure_problems(now: Overview) -> Iterator[Problem]:
    for agent in now.agents:
        if agent.failing:
            runs = "run" if agent.failing.runs == 1 else counted(agent.failing.runs, "run")
            link = reverse("runs", query={"standing": Hold.FAILED, "agent": agent.name})
            yield Problem(f"The last {runs} of {agent.name} failed.", agent.failing.error, "bad", link)


def _worker_problems(now: Overview, held: Mapping[str, Backlog]) -> Iterator[Problem]:
    if unserved := [agent.name for agent in now.agents if not agent.workers]:
        yield Problem(f"No worker has {', '.join(unserved)}.", "Start a worker with it in SAYSO_AGENTS.", "bad")
    if (stranded := held[Hold.WORKER]).size:
        title = f"No worker can take {counted(stranded.size, 'run')}."
        yield Problem(title, _oldest(stranded), "bad", reverse("runs", query={"standing": Hold.WORKER}))
    if tools := [tool for worker in now.live_workers for tool in worker.left_running.values()]:
        title = f"Timed out and still running: {counted(len(tools), 'call')} of {', '.join(sorted(set(tools)))}."
        where = ", ".join(worker.name for worker in now.live_workers if worker.left_running)
        yield Problem(title, f"Give the tool's own requests a time-out. Restarting {where} ends these.")
    if (queued_for := held[Hold.QUEUED].oldest_seconds) > SLOW_QUEUE:
        is_full = now.busy >= now.slots
        advice = "Every slot is busy: add a worker." if is_full else "Slots are free: see that a worker has its agent."
        yield Problem(f"A run has been queued for {duration(queued_for)}.", advice)


def _oldest(runs: Backlog) -> str:
    return f"{'It' if runs.size == 1 else 'The oldest'} has been held up for {duration(runs.oldest_seconds)}."


def _other_problems(now: Overview, held: Mapping[str, Backlog]) -> Iterator[Problem]:
    if now.redis is Health.DOWN:
        yield Problem("Redis does not answer.", "Nothing is lost, but runs and pages are slower to move.", "bad")
    if count := now.requests[Kind.RECOVERY].size:
        title = f"The outcome of {counted(count, 'call')} is unknown."
        yield Problem(title, "An operator must say what happened.", link=reverse("inbox"))
    if (stalled := held[Hold.MODEL]).size:
        title = f"The model is not answering {counted(stalled.size, 'run')}."
        advice = f"{_oldest(stalled)} Each tries again by itself, and its page has the error."
        yield Problem(title, advice, link=reverse("runs", query={"standing": Hold.MODEL}))
    paused = [agent.name for agent in now.agents if agent.pause]
    paused += [service.name for service in now.services if service.pause]
    if paused:
        advice = "Nothing of theirs starts until an operator resumes them."
        yield Problem(f"Paused: {', '.join(paused)}.", advice, link=reverse("runs", query={"standing": Hold.PAUSED}))
    if count := now.failed_deliveries:
        title = f"{counted(count, 'notification')} could not be sent."
        yield Problem(title, "An admin can retry from the delivery log.")


@require_safe
def overview(request: HttpRequest) -> HttpResponse:
    status.require_reader(user_of(request))
    now = status.read()
    held = {hold.value: status.held_up(now, hold) for hold in (Hold.WORKER, Hold.MODEL, Hold.QUEUED)}
    return render(request, "status/status.html", {"status": now, "held": held, "problems": _problems(now, held)})


@require_http_methods(["GET", "HEAD", "POST"])
def pause(request: HttpRequest, kind: str, name: str) -> HttpResponse:
    require_operator(by := actor_of(request))
    what, reason = _target(request, kind, name), request.POST.get("reason", "")
    context = {"kind": kind, "name": str(what), "reason": reason, "limit": MAX_REASON}
    if request.method != "POST":
        return render(request, "status/pause.html", context)
    try:
        pauses.pause(what, by=by, reason=reason)
    except Invalid as refusal:
        return render(request, "status/pause.html", context | {"error": str(refusal)}, status=refusal.status)
    messages.success(request, f"{what} is paused.")
    return redirect("status")


@require_POST
def resume(request: HttpRequest, kind: str, name: str) -> HttpResponse:
    pauses.resume(what := _target(request, kind, name), by=actor_of(request))
    messages.success(request, f"{what} is resumed.")
    return redirect("status")


def _target(request: HttpRequest, kind: str, name: str) -> str | User:
    user = user_of(request)
    return status.get_agent(user, name) if kind == "agents" else status.get_service(user, name)
