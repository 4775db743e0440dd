"""Runs the plans of one task: submits their tool calls, and keeps the record of what became of each."""

from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property, partial

from agents.patterns.context import Context, Note, Proposal, Result
from agents.patterns.program.errors import PlanStopped
from agents.patterns.program.functions import Function
from agents.patterns.program.interpreter import Call, Interpreter, Pass, Stop
from agents.patterns.program.plan import Plan
from agents.patterns.program.values import Unknown, count_items, is_number, quoted
from agents.tools.definition import render_summary
from agents.tools.errors import InvalidArguments
from agents.tools.questions import ask_human
from agents.tools.results import with_decimals
from approvals.core.text import clipped

MAX_VARIABLE = 60
MAX_SUMMARISED = 200
"""The most items in the arguments of a call that was not reached, if it is to get a summary. Validation is slow."""


@dataclass(eq=False)
class Entry:
    """A call of a plan, with its result if it was submitted."""

    call: Call
    result: Result | None = None
    value: object = None

    @property
    def ran(self) -> bool:
        return bool(self.result and self.result.outcome == "executed")

    @cached_property
    def arguments(self) -> str:
        """The arguments as the plan gives them, without any that are not known."""
        return self.call.function.arguments(self.call.known)

    @cached_property
    def summary(self) -> str:
        """The summary after any edit. Empty if the arguments are invalid, or unsubmitted and unknown or large."""
        tool = self.call.function.tool
        with suppress(InvalidArguments):
            if self.result and self.result.outcome != "invalid":
                text, given = self.result.arguments, self.result.given
            elif len(self.call.known) == len(self.call.arguments) and count_items(self.call.known) <= MAX_SUMMARISED:
                read = tool.signature.read(self.arguments)
                text, given = read.text, read.given
            else:
                return ""
            return " ".join(render_summary(tool.summary, tool.name, tool.signature.load(text, given)).split())
        return ""

    @cached_property
    def identities(self) -> set[str]:
        """The call's identities as written and as edited. Another call of the tool is the same if it shares one."""
        signature, found = self.call.function.tool.signature, {self.arguments}
        with suppress(InvalidArguments):
            found.add(signature.read(self.arguments).identity)
        with suppress(InvalidArguments):
            found |= {signature.read(self.result.arguments, self.result.given).identity} if self.result else set()
        return found


@dataclass(eq=False)
class Attempt:
    """One plan, and how far it got."""

    number: int
    plan: Plan
    inherited: Mapping[str, object]
    """The variables that the plan before it left."""
    reusable: list[Entry]
    """The calls of earlier plans that may have changed something, and that this one has not yet written again."""
    left_over: list[Entry]
    """The calls that the plan before it did not reach, and that this one has not yet written."""
    submitted: list[Entry] = field(default_factory=list)
    reused: list[Entry] = field(default_factory=list)
    unreached: list[Entry] = field(default_factory=list)
    has_more_unreached: bool = False
    stop: Stop | None = None
    answer: object = None

    @property
    def unsuccessful(self) -> Entry | None:
        """The call that stopped it, if one did."""
        return next((entry for entry in self.submitted if not entry.ran), None)

    @property
    def objection(self) -> str:
        """The reason that a person gave for denying a call, unless that call may have taken effect even so."""
        result = self.unsuccessful.result if self.unsuccessful else None
        return result.denial_reason.strip() if result and not result.was_tried else ""


class Executor:
    def __init__(self, context: Context, functions: Mapping[str, Function]) -> None:
        self._context, self._functions = context, functions
        self.attempts: list[Attempt] = []
        self.rulings: list[str] = []
        """What people changed or confirmed of the calls that ran."""

    @property
    def variables(self) -> Mapping[str, object]:
        """What the next plan starts with."""
        return self.attempts[-1].stop.variables if self.attempts and self.attempts[-1].stop else {}

    def run(self, plan: Plan) -> Attempt:
        reusable = [entry for entry in self._ran() if not entry.call.function.tool.read_only]
        left_over = list(self.attempts[-1].unreached) if self.attempts else []
        attempt = Attempt(len(self.attempts) + 1, plan, self.variables, reusable, left_over)
        self.attempts.append(attempt)
        ended = Interpreter(plan, self._functions, attempt.inherited, partial(self._make, attempt)).run()
        attempt.answer, attempt.stop = ended.answer, ended.stop
        attempt.unreached, attempt.has_more_unreached = [Entry(call) for call in ended.unmade], bool(ended.overrun)
        return attempt

    def _ran(self) -> list[Entry]:
        return [entry for attempt in self.attempts for entry in attempt.submitted if entry.ran]

    def _make(self, attempt: Attempt, call: Call) -> object:
        entry, plan, function = Entry(call), attempt.plan, call.function
        if earlier := self._already_made(attempt, entry):
            attempt.reused.append(Entry(call, earlier.result, earlier.value))
            return earlier.value
        known_rulings = len(self._context.rulings())
        where = (plan.text_of(call.statement), plan.source, plan.start_of(call.statement))
        position = [f"plan {attempt.number}, written after a denial"] if attempt.number > 1 else []
        step = "; ".join([*position, *map(describe_pass, call.passes)])
        proposal = Proposal(function.tool.name, entry.arguments, plan.rationale, *where, step[:1].upper() + step[1:])
        (result,) = self._context.call([proposal], {function.tool.name: function.tool})
        entry.result = result
        attempt.submitted.append(entry)
        if not entry.ran:
            raise PlanStopped(result.message)
        if function.tool is not ask_human:
            self.rulings += self._context.rulings()[known_rulings:]
        if result.has_value:
            entry.value = with_decimals(function.result.from_json(deepcopy(result.value)), result.decimals)
        else:
            why = "is not known" if result.value is None else "was too large to keep, or was not data"
            entry.value = Unknown(
                f"It needs the result of {function.name} on line {call.statement.lineno}, which {why}."
            )
        return entry.value

    def _already_made(self, attempt: Attempt, entry: Entry) -> Entry | None:
        """The call of an earlier plan that this one repeats. Each stands in for one repeat.

        The finding is journalled, since a changed tool could compare otherwise, and a replay would then lose its place.
        """

        def same_in(entries: list[Entry]) -> Entry | None:
            alike = (each for each in entries if each.call.function is entry.call.function)
            return next((each for each in alike if each.identities & entry.identities), None)

        match = same_in(attempt.reusable)
        if match and (second := same_in(attempt.left_over)):  # the earlier plan meant to make this call twice
            attempt.left_over.remove(second)
            match = None
        if self._context.is_replaying():
            if not (recorded := self._context.recorded(Note.CALL_REUSED)):
                return None
            earlier: Entry = self._ran()[recorded["earlier"]]
        elif match:
            earlier = match
        else:
            return None
        attempt.reusable = [each for each in attempt.reusable if each is not earlier]
        reason = f"{earlier.summary or entry.call.function.name} ran in an earlier plan, so its result is used again."
        self._context.note(Note.CALL_REUSED, earlier=self._ran().index(earlier), reason=reason)
        return earlier


def describe_pass(each: Pass) -> str:
    """Such as `pass 2 of 3 (to = "ben@example.com")`. Lists and records are too long to show."""
    if not each.number:
        return "any pass"
    shown = [
        f"{name} = {quoted(clipped(value, MAX_VARIABLE)) if isinstance(value, str) else value}"
        for name, value in each.variables.items()
        if name != "_" and (isinstance(value, str) or is_number(value))
    ]
    return f"pass {each.number} of {each.of}" + (f" ({clipped(', '.join(shown), 3 * MAX_VARIABLE)})" if shown else "")
