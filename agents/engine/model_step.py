"""The step that asks a model."""

import json
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any, NoReturn

from django.utils import timezone

from agents import money
from agents.engine import lease, steering
from agents.engine.events import Address, Event, EventType
from agents.engine.exceptions import Halted, HandOver, LeaseLost, Waiting
from agents.engine.journal import Journal
from agents.engine.prompt_store import PromptStore
from agents.llm.interface import BrokenReply, Message, Model, ModelError, ModelUnavailable, Prompt, ProposedCall, Reply
from agents.models import WaitingOn
from agents.patterns.context import RunFailed
from agents.patterns.steering import Said, with_messages
from approvals.core import live
from approvals.core.text import encodable, excerpt
from approvals.core.transactions import release_connection

BACKOFF = (1, 3, 8, 15, 30, 60, 120)
MAX_OUTAGE = 3600
MAX_BROKEN_REPLIES = 3
MAX_CALLS_IN_A_TURN = 100
PUSH_EVERY = 0.05
LAST_WORDS = 1
"""Seconds for which a reply may go on once this process is stopping, so that a nearly whole one is not lost."""

Prepare = Callable[[Sequence[Message]], Sequence[Message]]


def ask(
    journal: Journal, store: PromptStore, address: Address, model: Model, prompt: Prompt, prepare: Prepare
) -> Event:
    name, is_ours = f"the model {model.name}", type(model).__module__.startswith("agents.")
    prompt = _start(journal, store, address, model, prompt, prepare, user_code="" if is_ours else name)
    journal.lease.enter(name)
    release_connection()
    stream = _Stream(journal, address)
    try:
        with journal.meanwhile("" if is_ours else name):
            reply = model.complete(prompt, stream.add)
    except ModelError as error:
        _give_up_for_now(journal, address, error)
    stream.push()
    if len(reply.calls) > MAX_CALLS_IN_A_TURN:
        error_text = f"The model made {len(reply.calls)} calls in one turn; the most is {MAX_CALLS_IN_A_TURN}."
        _give_up_for_now(journal, address, BrokenReply(error_text))
    calls = [asdict(call) for call in reply.calls]
    return journal.add(
        EventType.MODEL_FINISHED,
        address,
        text=reply.text,
        calls=calls,
        extra=reply.extra,
        **usage(model, prompt, reply),
    )


def sit_out_back_off(journal: Journal, latest: Event) -> None:
    """A branch is also replayed when another's wait is over, which is no reason to try its server sooner."""
    if journal.since_retry([latest]) and (delay := latest.data.get("retry_in")):
        left = delay - (timezone.now() - latest.at).total_seconds()
        if 0 < left <= delay:
            raise Waiting(WaitingOn.MODEL, left)


def reply_of(finished: Event) -> Reply:
    data = json.loads(finished.payload)  # a copy, since a model may change the messages that its extras go into
    return Reply(data["text"], [ProposedCall(**call) for call in data["calls"]], data["extra"])


def usage(model: Model, prompt: Prompt, reply: Reply) -> dict[str, Any]:
    """A reply's tokens, and its cost at today's price, which is kept as it is if the price changes."""
    counts = _tokens(prompt, reply)
    cost = model.cost_in_dollars(counts["input_tokens"], counts["output_tokens"], reply.cached_tokens)
    return counts | {"cost": None if cost is None else money.as_text(money.in_nanodollars(cost))}


def _tokens(prompt: Prompt, reply: Reply) -> dict[str, Any]:
    if reply.input_tokens is not None and reply.output_tokens is not None:
        return {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens}
    # About four characters a token: rough, but a server that counts nothing must not escape max_tokens.
    sent = len(str(prompt.messages)) + len(str(prompt.tools))
    received = len(reply.text) + sum(len(call.arguments) for call in reply.calls)
    return {"input_tokens": sent // 4, "output_tokens": received // 4, "estimated": True}


def _start(
    journal: Journal,
    store: PromptStore,
    address: Address,
    model: Model,
    prompt: Prompt,
    prepare: Prepare,
    user_code: str,
) -> Prompt:
    """Commit `model.started`, and return what to send. That holds every message that precedes it in the journal."""
    about: dict[str, Any] = {"model": model.name, "tools": [tool["name"] for tool in prompt.tools]}
    while True:
        turns = prompt.messages
        if said := [Said(**event.data) for event in journal.of_type(EventType.RUN_MESSAGE)]:
            places = steering.places_for(len(said), turns, address, journal.of_type(EventType.MODEL_STARTED))
            turns = with_messages(turns, zip(places, said, strict=True))
            about |= {"messages": len(said), "places": places}
        packed = store.pack(turns := prepare(turns))
        start = Event.new(EventType.MODEL_STARTED, address, **about, prompt=packed)
        while len(journal.of_type(EventType.RUN_MESSAGE)) == len(said):
            if journal.start_step(start, user_code):
                return replace(prompt, messages=turns)
        store.discard(packed)  # a message overtook it


def _give_up_for_now(journal: Journal, address: Address, error: ModelError) -> NoReturn:
    earlier = [event for event in journal.since_retry(journal.at(address.step)) if event.type == EventType.MODEL_FAILED]
    message, delay = excerpt(str(error), 2000), _delay(error, earlier)
    journal.add(EventType.MODEL_FAILED, address, error=message, broken=isinstance(error, BrokenReply), retry_in=delay)
    if delay is not None:
        raise Waiting(WaitingOn.MODEL, delay)
    raise RunFailed(f"{message} It was tried {len(earlier) + 1} times." if earlier else message)


def _delay(error: ModelError, earlier: list[Event]) -> float | None:
    """Seconds until the next try, or None if there is to be none."""
    if not isinstance(error, ModelUnavailable):
        return None
    if isinstance(error, BrokenReply) and sum(event.data["broken"] for event in earlier) + 1 >= MAX_BROKEN_REPLIES:
        return None
    left = MAX_OUTAGE - ((timezone.now() - earlier[0].at).total_seconds() if earlier else 0)
    wanted = max(BACKOFF[min(len(earlier), len(BACKOFF) - 1)], error.retry_after or 0)
    return min(wanted, left) if left > 0 else None


class _Stream:
    """Pushes a reply's text to viewers as it arrives, a few pieces at a time. It is stored only when whole.

    A model calls `add` while it is silent too, which is how it is hung up on.
    """

    def __init__(self, journal: Journal, address: Address) -> None:
        self._journal, self._address = journal, address
        self._unsent, self._offset, self._pushed_at = "", 0, 0.0
        self._hang_up_at = math.inf

    def add(self, text: str) -> None:
        if self._journal.lease.lost:
            raise LeaseLost
        if (baton := self._journal.baton) and not baton.wants_replies:
            raise Halted
        if time.monotonic() > self._hang_up_at:
            raise HandOver
        if lease.stopping.is_set():
            self._hang_up_at = min(self._hang_up_at, time.monotonic() + LAST_WORDS)
        self._unsent += encodable(text)
        if time.monotonic() - self._pushed_at >= PUSH_EVERY:
            self.push()

    def push(self) -> None:
        if self._unsent:
            delta = {"step": self._address.step, "path": list(self._address.path), "offset": self._offset}
            live.publish(self._journal.run.group, {"type": "run.delta", **delta, "text": self._unsent[:100_000]})
            self._unsent, self._offset, self._pushed_at = "", self._offset + len(self._unsent), time.monotonic()
