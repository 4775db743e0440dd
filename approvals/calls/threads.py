"""A request's thread: what reviewers ask its agent, and the answers. None of it is a decision, or changes the call."""

from datetime import timedelta
from typing import Any

from django.db.models.functions import Now
from django.utils import timezone

from approvals.accounts.actor import SYSTEM, Actor
from approvals.audit.chain import audited
from approvals.audit.models import Action
from approvals.calls.models import Exchange, Request
from approvals.calls.quorum import Approver
from approvals.calls.requests import audit
from approvals.calls.sources import source_of
from approvals.core.errors import Conflict
from approvals.core.text import excerpt, storable
from approvals.core.transactions import writing

MAX_QUESTIONS = 10
MAX_ANSWER = 8000


def ask(request: Request, question: str, approver: Approver, by: Actor) -> None:
    """Records a question. It runs in the transaction of `decide`, which has checked the person's right to ask."""
    if request.questions >= MAX_QUESTIONS:
        raise Conflict(
            f"This request has had {MAX_QUESTIONS} questions, which is the most. Decide it, or send it back."
        )
    request.questions += 1
    request.save(update_fields=["questions"])
    exchange = Exchange.objects.create(
        request=request, number=request.questions, revision=request.revision, by=approver.user, question=question
    )
    away = approver.stand_in.away.username if approver.stand_in else None
    details = {"number": exchange.number, "question": question, "on_behalf_of": away, "seen": request.digest}
    audit(Action.THREAD_ASKED, by, request, **details)
    source_of(request.call).thread_grew(exchange, {})


def hold(exchange: Exchange, seconds: float, *, is_new: bool = False) -> bool:
    """Takes or renews a worker's lease on a question. False if another has it, or no answer is wanted any more."""
    with writing():
        wanted = Exchange.objects.unanswered().filter(pk=exchange.pk, held_until__isnull=is_new)
        return bool(wanted.update(held_until=Now() + timedelta(seconds=seconds)))


def release(exchange: Exchange) -> None:
    """Leave a question to another worker."""
    with writing():
        Exchange.objects.filter(pk=exchange.pk).update(held_until=None)


@audited()
def answer(exchange: Exchange, text: str = "", *, failure: str = "", usage: dict[str, Any] | None = None) -> None:
    """Record the model's answer, or why it gave none. Once the request has closed, its thread stays as it was."""
    if not (current := Exchange.objects.unanswered().select_related("request__call").filter(pk=exchange.pk).first()):
        return
    current.answer, current.failure = storable(excerpt(text, MAX_ANSWER)), storable(excerpt(failure, 1000))
    current.answered_at = timezone.now()
    current.save(update_fields=["answer", "failure", "answered_at"])
    action = Action.THREAD_UNANSWERED if failure else Action.THREAD_ANSWERED
    said = {"error": current.failure} if failure else {"answer": current.answer}
    audit(action, SYSTEM, current.request, number=current.number, agent=current.request.agent, **said)
    source_of(current.request.call).thread_grew(current, usage or {})
