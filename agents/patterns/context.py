"""The interface through which a pattern calls models and tools. A resumed run replays the recorded results."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import TYPE_CHECKING, Any, Protocol

from agents.llm.interface import Message, Reply
from agents.tools.definition import AnyTool

if TYPE_CHECKING:
    from agents.patterns.base import Pattern


class RunFailed(Exception):
    """Ends the run as failed, with this message."""


class Note(StrEnum):
    """The kinds of event that a pattern may write to the journal itself."""

    PLAN_UPDATED = "plan.updated"
    PLAN_ACCEPTED = "plan.accepted"
    PLAN_REFUSED = "plan.refused"
    CALL_REUSED = "call.reused"
    TRANSFER_REFUSED = "transfer.refused"
    OUTPUT_ACCEPTED = "output.accepted"
    OUTPUT_REFUSED = "output.refused"
    PARALLEL = "transfer.parallel"


@dataclass(frozen=True)
class Brief:
    """What an agent is given to work on."""

    task: str
    background: str = ""
    """Built from recorded steps, and so not stored again."""
    history: Sequence[tuple[str, str]] = ()
    """The earlier tasks and answers of a conversation that this run continues."""


@dataclass(frozen=True)
class Proposal:
    tool: str
    arguments: str
    rationale: str = ""
    """What the model said beside the call."""
    statement: str = ""
    """The line of a written plan that makes the call."""
    program: str = ""
    statement_at: int = 0
    plan_step: str = ""
    """Which pass of a loop makes it, and which plan if not the first."""


@dataclass(frozen=True)
class Result:
    outcome: str
    message: str
    """What the model is told. Never empty."""
    value: Any = None
    """The tool's result as JSON data."""
    has_value: bool = False
    decimals: Sequence[list[Any]] = ()
    """The paths in `value` of the strings that stand for numbers."""
    arguments: str = "{}"
    """The call's final arguments, after any edit."""
    given: str = ""
    was_edited: bool = False
    was_tried: bool = False
    """Whether its tool was ever started, and so may have had an effect whatever the outcome."""
    denial_reason: str = ""
    """What the person who denied it said, if one did."""
    was_sent_back: bool = False
    """Whether that denial asks for another proposal, which may even be the same."""


class Context(Protocol):
    @property
    def started(self) -> datetime:
        """When the run's task was given. It is the same on every replay."""

    def ask(
        self,
        messages: Sequence[Message],
        tools: Sequence[dict[str, Any]] = (),
        *,
        role: str = "",
        must_call: bool = False,
    ) -> Reply:
        """Ask the model. A `role`, such as Planner, is added to the step's path."""

    def call(self, proposals: Sequence[Proposal], tools: Mapping[str, AnyTool]) -> list[Result]:
        """Take one turn's calls through the gate, in order."""

    def delegate(self, pattern: "Pattern", brief: Brief) -> str:
        """Have another agent work, and return its answer."""

    def in_parallel(self, step: Callable[[int, "Context"], str], after: Sequence[Sequence[int]]) -> list[str]:
        """Take several steps at the same time, straight after a PARALLEL note that holds the same `after`.

        `step` is given a place in the turn, and a context in which to take one step. It is called again after a wait.
        For each place, `after` lists the earlier ones that must have ended first.
        """

    def note(self, kind: Note, **data: Any) -> dict[str, Any]:
        """Record a step that the pattern worked out by itself, and return its stored form."""

    def recorded(self, kind: Note) -> dict[str, Any] | None:
        """The note of this kind that is on record as the next step, if there is one. The step is not taken."""

    def is_replaying(self) -> bool:
        """Whether this agent's next step is already in the journal."""

    def before_user_code(self, what: str) -> None:
        """Save the steps so far, and name the author's code that runs next, in case it kills the worker."""

    def allowance(self, allowed: float) -> float:
        """A limit's value in this run: each retry grants `allowed` again."""

    def limit(self, used: float, allowed: float, reason: str) -> None:
        """Fail the run if the next step is new and nothing is left of the allowance."""

    def rulings(self) -> list[str]:
        """The denials, edits and refusals of the whole run up to this point, in our words."""

    def decisions(self) -> list[str]:
        """The rulings, and among them the calls that were approved or allowed, each with its outcome."""
