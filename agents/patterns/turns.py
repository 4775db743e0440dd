"""The loop that Agent and Supervisor share: ask, act on the calls, and stop at an answer in text."""

from collections.abc import Callable, Sequence
from typing import Any

from agents.llm.interface import Reply
from agents.patterns.base import Pattern
from agents.patterns.context import Context
from agents.patterns.conversation import Conversation

TRIES = 3
"""At a usable reply: the first, and two corrections."""


def until_answered(
    agent: Pattern,
    context: Context,
    conversation: Conversation,
    offers: Sequence[dict[str, Any]],
    act: Callable[[Reply], list[str]],
) -> str:
    turns = silences = 0
    while True:
        context.limit(turns, agent.max_turns, f"{agent.name} reached its limit of {agent.max_turns} turns (max_turns).")
        context.limit(silences, TRIES, f"The model gave {agent.name} {silences} empty replies. Check the model.")
        reply = context.ask(conversation.messages, offers)
        turns += 1
        if reply.calls:
            conversation.add_results(reply, act(reply))
        elif reply.text.strip():
            return reply.text.strip()
        else:
            silences += 1
            conversation.correct(reply, "Your reply was empty. Make the next call, or give your final answer in text.")
