"""People's messages to a run. Each is an event with no address, so it disturbs no replay."""

from collections.abc import Sequence
from dataclasses import dataclass

from agents.engine import store
from agents.engine.events import Address, Event, EventType
from agents.llm.interface import Message
from agents.models import Run
from agents.patterns.steering import Said, as_history


@dataclass(frozen=True)
class RunMessage:
    event: Event
    read_in: Event | None
    """The start of the first model request that held it."""

    @property
    def said(self) -> Said:
        return Said(**self.event.data)


def messages_in(journal: Sequence[Event]) -> list[RunMessage]:
    found, next_request = [], None
    for event in reversed(journal):
        if event.type == EventType.MODEL_STARTED:
            next_request = event
        elif event.type == EventType.RUN_MESSAGE:
            found.append(RunMessage(event, next_request))
    return found[::-1]


def messages_of(run: Run) -> list[RunMessage]:
    return messages_in(store.read(run.pk)) if run.senders else []


def task_with_messages(earlier: Run) -> str:
    """An earlier run's task with the messages that were sent to it, for the prompt of a follow-up."""
    messages = messages_of(earlier)
    read = [each.said for each in messages if each.read_in]
    unread = [each.said for each in messages if not each.read_in]
    return as_history(earlier.task, read, unread)


def places_for(count: int, conversation: Sequence[Message], address: Address, requests: Sequence[Event]) -> list[int]:
    """Where each of a run's messages goes in the conversation of the model step at `address`.

    A new one goes last, and stays at that place in the agent's later `requests`. If it were always last, it would
    read as said again at every turn, and the model might act on it again.
    """
    own = (each for each in reversed(requests) if each.address.order[:-1] == address.order[:-1])
    kept: list[int] = next((each.data.get("places", []) for each in own), [])
    # A planner starts a new, shorter conversation after each step. Nothing may come between a call and its result.
    gaps = [*(at for at, turn in enumerate(conversation) if turn["role"] == "assistant"), end := len(conversation)]
    return [next((gap for gap in gaps if gap >= place), end) for place in kept] + [end] * (count - len(kept))
