"""The loop that Agent and Supervisor share: ask, act on the calls, and stop at an answer in text."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

from agents.llm.interface import Reply
from agents.patterns.base import Pattern
from agents.patterns.context import Context, RunFailed
from agents.patterns.conversation import Conversation

MAX_CORRECTIONS = 2


def until_answered(
    agent: Pattern,
    context: Context,
    conversation: Conversation,
    offers: Sequence[dict[str, Any]],
    act: Callable[[Reply], list[str]],
) -> str:
    silences = 0
    for turn in count():
        context.limit(
            turn >= agent.max_turns, f"{agent.name} reached its limit of {agent.max_turns} turns (max_turns)."
        )
        reply = context.ask(conversation.messages, offers)
        if reply.calls:
            conversation.add_results(reply, act(reply))
        elif reply.text.strip():
            return reply.text.strip()
        elif (silences := silences + 1) > MAX_CORRECTIONS:
            break
        else:
            conversation.correct(reply, "Your reply was empty. Make the next call, or give your final answer in text.")
    raise RunFailed(f"The model gave {agent.name} an empty reply {silences} times. Check the model, then retry.")
