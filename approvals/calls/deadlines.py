"""Finds the deadlines and escalations that have fallen due. Every worker's sweeper calls it."""

import logging
import uuid
from collections.abc import Callable, Iterable
from typing import Any

from django.db import InterfaceError, OperationalError
from django.utils import timezone

from approvals.accounts.actor import SYSTEM
from approvals.audit.chain import audited
from approvals.audit.models import Action
from approvals.calls import lifecycle
from approvals.calls.models import Call, Request, Requirement
from approvals.calls.quorum import Quorum
from approvals.calls.requests import audit, update_stage
from approvals.core import signals
from approvals.core.transactions import fault_point

logger = logging.getLogger(__name__)

BATCH = 100


def fire_deadlines() -> None:
    now = timezone.now()
    undecided = Request.objects.pending().filter(expires_at__lte=now).order_by().values_list("call_id", flat=True)
    _each(undecided.union(Call.objects.filter(due_at__lte=now).values_list("pk")), lifecycle.expire)
    _each(Requirement.objects.filter(escalates_at__lte=now).order_by().values_list("request_id", flat=True), _escalate)
    signals.deadlines_fired.send(None)


def _each(due: Iterable[Any], fire: Callable[[Any], None]) -> None:
    """Up to a batch. One that raises is not counted, so no number of those can hold up the ones behind them."""
    fired = 0
    for id in due:
        fault_point("deadline")
        try:
            fire(id)
        except (InterfaceError, OperationalError):
            raise  # the database is away, which says nothing of this one
        except Exception:
            logger.exception("The deadline of %s could not be fired, and will be tried again.", id)
        else:
            if (fired := fired + 1) == BATCH:
                return


@audited()
def _escalate(request_id: uuid.UUID) -> None:
    """The other team's right to decide follows from the time alone. This puts it on record, and tells them."""
    request = Request.objects.get(pk=request_id)
    if due := [each for each in request.current_requirements if each.escalates_at and each.has_escalated]:
        for requirement in due:
            requirement.stop_the_clock()
        teams = sorted({requirement.escalate_to for requirement in due})
        audit(Action.REQUEST_ESCALATED, SYSTEM, request, teams=teams, eligible=Quorum(request).eligible_names())
        signals.request_escalated.send(request)
        update_stage(request)  # an approval that it has already may now fill another seat
