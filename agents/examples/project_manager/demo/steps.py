"""The demo's Executor: how each of the four steps is worded in a plan, carried out and reported."""

import json
import re
from decimal import Decimal
from typing import Any

from ...demo import Stop, Turn, Verdict
from ...phrasebook import Clause, listed
from ..company import OPENING_BALANCES
from .sentences import TASKS, day, dollars, people, project

NOT_DONE = "Not done"
QUESTIONS = {
    "PROJECT": "Which project is this for: {step}?",
    "AMOUNT": "How many dollars should this be: {step}?",
    "DEPARTMENT": "Which department should pay for this: {step}?",
    "DATE": "From which date, as YYYY-MM-DD, should this be: {step}?",
}


def worded(step: Clause) -> str:
    """The step's line in a plan. The Executor is given only this, so it reads back as the same step."""

    def then(word: str, value: object) -> str:
        return f" {word} {value}" if value else ""

    name = step["PROJECT"] and f'"{project(step["PROJECT"])}"'
    match step.kind:
        case "analyse":
            return f"Analyse the requirements{then('of', name)}"
        case "design":
            return f"Create a design{then('for', name)}"
        case "assign":
            start = step["DATE"] and day(step["DATE"])
            return f"Assign {listed(people(step['NAMES']))}{then('to', name)}{then('from', start)}"
    amount = f"${dollars(step['AMOUNT']):,}" if step["AMOUNT"] else "a budget"
    return f"Allocate {amount}{then('from', step['DEPARTMENT'].lower())}{then('to', name)}"


class Executor:
    """It reports from results alone, because a reviewer may have changed what was proposed."""

    def __init__(self, turn: Turn) -> None:
        self._turn, (self._step,) = turn, TASKS.read(turn.task)
        self._edit = ""

    def report(self) -> str:
        return str(getattr(self, f"_{self._step.kind}")()) + self._edit

    def _analyse(self) -> str:
        result = self._call("analyze_requirements", project_description=self._turn.section("overall_task"))
        return (
            f"Estimated {result['estimated_hours']} hours, at {result['complexity']} complexity. "
            f"Requirements: {'; '.join(result['requirements'])}."
        )

    def _design(self) -> str:
        analysed = re.findall(r" complexity\. Requirements: ([^.]+)", self._turn.section("steps_done"))
        requirements = analysed[-1].split("; ") if analysed else [self._turn.section("overall_task")]
        result = self._call("create_design", project_name=project(self._value("PROJECT")), requirements=requirements)
        return f"Stored design {result['id']}: {result['architecture']}, made of {listed(result['components'])}."

    def _allocate(self) -> str:
        name, amount = project(self._value("PROJECT")), dollars(self._value("AMOUNT"))
        department = self._value("DEPARTMENT", list(OPENING_BALANCES)).lower()
        denials = (verdict for verdict in self._turn.decisions if verdict.is_denial)
        fates = [each.kind.lower() for each in denials if each.arguments.get("project_name") == name]
        lead = f"An earlier request was {fates[-1]}, so I am asking for" if fates else f"{name} needs"
        saying = f"{lead} ${amount:,} from the {department} budget."
        result = self._call("allocate_budget", saying, project_name=name, amount=amount, department=department)
        return (
            f"Allocated ${Decimal(result['amount']):,} to {result['project']} from {result['department']}, "
            f"which has ${Decimal(result['balance_left']):,} left."
        )

    def _assign(self) -> str:
        name, members = project(self._value("PROJECT")), people(self._step["NAMES"])
        written = self._value("DATE")
        result = self._call("assign_team", project_name=name, team_members=members, start_date=day(written) or written)
        return f"Assigned {listed(result['members'])} to {result['project']} from {result['start_date']}."

    def _value(self, slot: str, options: list[str] | None = None) -> str:
        """From the step, or else from a person."""
        if self._step[slot]:
            return self._step[slot]
        question = QUESTIONS[slot].format(step=self._turn.task)
        verdict = Verdict.read(self._turn.call("ask_human", question=question, options=options))
        if not verdict or verdict.kind != "Answered":
            raise Stop(f"{NOT_DONE}: {self._turn.task}. I asked for the {slot.lower()}. {verdict}")
        if not TASKS.fills(slot, answer := verdict.reason.strip().removesuffix(".")):
            raise Stop(
                f'{NOT_DONE}: {self._turn.task}. I could not read "{" ".join(answer.split())}" as the {slot.lower()}.'
            )
        return answer

    def _call(self, tool: str, saying: str = "", /, **arguments: object) -> Any:
        self._edit, result = split_off_edit(self._turn.call(tool, saying, **arguments))
        if verdict := Verdict.read(result):
            raise Stop(
                f"{'Done' if verdict.kind == 'Confirmed' else NOT_DONE}: {self._turn.task}. {verdict}{self._edit}"
            )
        return json.loads(result)


def split_off_edit(result: str) -> tuple[str, str]:
    """A remark on the reviewer's edit, if there was one, and what became of the call."""
    edit, _, rest = result.rpartition("\n\n")
    return (f" {Verdict.read(edit)}", rest) if edit.startswith("Edited: ") else ("", result)
