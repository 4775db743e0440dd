"""Starts and advances runs in this process, for `sayso run`, agents.stepwise and agents.testing."""

import uuid
from typing import Any

from agents.actions import start_run
from agents.engine.runner import drive
from agents.models import Run
from agents.stepwise import Checkpoint, Pending
from approvals.accounts.actor import Actor, Via
from approvals.accounts.models import User
from approvals.api.schemas import RequestOut
from approvals.calls.models import Request
from approvals.core.errors import NotFound


def actor_named(name: str | None, via: Via) -> Actor:
    if name is None:
        return Actor(None, via)
    if not (user := User.objects.filter(username__iexact=name, is_active=True).first()):
        raise NotFound(f"No active account is named {name!r}. Make one with `sayso adduser NAME --role reviewer`.")
    return Actor(user, via)


def start(agent: str, task: str, by: Actor, **more: Any) -> Run:
    """A shell needs no role to start a run. Whoever it names still counts as the starter."""
    if by.user and not by.user.can_start_runs:
        return start_run(agent, task, by=Actor(None, by.via), on_behalf_of=by.name, **more)
    return start_run(agent, task, by=by, **more)


def first_pending(run_id: uuid.UUID) -> Request | None:
    return Request.objects.pending().filter(run_id=run_id).first()


def next_stop(run_id: uuid.UUID) -> Checkpoint:
    run = drive(run_id)
    request = None if run.has_ended else first_pending(run_id)  # a recovery can outlive its run
    if not (run.has_ended or request):  # someone decided in between
        return next_stop(run_id)
    pending = Pending.model_validate(RequestOut.of(request), from_attributes=True) if request else None
    return Checkpoint(
        run_id=run.pk,
        status=run.status,
        pending=pending,
        result=run.answer or None,
        error=run.error or None,
        output=run.output_data,
    )
