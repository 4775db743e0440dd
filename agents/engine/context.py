"""The context that one agent works in: each step gets the next address, and is replayed if it is on record."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy, deepcopy
from datetime import datetime
from functools import partial
from typing import Any

from django.utils import timezone

from agents.engine import mcp_step, model_messages, model_step
from agents.engine.events import Address, EventType
from agents.engine.join import Branch, join
from agents.engine.journal import Journal, changed_structure
from agents.engine.prompt_store import PromptStore
from agents.engine.tool_runner import USER_ERRORS
from agents.engine.tool_step import take_turn
from agents.llm.interface import Message, Model, Prompt, Reply
from agents.llm.openai_model import default_model
from agents.patterns.base import Pattern
from agents.patterns.context import Brief, Context, Note, Proposal, Result, RunFailed
from agents.tools.definition import AnyTool
from agents.tools.errors import describe

RUN_LIMITS = {"max_depth": 10, "max_tokens": 2_000_000, "max_seconds": 3600}


def run_agent(journal: Journal, agent: Pattern, brief: Brief) -> str:
    return RunContext(journal, PromptStore(journal.stored), Address(), ()).delegate(agent, brief)


def model_of(agents: Sequence[Pattern]) -> Model:
    """The model of the innermost agent that has one, or else the default. `agents` go from the top down."""
    chosen = next((agent.model for agent in reversed(agents) if agent.model), None)
    return chosen if isinstance(chosen, Model) else default_model(chosen)


def run_limit(agents: Sequence[Pattern], name: str) -> float:
    """The lowest value that any of the agents sets for a limit, or else its default."""
    return min((agent.run_limits[name] for agent in agents if name in agent.run_limits), default=RUN_LIMITS[name])


def prepared(agent: Pattern, messages: Sequence[Message]) -> Sequence[Message]:
    if not agent.prepare_messages:
        return messages
    try:
        changed = agent.prepare_messages(deepcopy(list(messages)))
    except USER_ERRORS as error:
        raise RunFailed(f"prepare_messages of {agent.name} raised {describe(error)[:2000]}") from error
    if not isinstance(changed, list) or not all(isinstance(message, dict) for message in changed):
        raise RunFailed(f"prepare_messages of {agent.name} must return the list of messages.")
    return changed


class RunContext:
    def __init__(self, journal: Journal, store: PromptStore, address: Address, agents: tuple[Pattern, ...]) -> None:
        self._journal, self._store, self._address = journal, store, address
        self._agents = agents
        """The agents from the top one down to this one."""
        self._taken = 0
        self._branch: Address | None = None
        """The address of the innermost parallel branch that this agent works in, if any."""

    @property
    def started(self) -> datetime:
        # A retry's second event is the first that it inherits, so "tomorrow" stays the day that the user meant.
        first = min([self._journal.run.started_at, *(event.at for event in self._journal.stored[1:2])])
        return first.astimezone(timezone.get_default_timezone())

    def ask(
        self,
        messages: Sequence[Message],
        tools: Sequence[dict[str, Any]] = (),
        *,
        role: str = "",
        must_call: bool = False,
    ) -> Reply:
        recorded = self._journal.replay(self._next(role), EventType.MODEL_STARTED)
        if not recorded:
            self._check_run_limits()
        address = self._take(role)
        if recorded and recorded[-1].type == EventType.MODEL_FINISHED:
            return model_step.reply_of(recorded[-1])
        if recorded and self._branch:
            model_step.sit_out_back_off(self._journal, recorded[-1])
        prompt = Prompt(messages, tools, address.path, must_call)
        finished = model_step.ask(self._journal, self._store, address, model_of(self._agents), prompt, self._prepared)
        return model_step.reply_of(finished)

    def call(self, proposals: Sequence[Proposal], tools: Mapping[str, AnyTool]) -> list[Result]:
        if not self.is_replaying():
            self._check_time()
        return take_turn(self._journal, tools, [(self._take(), proposal) for proposal in proposals])

    def delegate(self, pattern: Pattern, brief: Brief) -> str:
        deepest = run_limit(self._agents, "max_depth") if self._agents else 1
        if len(self._agents) >= deepest and not self.is_replaying():
            raise RunFailed(f"Agents were nested more than {deepest} deep (max_depth).")
        address = self._take(pattern.name)
        recorded = self._journal.replay(address, EventType.AGENT_STARTED)
        if recorded and recorded[-1].type == EventType.AGENT_FINISHED:  # not entered, so its pattern may have changed
            return str(recorded[-1].data["answer"])
        if not self._journal.replay(address, EventType.AGENT_STARTED, pattern=type(pattern).__name__):
            self._journal.add(EventType.AGENT_STARTED, address, pattern=type(pattern).__name__, task=brief.task)
        pattern = mcp_step.with_server_tools(self._journal, address, pattern)
        inner = RunContext(self._journal, self._store, address, (*self._agents, pattern))
        inner._branch = self._branch
        answer = pattern.run(inner, brief)
        if skipped := self._journal.at(inner._next().step):
            raise changed_structure(skipped[0])
        return str(self._journal.add(EventType.AGENT_FINISHED, address, answer=answer).data["answer"])

    def in_parallel(self, step: Callable[[int, Context], str], after: Sequence[Sequence[int]]) -> list[str]:
        def enter(place: int, start: RunContext) -> str:
            return step(place, copy(start))  # a branch that has waited begins again at its top

        branches = []
        for place, earlier in enumerate(after):
            start = copy(self)
            start._branch = self._take()
            branches.append(Branch(start._branch, partial(enter, place, start), earlier))
        return join(self._journal, branches)

    def note(self, kind: Note, **data: Any) -> dict[str, Any]:
        address = self._take()
        return (self._journal.replay(address, kind) or [self._journal.add(kind, address, **data)])[0].data

    def recorded(self, kind: Note) -> dict[str, Any] | None:
        return next((event.data for event in self._journal.at(self._next().step) if event.type == kind), None)

    def is_replaying(self) -> bool:
        return bool(self._journal.at(self._next().step))

    def before_user_code(self, what: str) -> None:
        self._journal.before_user_code(what)

    def allowance(self, allowed: float) -> float:
        return allowed * (1 + len(self._journal.of_type(EventType.RUN_RETRIED)))

    def limit(self, used: float, allowed: float, reason: str) -> None:
        if used >= self.allowance(allowed) and not self.is_replaying():
            raise RunFailed(reason)

    def rulings(self) -> list[str]:
        return self._visible_here(self._rulings())

    def decisions(self) -> list[str]:
        return self._visible_here(self._rulings() + model_messages.of_permitted(self._journal))

    def _rulings(self) -> list[tuple[Address, str]]:
        ends = self._journal.of_type(EventType.CALL_CLOSED) + self._journal.of_type(EventType.TOOL_FINISHED)
        return [(event.address, event.data["ruling"]) for event in ends if event.data.get("ruling")]

    def _visible_here(self, lines: list[tuple[Address, str]]) -> list[str]:
        """The lines about the calls before the next step, in order. A replay must not see those of later calls.

        A branch is told nothing of those beside it, since how far they have come differs from one pass to the next.
        """
        here = self._next().order
        if branch := self._branch:
            lines = [(address, line) for address, line in lines if not self._journal.are_parallel(address, branch)]
        ordered = sorted(((address.order, line) for address, line in lines), key=lambda each: each[0])
        return [line for order, line in ordered if order < here]

    def _prepared(self, messages: Sequence[Message]) -> Sequence[Message]:
        if not (agent := self._agents[-1]).prepare_messages:
            return messages
        self._journal.before_user_code(what := f"prepare_messages of {agent.name}")
        with self._journal.meanwhile(what):
            return prepared(agent, messages)

    def _next(self, name: str = "") -> Address:
        step = f"{self._address.step}.{self._taken + 1}".lstrip(".")
        return Address(step, (*self._address.path, name) if name else self._address.path)

    def _take(self, name: str = "") -> Address:
        address = self._next(name)
        self._taken += 1
        return address

    def _check_run_limits(self) -> None:
        self._check_time()
        replies = (event.data for event in self._journal.of_type(EventType.MODEL_FINISHED))
        tokens = sum(data["input_tokens"] + data["output_tokens"] for data in replies)
        allowed = run_limit(self._agents, "max_tokens")
        self.limit(tokens, allowed, f"The run reached its limit of {allowed:,} tokens (max_tokens).")

    def _check_time(self) -> None:
        allowed = run_limit(self._agents, "max_seconds")
        self.limit(self._journal.worked, allowed, f"The run reached its limit of {allowed:,} s of work (max_seconds).")
