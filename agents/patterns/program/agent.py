"""`ProgramAgent`: gets a valid Python plan from the model, runs it, and may ask for another after a denial."""

import ast
import json
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Self, Unpack

from agents.llm.interface import ProposedCall, Reply
from agents.patterns.base import Options, Pattern
from agents.patterns.context import Brief, Context, Note, RunFailed
from agents.patterns.conversation import TRIES, Conversation
from agents.patterns.program import checker, prompt, replan
from agents.patterns.program.answer import answer_of
from agents.patterns.program.errors import PlanRefused
from agents.patterns.program.executor import Executor
from agents.patterns.program.functions import Function
from agents.patterns.program.interpreter import Interpreter
from agents.patterns.program.plan import Plan
from agents.patterns.program.schema_functions import SchemaFunction
from agents.patterns.program.values import text_of
from agents.patterns.text_calls import holds_call
from agents.tools.definition import AnyTool
from agents.tools.errors import DefinitionError
from agents.tools.mcp.server import MCPServer
from approvals.core.canonical import MAX_ARGUMENTS
from approvals.core.text import excerpt


class ProgramAgent(Pattern):
    """A model that writes a plan in Python, which then runs without it."""

    def __init__(
        self,
        name: str,
        *,
        tools: Iterable[AnyTool | MCPServer] = (),
        max_replans: int = 0,
        check_call: Callable[[ProposedCall], str | None] | None = None,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(name, **options)
        self._take_tools(tools)
        if type(max_replans) is not int or max_replans < 0:
            raise DefinitionError(
                f"`max_replans` of agent {name!r} must be a whole number, zero or more, not {max_replans!r}."
            )
        if not (check_call is None or callable(check_call)):
            raise DefinitionError(f"`check_call` of agent {name!r} must be a function.")
        self.max_replans, self.check_call = max_replans, check_call

    def check(self) -> None:
        super().check()
        _ = self._functions

    def with_tools(self, tools: Iterable[AnyTool]) -> Self:
        agent = super().with_tools(tools)
        agent._functions = dict(self._functions)
        for tool in agent.tools.values():
            if tool.schemas:
                function = SchemaFunction(tool, tool.schemas, taken={*agent.tools, *agent._functions})
                agent._functions[function.name] = function
        return agent

    def run(self, context: Context, brief: Brief) -> str:
        conversation = Conversation(prompt.system(self.instructions, self._functions.values()), brief, context.started)
        executor = Executor(context, self._functions)
        while True:
            plan, reply = self._get_plan(context, conversation, executor.variables)
            attempt = executor.run(plan)
            # A step on record after the denial is a new plan, which stands even if `max_replans` has been lowered.
            if not (attempt.objection and (attempt.number <= self.max_replans or context.is_replaying())):
                return answer_of(executor, self.callables())
            conversation.correct(reply, replan.request_for(attempt, self._functions, list(executor.variables)))

    @cached_property
    def _functions(self) -> dict[str, Function]:
        return {name: Function(tool) for name, tool in self.tools.items()}

    def _get_plan(
        self, context: Context, conversation: Conversation, variables: Mapping[str, object]
    ) -> tuple[Plan, Reply]:
        tries, problem = 0, ""
        while True:
            context.limit(tries, TRIES, f"{self.name} wrote no usable plan in {tries} tries. {problem}")
            tries += 1
            reply = context.ask(conversation.messages)
            try:
                return self._accept(context, reply, variables), reply
            except PlanRefused as refusal:
                problem = context.note(Note.PLAN_REFUSED, reason=str(refusal))["reason"]
                # Without its calls, if it made any: some servers refuse those in a request that offers no tools.
                conversation.correct(Reply(reply.text, extra=reply.extra), prompt.correction(problem))

    def _accept(self, context: Context, reply: Reply, variables: Mapping[str, object]) -> Plan:
        """A refusal on record stands. A plan on record that no longer fits the tools fails the run."""
        if refused := context.recorded(Note.PLAN_REFUSED):
            raise PlanRefused(refused["reason"])
        if reply.calls:
            raise PlanRefused("The reply makes function calls. Write them as lines of the plan.")
        plan = Plan.in_reply(reply.text)
        bindings = checker.check(plan, self._functions, variables)
        if not context.recorded(Note.PLAN_ACCEPTED):
            if holds_call(_literal_answer(plan), self.callables()):
                raise PlanRefused(
                    "It returns a tool call as text, which would not run. Make the call as a line of the plan."
                )
            self._look_ahead(plan, variables)
        if context.note(Note.PLAN_ACCEPTED, bindings=bindings)["bindings"] != bindings:
            raise RunFailed(
                f"The tools of {self.name} have changed since it wrote its plan, and arguments would now go to other "
                "parameters. Restore the earlier definition and retry, or start a new run."
            )
        return plan

    def _look_ahead(self, plan: Plan, variables: Mapping[str, object]) -> None:
        """Refuse a plan that can be seen to pass a limit, or to fail `check_call`, without making any of its calls."""
        ahead = Interpreter(plan, self._functions, variables).run()
        if ahead.overrun:
            raise PlanRefused(ahead.overrun.reason, ahead.overrun.line)
        for call in ahead.unmade:
            # The first measure is rough, and much quicker.
            if len(text_of(call.known)) > MAX_ARGUMENTS and len(call.function.arguments(call.known)) > MAX_ARGUMENTS:
                reason = f"The arguments of one call can have at most {MAX_ARGUMENTS:,} characters. Split it up."
                raise PlanRefused(reason, call.statement.lineno)
            if self.check_call:
                ahead_of_time = ProposedCall(call.function.tool.name, call.function.arguments(call.known))
                if fault := self.check_call(ahead_of_time):
                    raise PlanRefused(excerpt(str(fault), 2000), call.statement.lineno)


def _literal_answer(plan: Plan) -> str:
    """The plan's answer if its last line spells that out. One that is computed is checked when it is known."""
    match plan.statements[-1]:
        case ast.Return(value=ast.expr() as value) | ast.Assign(value=value) | ast.Expr(value=value):
            with suppress(ValueError, TypeError):
                answer = ast.literal_eval(value)
                return answer if isinstance(answer, str) else json.dumps(answer)
    return ""
