"""Pauses and resumes agents and service accounts. Claims take the audit lock too, so none commits after a pause."""

from typing import Any

from approvals.accounts.actor import SHELL, Actor
from approvals.accounts.models import User
from approvals.audit import chain
from approvals.audit.chain import audited
from approvals.audit.models import Action
from approvals.calls.models import Pause
from approvals.core.errors import Forbidden, Invalid, check_text
from approvals.core.text import storable

MAX_REASON = 500


@audited()
def pause(what: str | User, *, by: Actor, reason: str = "") -> Pause:
    """`what` is an agent's name or a service account. A call in flight is not stopped."""
    require_operator(by)
    check_text("reason", reason, limit=MAX_REASON)
    details = {"by": by.name, "reason": storable(reason.strip())}
    made, is_new = Pause.objects.get_or_create(**_target(what), defaults=details)
    if is_new:
        _audit(Action.PAUSED, by, made, reason=made.reason)
    return made


@audited()
def resume(what: str | User, *, by: Actor) -> None:
    require_operator(by)
    if standing := Pause.objects.filter(**_target(what)).first():
        _audit(Action.RESUMED, by, standing)
        standing.delete()


def require_operator(by: Actor) -> None:
    if by != SHELL and not by.current_user().is_operator:
        raise Forbidden("Only an operator may pause or resume.")


def _target(what: str | User) -> dict[str, Any]:
    if isinstance(what, str):
        check_text("agent", what, limit=64, required=True)
        return {"agent": what}
    if not what.is_service:
        raise Invalid(f"{what} is a person. Only a service account can be paused; an admin can deactivate anyone.")
    return {"account": what}


def _audit(action: Action, by: Actor, pause: Pause, **more: str) -> None:
    chain.record(action, by, f"{'user' if pause.account else 'agent'}:{pause}", agent=str(pause), **more)
