"""Has an agent's model answer reviewers' questions. That happens beside the run, which goes on waiting.

An answer takes neither the run's lease nor one of a worker's slots, and no pattern is replayed for it. So however
slow it is, and however it fails, it cannot hold up a decision, fail the run, or reach a tool.
"""

import logging
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from functools import partial
from typing import Any

from django.conf import settings
from django.db import connections
from django.db.models import Exists, OuterRef, Q
from django.db.models.functions import Now

from agents import registry
from agents.engine import lease, model_step, store
from agents.engine.context import model_of, prepared, run_limit
from agents.engine.events import Address, Event, EventType
from agents.engine.exceptions import LeaseLost
from agents.engine.prompt_store import PromptStore
from agents.engine.steering import messages_in
from agents.engine.tool_runner import USER_ERRORS, start_thread
from agents.llm.interface import ModelError, Prompt, Reply
from agents.models import JOURNAL_FORMAT, Run
from agents.patterns import explainer
from agents.patterns.base import Pattern
from agents.patterns.context import RunFailed
from agents.tools.errors import describe
from approvals.calls import threads
from approvals.calls.models import Exchange, ExchangeQuerySet
from approvals.core.transactions import release_connection

logger = logging.getLogger(__name__)

MAX_AT_ONCE = 8
"""The most requests whose questions one process answers at the same time."""
TIMEOUT = 300
"""Seconds for one answer. Someone is waiting for it."""
POLL = 0.5

_in_progress: set[uuid.UUID] = set()
Answered = tuple[Reply, dict[str, Any]]


def start_answering() -> None:
    """For the sweeper: starts a thread for each request whose next question no worker is answering."""
    if not Exchange.objects.filter(answered_at=None).exists():  # an idle worker need not build the long query
        return
    for request_id in _unclaimed(_next_questions()):
        if request_id not in _in_progress and len(_in_progress) < MAX_AT_ONCE:
            _in_progress.add(request_id)
            threading.Thread(target=_work_on, args=[request_id], name="answers", daemon=True).start()


def answer_here(run_id: uuid.UUID) -> bool:
    """For a run that has no worker. Returns whether any question awaited an answer, from here or from elsewhere."""
    if not (waiting := _next_questions().filter(request__run_id=run_id)).exists():
        return False
    for request_id in _unclaimed(waiting):
        _answer_in_order(request_id)
    return True


def _next_questions() -> ExchangeQuerySet:
    """Each request's next unanswered question, if this process has its agent and that agent is not paused."""
    runs = Run.objects.filter(pk=OuterRef("request__run_id"))
    ours = runs.filter(agent__in=list(registry.registered), format__lte=JOURNAL_FORMAT)
    earlier = Exchange.objects.filter(request=OuterRef("request"), number__lt=OuterRef("number"), answered_at=None)
    return Exchange.objects.unanswered().filter(Exists(ours), ~Exists(runs.paused()), ~Exists(earlier))


def _unclaimed(exchanges: ExchangeQuerySet) -> list[uuid.UUID]:
    free = exchanges.filter(Q(held_until=None) | Q(held_until__lt=Now()))
    return list(free.order_by("pk").values_list("request", flat=True))


def _work_on(request_id: uuid.UUID) -> None:
    try:
        _answer_in_order(request_id)
    except Exception:
        logger.exception("A question on request %s could not be answered", request_id)
    finally:
        connections.close_all()
        _in_progress.discard(request_id)


def _answer_in_order(request_id: uuid.UUID) -> None:
    questions = _next_questions().filter(request=request_id).select_related("request__call", "by")
    while not lease.stopping.is_set() and (exchange := questions.first()):
        if threads.hold(exchange, settings.SAYSO_LEASE_SECONDS, is_new=True):
            _answer(exchange)
        elif questions.filter(pk=exchange.pk, held_until__lt=Now()).exists():
            # It is not tried again, since the question may be what killed the worker.
            threads.answer(exchange, failure="Its worker stopped before it had finished.")
        else:
            return


def _answer(exchange: Exchange) -> None:
    try:
        agents = registry.along(exchange.request.path)
        outcome = _wait_for_reply(exchange, partial(_ask_model, agents, _prompt(exchange, agents)))
    except (ModelError, RunFailed) as error:
        threads.answer(exchange, failure=str(error) or "The model failed.")
    except USER_ERRORS as error:
        logger.exception("A question on request %s could not be answered", exchange.request_id)
        threads.answer(exchange, failure=f"Answering raised {describe(error)}")
    else:
        if not outcome:
            threads.release(exchange)
            return
        reply, usage = outcome
        silence = "The model tried to call a tool instead. Nothing ran." if reply.calls else "The model said nothing."
        threads.answer(exchange, reply.text.strip(), failure="" if reply.text.strip() else silence, usage=usage)


def _prompt(exchange: Exchange, agents: Sequence[Pattern]) -> Prompt:
    request = exchange.request
    assert request.run_id
    run, journal = Run.objects.get(pk=request.run_id), store.read(request.run_id)
    if not agents or len(journal) < run.last_seq:
        raise RunFailed("The run's journal is damaged, or its agent has changed.")
    allowed = run_limit(agents, "max_tokens") * (1 + sum(event.type == EventType.RUN_RETRIED for event in journal))
    if run.input_tokens + run.output_tokens >= allowed:
        raise RunFailed(f"The run has reached its limit of {allowed:,} tokens (max_tokens).")

    call = Address(request.call.reference)

    def last_before_the_call(type: EventType) -> Event:
        own = (each for each in reversed(journal) if each.type == type and each.address.order[:-1] == call.order[:-1])
        return next(each for each in own if each.address.order < call.order)

    asked = last_before_the_call(EventType.MODEL_STARTED)
    since = [message.said for message in messages_in(journal[asked.seq :])]
    messages = explainer.messages(
        PromptStore(journal).unpack(asked),
        model_step.reply_of(last_before_the_call(EventType.MODEL_FINISHED)),
        explainer.WaitingCall(request.tool, request.as_given, request.statement, request.revision > 1, since),
        [(each.question, each.answer) for each in request.thread if each.answer],
        exchange.question,
    )
    return Prompt(messages, path=(*request.path, explainer.ROLE))


def _ask_model(agents: Sequence[Pattern], prompt: Prompt, on_text: Callable[[str], None]) -> Answered:
    prompt = Prompt(prepared(agents[-1], prompt.messages), path=prompt.path)
    reply = (model := model_of(agents)).complete(prompt, on_text)
    return reply, model_step.usage(model, prompt, reply)


def _wait_for_reply(exchange: Exchange, ask: Callable[[Callable[[str], None]], Answered]) -> Answered | None:
    """Asks in a thread, since a model can block. Returns None if the request closes or this process stops first."""
    abandoned, deadline = threading.Event(), time.monotonic() + TIMEOUT

    def on_text(text: str) -> None:
        if abandoned.is_set():
            raise LeaseLost

    answered = start_thread(partial(ask, on_text), name="answer")
    try:
        while True:
            release_connection()
            if wait([answered], min(POLL, settings.SAYSO_LEASE_SECONDS / 4)).done:
                return answered.result()
            if lease.stopping.is_set() or not threads.hold(exchange, settings.SAYSO_LEASE_SECONDS):
                return None
            if time.monotonic() > deadline:
                raise ModelError(f"The model had not finished after {TIMEOUT} s.")
    finally:
        abandoned.set()
