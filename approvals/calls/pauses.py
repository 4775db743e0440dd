"""Pauses and resumes agents and service accounts. Claims take the audit lock too, so none commits after a pause."""

from typing import Any, Self

from django.db import models
from django.db.models import OuterRef, Q
from django.utils import timezone

from approvals.accounts.actor import SHELL, Actor
from approvals.accounts.models import User
from approvals.audit import chain
from approvals.audit.chain import audited
from approvals.audit.models import Action
from approvals.core import rows
from approvals.core.errors import Forbidden, Invalid, check_text
from approvals.core.text import storable

MAX_REASON = 500


class PauseQuerySet(models.QuerySet["Pause"]):
    def over(self, agent: str | OuterRef | None, account: int | OuterRef | None) -> Self:
        return self.filter(Q(agent=agent) | Q(account=account) if account else Q(agent=agent))


class Pause(models.Model):
    """While it stands, nothing starts for one agent, or for one service account. People can still decide."""

    agent = models.CharField(max_length=64, blank=True)
    account = models.OneToOneField(User, models.PROTECT, null=True, related_name="pause")
    by = models.CharField(max_length=150)
    reason = models.TextField(blank=True)
    since = models.DateTimeField(default=timezone.now)

    objects = PauseQuerySet.as_manager()

    class Meta:
        ordering = ["since"]
        constraints = [
            models.UniqueConstraint(fields=["agent"], condition=Q(account=None), name="one_pause_for_each_agent"),
            models.CheckConstraint(condition=Q(agent="") ^ Q(account=None), name="pause_is_of_an_agent_or_an_account"),
        ]

    def __str__(self) -> str:
        return self.account.username if self.account else self.agent

    @classmethod
    def stands_over(cls, agent: str | None, account: int | None) -> bool:
        return bool(rows.where(cls, "agent = %s OR account_id = %s", [agent, account]))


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
