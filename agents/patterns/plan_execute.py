from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Unpack

from agents.patterns import prompts
from agents.patterns.agent import Agent
from agents.patterns.base import Options, Pattern
from agents.patterns.context import Brief, Context, Note
from agents.patterns.conversation import Conversation, paragraphs, section
from agents.patterns.planning import PLAN, RESPOND, consult
from agents.tools.definition import AnyTool
from agents.tools.signature import Signature
from approvals.text import excerpt

MAX_REPORT = 4000


class PlanExecute(Pattern):
    """A Planner makes steps, an Executor does the first, and a Replanner revises the rest or ends the work."""

    def __init__(
        self, name: str, *, tools: Iterable[AnyTool] = (), max_replans: int = 20, **options: Unpack[Options]
    ) -> None:
        super().__init__(name, **options)
        self._take_tools(tools)
        self.max_replans = self._positive("max_replans", max_replans)
        self._executor = Agent(
            "Executor",
            tools=self.tools.values(),
            instructions=paragraphs(self.instructions, prompts.EXECUTOR),
            prepare_messages=self.prepare_messages,
            max_turns=self.max_turns,
        )

    def run(self, context: Context, brief: Brief) -> str:
        reports: list[str] = []
        decision = self._consult(context, "Planner", prompts.PLANNER, brief, [PLAN])
        while "steps" in decision:
            context.limit(
                len(reports) - 1,
                self.max_replans,
                f"{self.name} reached its limit of {self.max_replans} replans (max_replans).",
            )
            step, *later = context.note(Note.PLAN_UPDATED, steps=decision["steps"], done=len(reports))["steps"]
            background = paragraphs(section("overall_task", brief.task), _progress(context, brief, reports, later=()))
            report = context.delegate(self._executor, Brief(step, background, brief.history))
            reports.append(f"Step {len(reports) + 1}: {step}\nReport: {excerpt(report, MAX_REPORT)}")
            progress = replace(brief, background=_progress(context, brief, reports, later))
            decision = self._consult(context, "Replanner", prompts.REPLANNER, progress, [PLAN, RESPOND])
        return str(decision["response"])

    def _consult(
        self, context: Context, role: str, duty: str, brief: Brief, choices: Sequence[Signature]
    ) -> dict[str, Any]:
        tools = "\n".join(
            f"- {name}({', '.join(tool.signature.annotations)}): {' '.join(tool.signature.description.split())}"
            for name, tool in self.tools.items()
        )
        system = paragraphs(self.instructions, duty, section("tools", tools))
        return consult(context, role, Conversation(system, brief), choices)


def _progress(context: Context, brief: Brief, reports: Sequence[str], later: Sequence[str]) -> str:
    # What was decided before this agent began is in its background already.
    rulings = [ruling for ruling in context.rulings() if ruling not in brief.background]
    return paragraphs(
        brief.background,
        section("steps_done", paragraphs(*reports)),
        section("steps_remaining", "\n".join(f"- {step}" for step in later)),
        prompts.decisions(rulings),
    )
