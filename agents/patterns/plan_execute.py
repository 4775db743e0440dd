"""`PlanExecute`: an agent that plans, executes one step, and replans."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Self, Unpack

from pydantic import BaseModel

from agents.patterns import prompts
from agents.patterns.agent import Agent
from agents.patterns.base import Options, Pattern
from agents.patterns.context import Brief, Context, Note, RunFailed
from agents.patterns.conversation import Conversation, paragraphs, section
from agents.patterns.planner import MAX_STEPS, Progress, ask_planner
from agents.tools.definition import AnyTool
from agents.tools.mcp.server import MCPServer
from approvals.core.text import excerpt

MAX_REPORT = 4000


class PlanExecute(Pattern):
    """A Planner makes steps, an Executor does the first, and a Replanner revises the rest or ends the work."""

    def __init__(
        self,
        name: str,
        *,
        tools: Iterable[AnyTool | MCPServer] = (),
        max_replans: int = 20,
        output: type[BaseModel] | None = None,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(name, **options)
        self._take_tools(tools)
        self._take_output(output)
        self.max_replans = self._positive("max_replans", max_replans)
        self._executor = Agent(
            "Executor",
            tools=self.tools.values(),
            instructions=self.instructions,
            prepare_messages=self.prepare_messages,
            max_turns=self.max_turns,
        )
        self._executor.duty = prompts.EXECUTOR

    def with_tools(self, tools: Iterable[AnyTool]) -> Self:
        agent = super().with_tools(tools)
        agent._executor = self._executor.with_tools(agent.tools.values())
        return agent

    def run(self, context: Context, brief: Brief) -> str:
        reports: list[str] = []
        # What was decided before this agent began is in its background already.
        earlier_decisions, earlier_rulings = len(context.decisions()), len(context.rulings())
        most_steps = context.allowance(self.max_replans) + 1

        def background(later: Sequence[str] = ()) -> str:
            return paragraphs(
                brief.background,
                section("steps_done", paragraphs(*reports)),
                section("steps_remaining", _listed(later)),
                prompts.decisions(context.decisions()[earlier_decisions:]),
            )

        def room() -> int:
            return math.ceil(min(most_steps - len(reports), MAX_STEPS))

        decision = self._ask_planner(context, "Planner", prompts.PLANNER, brief, Progress(room()))
        while isinstance(decision, list):
            if room() < 1 and not context.is_replaying():
                raise RunFailed(f"{self.name} reached its limit of {self.max_replans} replans (max_replans).")
            step, *later = context.note(Note.PLAN_UPDATED, steps=decision, done=len(reports))["steps"]
            # A plan on record may be longer than the limit now allows. It was accepted, so it may be finished.
            most_steps = max(most_steps, len(reports) + 1 + len(later))
            overall = paragraphs(section("overall_task", brief.task), background())
            report = context.delegate(self._executor, Brief(step, overall, brief.history))
            reports.append(f"Step {len(reports) + 1}: {step}\nReport: {excerpt(report, MAX_REPORT)}")
            dropped = f"These steps were dropped from the plan:\n{_listed(later)}" if later else ""
            summary = paragraphs(*reports, dropped, *context.rulings()[earlier_rulings:])
            so_far, progress = replace(brief, background=background(later)), Progress(room(), summary, not later)
            decision = self._ask_planner(context, "Replanner", prompts.REPLANNER, so_far, progress)
        return decision

    def _ask_planner(self, context: Context, role: str, duty: str, brief: Brief, progress: Progress) -> list[str] | str:
        rules = paragraphs(prompts.for_planner(duty, self.tools.values()), prompts.step_limit(progress.room))
        system = paragraphs(self.instructions, prompts.ending_with(self.output, rules))
        conversation = Conversation(system, brief, context.started)
        return ask_planner(context, role, conversation, progress, self.callables(), self.output)


def _listed(steps: Sequence[str]) -> str:
    return "\n".join(f"- {step}" for step in steps)
