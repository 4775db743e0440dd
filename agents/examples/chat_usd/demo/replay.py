"""Lets the rules read from top to bottom, although a model is asked afresh after every call."""

import json
from typing import Any

from agents import Reply

from ...demo import Turn, Verdict, call


class NextCall(Exception):
    def __init__(self, reply: Reply) -> None:
        self.reply = reply


class Stop(Exception):
    """The work cannot go on. The message is the answer."""


class Replay:
    def __init__(self, turn: Turn) -> None:
        self.turn = turn
        self._results = iter(turn.results)

    def call(self, name: str, saying: str = "", /, **arguments: object) -> str:
        """The call's result if the prompt has it. If not, this call is the reply."""
        if (result := next(self._results, None)) is None:
            raise NextCall(Reply(saying, call(name, **arguments)))
        return result

    def read(self, name: str, /, **arguments: object) -> Any:
        """What a reading tool returned, after any edit by a reviewer."""
        result = self.call(name, **arguments).rpartition("\n\n")[2]
        if verdict := Verdict.read(result):
            raise Stop(verdict.reason if verdict.kind == "Error" else str(verdict))
        return json.loads(result)

    def transfer(self, expert: str, task: str, saying: str) -> str:
        return self.call("transfer_to_agent", saying, agent_name=expert, task=task)
