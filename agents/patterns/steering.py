"""How a model is told what people have said to its run."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from agents.llm.interface import Message
from agents.patterns.conversation import paragraphs, section

YIELD = "I will read your message before I go on."
LEAD = (
    "An instruction from the people who oversee this run, sent to all its agents. Follow it as far as it bears on your "
    "part of the work, even where it changes the task. Do not repeat what has been done. It approves no call."
)


class Said(NamedTuple):
    by: str
    text: str

    def __str__(self) -> str:
        return f"{self.by} says:\n{self.text}"


def with_messages(conversation: Sequence[Message], placed: Iterable[tuple[int, Said]]) -> list[Message]:
    """Inserts each message before the turn at its place, as a user's turn, which no tool's text can pose as."""
    turns = list(conversation)
    for place, group in reversed([(at, list(group)) for at, group in groupby(placed, key=lambda each: each[0])]):
        # Some servers refuse a user's turn that follows a tool's result, or another of the user's.
        turns[place:place] = [
            {"role": "assistant", "content": YIELD},
            {"role": "user", "content": paragraphs(LEAD, *(str(said) for _, said in group))},
        ]
    return turns


def as_history(task: str, read: Iterable[Said], unread: Iterable[Said]) -> str:
    """An earlier task of a conversation, with what people added to it."""
    return paragraphs(
        task,
        section("messages_during_the_task", paragraphs(*map(str, read))),
        section("messages_that_came_too_late_for_the_task", paragraphs(*map(str, unread))),
    )
