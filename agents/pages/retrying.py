"""What retrying a failed run would repeat, and what it would not."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

from agents.engine.calls import Phase
from agents.pages.states import State
from agents.pages.steps import Step, Trace

Tools = list[tuple[str, int]]
"""Each tool's name, with its number of calls."""


@dataclass(frozen=True)
class Retry:
    ran: Tools
    """Also those that ran and failed: their errors are on record too."""
    refused: Tools
    in_doubt: Tools
    to_come: Tools

    @classmethod
    def of(cls, trace: Trace) -> Self:
        fates: dict[str, Counter[str]] = {name: Counter() for name in ("ran", "refused", "in_doubt", "to_come")}
        for step in trace.calls:
            fates[_fate_of(step)][step.call.tool] += 1
        return cls(**{name: list(tools.items()) for name, tools in fates.items()})


def _fate_of(step: Step) -> str:
    if step.call.phase in (Phase.OVER, Phase.SETTLED):
        return "ran" if step.state in (State.DONE, State.FAILED) else "refused"
    return "in_doubt" if step.state is State.UNKNOWN else "to_come"
