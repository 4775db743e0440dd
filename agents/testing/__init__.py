"""Test your own agents on the real engine, with a scripted model, scripted decisions and no server."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import django
from django.conf import settings

from agents.llm.interface import Prompt
from agents.llm.scripted import Line, call
from agents.patterns.base import Pattern
from agents.stepwise import Pending

__all__ = [
    "Call",
    "Result",
    "answer",
    "approve",
    "ask",
    "call",
    "deny",
    "edit",
    "mark_done",
    "mark_failed",
    "retry",
    "run",
    "send_back",
]


@dataclass(frozen=True)
class Decision:
    """A scripted decision. It applies to the next request that waits."""

    action: str
    reason: str = ""
    changes: Mapping[str, Any] | None = None
    answer: str | None = None
    team: str | None = None

    def by(self, team: str) -> "Decision":
        """The same decision, made by one more person of that team."""
        return replace(self, team=team)


def approve(*, team: str | None = None) -> Decision:
    """Each is one more person's approval: a reviewer of `team`, or of no team."""
    return Decision("approve", team=team)


def deny(reason: str = "", *, team: str | None = None) -> Decision:
    return Decision("deny", reason, team=team)


def send_back(note: str, *, team: str | None = None) -> Decision:
    """Have the agent propose the call again."""
    return Decision("revise", note, team=team)


def ask(question: str, *, team: str | None = None) -> Decision:
    """The model's next reply is the answer. The request goes on waiting, for the next decision."""
    return Decision("ask", question, team=team)


def edit(**changes: Any) -> Decision:
    """Approve with these arguments changed, and the rest as they are.

    A tool may have an argument named `team`, so the person's is given as `edit(amount=25).by("finance")`.
    """
    return Decision("edit", changes=changes)


def answer(text: str) -> Decision:
    return Decision("answer", answer=text)


def mark_done() -> Decision:
    """Say that an interrupted call took effect."""
    return Decision("mark_done")


def mark_failed() -> Decision:
    """Say that an interrupted call did not take effect."""
    return Decision("mark_failed")


def retry() -> Decision:
    """Have an interrupted call tried again. A gated one then needs a new approval."""
    return Decision("retry")


@dataclass(frozen=True)
class Call:
    """Compare it with `Call("refund", {"amount": "5"}, "executed")`: the other fields do not count."""

    tool: str
    arguments: dict[str, Any]
    """As JSON data, after any edit. Decimals and dates are strings."""
    outcome: str
    result: Any = field(default=None, compare=False)
    message: str = field(default="", compare=False)
    """What the model was told."""


@dataclass(frozen=True)
class Result:
    status: str
    answer: str | None
    error: str | None
    calls: list[Call]
    requests: list[Pending] = field(repr=False)
    """Each as the person saw it before deciding. If the run still waits, the last is undecided."""
    prompts: list[Prompt] = field(repr=False)
    """What the scripted model was sent."""
    output: dict[str, Any] | None = None
    """The typed result as JSON data, if the agent has `output=`."""

    @property
    def outcomes(self) -> list[tuple[str, str]]:
        return [(call.tool, call.outcome) for call in self.calls]


def run(
    agent: Pattern,
    task: str,
    *,
    replies: Iterable[Line] | None = None,
    decisions: Iterable[Decision] = (),
    context: Mapping[str, Any] | None = None,
    secrets: Mapping[str, str] | None = None,
    rules: str | os.PathLike[str] | None = None,
) -> Result:
    """Run `agent` until it ends, or waits with no decision left. Its tools really run.

    `replies` stand in for every model, in the order asked; without them the agent's own models are used.
    With them, parallel members take turns: each goes on until it ends or waits, in the order of the transfers.
    `rules` is the path of a policy file. It is in force for this run alone, so its totals start at zero.
    A script that runs out of replies, or has replies or decisions left over, raises AssertionError.
    """
    __tracebackhide__ = True
    if isinstance(replies, str):
        raise TypeError("`replies` is a list, with one item for each time that a model is asked.")
    _set_up()
    from agents.testing.harness import in_force, run_scripted  # it imports models, so Django is set up first

    with in_force(rules):
        script = None if replies is None else list(replies)
        return run_scripted(agent, task, script, list(decisions), context=context, secrets=secrets)


@cache
def _set_up() -> None:
    if not settings.configured:
        os.environ["DJANGO_SETTINGS_MODULE"] = "hitl_project.scratch_settings"
        django.setup()
    if not getattr(settings, "SAYSO_IS_SCRATCH", False):
        raise RuntimeError(
            "Django is already set up here, and agents.testing must not write to a real database. "
            "Run these tests in a process of their own, with DJANGO_SETTINGS_MODULE unset."
        )
    from approvals.core.commands import prepare_database

    prepare_database()
