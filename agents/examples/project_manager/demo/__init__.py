"""The rules that play this system's model when no real one is configured."""

import json
import re
from decimal import Decimal

from ...demo import DemoModel, Turn, Verdict
from ...phrasebook import Clause, listed
from .sentences import MEANWHILE, OFFERS, dollars, project, read_task
from .steps import NOT_DONE, Executor, split_off_edit, worded


class ProjectManagerDemo(DemoModel):
    def answer(self, turn: Turn) -> str:
        if turn.agent == "Executor":
            return Executor(turn).report()
        return {"research_agent": research, "Planner": plan, "Replanner": replan}.get(turn.agent, supervise)(turn)


def supervise(turn: Turn) -> str:
    clauses = read_task(turn.task)
    transfers = [("research_agent", clause.text) for clause in clauses if clause.kind == "question"]
    if work := [clause.text for clause in clauses if clause.kind != "question"]:
        transfers.append(("project_execution_agent", ", then ".join(work) if transfers else turn.task))
    if MEANWHILE.search(turn.task):
        return "\n\n".join(turn.transfer_together(transfers, "These do not depend on each other."))
    return "\n\n".join(turn.transfer(agent, part, f"This is for {agent}.") for agent, part in transfers)


def research(turn: Turn) -> str:
    edit, result = split_off_edit(turn.call("search_info", query=turn.task))
    if verdict := Verdict.read(result):
        return f"I could not search the notes. {verdict}"
    if not (notes := json.loads(result)):
        return "The company's notes have nothing on that, and the demo model knows nothing else."
    best, *others = notes
    related = f" Related notes: {'; '.join(note['title'] for note in others)}." if others else ""
    return f'From the note "{best["title"]}": {best["text"]}{related}{edit}'


def plan(turn: Turn) -> str:
    return turn.call("plan", steps=[worded(step) for step in read_task(turn.task) if step.kind != "heading"])


def replan(turn: Turn) -> str:
    done = re.findall(r"^Step \d+: (.*)\nReport: (.*)", turn.section("steps_done"), re.MULTILINE)
    remaining = re.findall(r"^- (.*)", turn.section("steps_remaining"), re.MULTILINE)
    last = turn.decisions[-1] if turn.decisions else None
    revised = second_try(last) if last else None
    if last and last.kind == "Returned":  # it may repeat a step, so only straight after that step
        is_due = done[-1][1].startswith(NOT_DONE) and str(last) in done[-1][1]
    else:
        is_due = revised not in [*dict(done), *remaining]
    if revised and is_due:
        return turn.call("plan", "The reviewer's reason allows another request.", steps=[revised, *remaining])
    if remaining:
        return turn.call("plan", steps=remaining)
    return turn.call("respond", response=_sum_up(read_task(turn.task), done))


def second_try(verdict: Verdict) -> str | None:
    """A smaller request, or one to another department, if a denial's reason is understood and offers that.

    One that was sent back with a note that offers neither is made again as it was.
    """
    if not verdict.is_denial or verdict.tool != "allocate_budget" or not verdict.arguments:
        return None
    name, amount, department = (verdict.arguments[each] for each in ("project_name", "amount", "department"))
    offers = OFFERS.read_if_known(verdict.reason)
    smaller = min([Decimal(amount), *(dollars(offer["AMOUNT"]) for offer in offers if offer["AMOUNT"])])
    other = next((offer["DEPARTMENT"].lower() for offer in offers if offer["DEPARTMENT"]), department)
    if not smaller or (verdict.kind == "Denied" and (smaller, other) == (Decimal(amount), department)):
        return None
    return worded(Clause("allocate", "", {"PROJECT": name, "AMOUNT": str(smaller), "DEPARTMENT": other}))


def _sum_up(steps: list[Clause], done: list[tuple[str, str]]) -> str:
    names = list(dict.fromkeys(f'"{project(step["PROJECT"])}"' for step in steps if step["PROJECT"]))
    budgets = [report for step, report in done if step.startswith("Allocate ")]
    subject = f"the work on {listed(names)}" if names else "the work"
    if all(report.startswith(NOT_DONE) for _, report in done):
        headline = f"None of {subject} was done."
    else:
        unfunded = budgets and all(report.startswith(NOT_DONE) for report in budgets)
        headline = f"Finished {subject}{' without a budget' if unfunded else ''}."
    return "\n".join([f"{headline}\n", *(f"- {report}" for _, report in done)])
