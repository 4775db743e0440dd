"""What a model was sent, without storing the history again at every turn.

A prompt is cut into pieces: each message's header, and each paragraph of its text. An event holds the pieces that
are new to the run, and for each message the numbers of its pieces.
"""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from agents.engine.events import Event, EventType, encodable_json
from agents.llm.interface import Message

BREAK = "\n\n"


class PromptStore:
    def __init__(self, events: Iterable[Event]) -> None:
        started = (event for event in events if event.type == EventType.MODEL_STARTED)
        self._pieces: list[str] = [piece for event in started for piece in event.data["prompt"]["new"]]
        self._numbers = {piece: number for number, piece in enumerate(self._pieces)}

    def pack(self, messages: Sequence[Message]) -> dict[str, Any]:
        known = len(self._pieces)
        packed = [[self._number(piece) for piece in _cut(message)] for message in messages]
        return {"new": self._pieces[known:], "messages": packed}

    def discard(self, packed: dict[str, Any]) -> None:
        """Undo the last `pack`, whose result will not be stored."""
        for _ in packed["new"]:
            del self._numbers[self._pieces.pop()]

    def unpack(self, started: Event) -> list[Message]:
        messages = []
        for header, *paragraphs in started.data["prompt"]["messages"]:
            text = {"content": BREAK.join(self._pieces[number] for number in paragraphs)} if paragraphs else {}
            messages.append(json.loads(self._pieces[header]) | text)
        return messages

    def _number(self, piece: str) -> int:
        if piece not in self._numbers:
            self._numbers[piece] = len(self._pieces)
            self._pieces.append(piece)
        return self._numbers[piece]


def _cut(message: Message) -> list[str]:
    header = dict(message)
    paragraphs = header.pop("content").split(BREAK) if isinstance(header.get("content"), str) else []
    return [encodable_json(header), *paragraphs]
