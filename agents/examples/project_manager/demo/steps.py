"""The four steps that the demo model knows: how it words each, calls its tool, and reports the result."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any

from agents import Reply

from ...demo import Turn, call


@dataclass(frozen=True)
class Step(ABC):
    project: str

    @abstractmethod
    def __str__(self) -> str:
        """The step's line in a plan. The Executor is given only this, so it must read back as the same step."""

    @abstractmethod
    def propose(self, turn: Turn) -> Reply: ...

    @abstractmethod
    def report(self, result: dict[str, Any]) -> str:
        """Told from the result alone, because a reviewer may have changed what was proposed."""


@dataclass(frozen=True)
class Analyse(Step):
    def __str__(self) -> str:
        return f'Analyse the requirements of "{self.project}"'

    def propose(self, turn: Turn) -> Reply:
        return Reply(calls=call("analyze_requirements", project_description=turn.section("overall_task")))

    def report(self, result: dict[str, Any]) -> str:
        return (
            f"Estimated {result['estimated_hours']} hours, at {result['complexity']} complexity. "
            f"Requirements: {'; '.join(result['requirements'])}."
        )


@dataclass(frozen=True)
class Design(Step):
    def __str__(self) -> str:
        return f'Create a design for "{self.project}"'

    def propose(self, turn: Turn) -> Reply:
        analysed = re.search(r" complexity\. Requirements: ([^.]+)", turn.section("steps_done"))
        requirements = analysed[1].split("; ") if analysed else [turn.section("overall_task")]
        return Reply(calls=call("create_design", project_name=self.project, requirements=requirements))

    def report(self, result: dict[str, Any]) -> str:
        return f"Stored design {result['id']}: {result['architecture']}, made of {listed(result['components'])}."


@dataclass(frozen=True)
class Allocate(Step):
    amount: Decimal
    department: str

    def __str__(self) -> str:
        return f'Allocate ${self.amount:,} from {self.department} to "{self.project}"'

    def propose(self, turn: Turn) -> Reply:
        after_denial = any(verdict.kind == "Denied" for verdict in turn.decisions)
        lead = "The earlier request was denied, so I am asking for" if after_denial else f"{self.project} needs"
        return Reply(
            f"{lead} ${self.amount:,} from the {self.department} budget.",
            call("allocate_budget", project_name=self.project, amount=self.amount, department=self.department),
        )

    def report(self, result: dict[str, Any]) -> str:
        return (
            f"Allocated ${Decimal(result['amount']):,} to {result['project']} from {result['department']}, "
            f"which has ${Decimal(result['balance_left']):,} left."
        )


@dataclass(frozen=True)
class Assign(Step):
    members: tuple[str, ...]
    start: date

    def __str__(self) -> str:
        return f'Assign {listed(self.members)} to "{self.project}" from {self.start}'

    def propose(self, turn: Turn) -> Reply:
        return Reply(
            calls=call("assign_team", project_name=self.project, team_members=self.members, start_date=self.start)
        )

    def report(self, result: dict[str, Any]) -> str:
        return f"Assigned {listed(result['members'])} to {result['project']} from {result['start_date']}."


def listed(items: Sequence[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last
