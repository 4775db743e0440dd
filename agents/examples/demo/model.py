import json
import re
import time
from abc import abstractmethod
from collections.abc import Callable

from agents import Model, Prompt, ProposedCall, Reply

from .turn import Turn


class CannotHandle(Exception):
    """The rules do not cover this task. The message says what to change."""


class DemoModel(Model):
    """Rules behind the interface of a real model. Like one, it remembers nothing: each reply comes from the prompt."""

    name = "demo"
    notice = (
        "The examples are running on a rule-based demo model. To connect a real one, set OPENAI_API_KEY and "
        "OPENAI_MODEL in .env, or OPENAI_BASE_URL for a server of your own."
    )
    seconds_per_word = 0.02

    @abstractmethod
    def reply(self, turn: Turn) -> Reply:
        """What one system's rules say next."""

    def complete(self, prompt: Prompt, on_text: Callable[[str], None]) -> Reply:
        try:
            reply = self.reply(Turn(prompt))
        except CannotHandle as reason:
            reply = Reply(f"The demo model cannot handle this task. {reason}")
        for word in re.findall(r"\s*\S+\s*", reply.text):
            on_text(word)
            time.sleep(self.seconds_per_word)
        return reply


def call(name: str, /, **arguments: object) -> list[ProposedCall]:
    """The calls of a reply that makes one. Amounts and dates go as text."""
    return [ProposedCall(name, json.dumps(arguments, default=str))]
