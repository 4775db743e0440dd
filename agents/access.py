"""Who may see, start, steer and cancel which runs."""

import uuid

from django.db.models import Exists, OuterRef

from agents.models import Run, RunQuerySet
from approvals.accounts.actor import Actor, Via
from approvals.accounts.models import User
from approvals.calls.access import visible_requests
from approvals.core.errors import Forbidden, NotFound


def visible_runs(user: User) -> RunQuerySet:
    runs = Run.objects.all()
    if user.reads_all_runs:
        return runs
    if user.is_service:
        return runs.filter(owner=user)
    return runs.filter(Exists(visible_requests(user).filter(run_id=OuterRef("pk"))))


def get_run(user: User | None, run_id: uuid.UUID | str) -> Run:
    """The run, if `user` may see it. None stands for someone with a shell on the server, who sees all runs."""
    if not (run := (visible_runs(user) if user else Run.objects).filter(pk=run_id).first()):
        raise NotFound("There is no such run, or it is not one that you may see.")
    return run


def may_steer(user: User, run: Run) -> bool:
    """Whether a user who may see the run may also send it a message."""
    return user.is_operator or user.username in run.starters


def require_starter(by: Actor, to: str) -> User | None:
    """Returns the account as it is now. A terminal or a script on the server needs none."""
    if by.user is None and by.via in (Via.TERMINAL, Via.SCRIPT):
        return None
    if not (user := by.current_user()).can_start_runs:
        raise Forbidden(f"Only an operator or a service account may {to}.")
    return user
