"""What a step's row says."""

import json
import re
from datetime import timedelta
from typing import Any

from agents.engine.calls import CallRecord
from agents.engine.events import EventType
from agents.patterns.context import Note
from agents.patterns.output import FINAL_ANSWER
from agents.patterns.planner import RESPOND
from agents.patterns.supervisor import TRANSFER
from agents.views.conversation import MessageStep
from agents.views.status import State
from agents.views.trace import Kind, Step
from approvals.calls.models import Choice, Status
from approvals.core.display.times import duration
from approvals.core.display.values import plain, with_amounts

LINE = 200
FENCE = re.compile(r"^```\w*$", re.MULTILINE)
MARKS = re.compile(r"^ *(#{1,6}|[-*>]) +|\*\*|`", re.MULTILINE)
"""Markdown's commonest, which are noise on one line."""
RULINGS: dict[str, str] = {
    Choice.DENY: "{by} denied it, so it did not run{again}.",
    Choice.REVISE: "{by} sent it back, so it did not run{again}.",
    Choice.MARK_DONE: "It was interrupted, and {by} confirmed that it took effect. Its result is not known.",
    Choice.MARK_FAILED: "It was interrupted, and {by} confirmed that it did not take effect.",
}
DEEDS: dict[str, str] = {
    Choice.APPROVE: "approved",
    Choice.EDIT: "edited it",
    Choice.DENY: "denied it",
    Choice.REVISE: "sent it back",
    Choice.ANSWER: "answered",
    Choice.MARK_DONE: "confirmed that it took effect",
    Choice.MARK_FAILED: "confirmed that it did not take effect",
    Choice.RETRY: "chose to try it again",
}
FINDINGS: dict[str, str] = {
    Choice.REVISE: "sent back",
    Choice.MARK_DONE: "found to have taken effect",
    Choice.MARK_FAILED: "found not to have taken effect",
    Choice.RETRY: "marked for a retry",
}
MOVES = {TRANSFER.name: "Hands the work on", RESPOND.name: "Ends the work", FINAL_ANSWER: "Gives its result"}
NOTES: dict[str, str] = {
    Note.PLAN_ACCEPTED: "Plan checked",
    Note.PLAN_REFUSED: "Plan refused",
    Note.CALL_REUSED: "Not repeated",
    Note.TRANSFER_REFUSED: "Transfer refused",
    Note.OUTPUT_ACCEPTED: "Result checked",
    Note.OUTPUT_REFUSED: "Result refused",
    Note.PARALLEL: "In parallel",
}


def one_line(text: str) -> str:
    """Enough to fill a row. The step's detail has all of it."""
    line = " ".join(text[: 2 * LINE].split())
    return f"{line[:LINE]}…" if len(line) > LINE or len(text) > 2 * LINE else line


def title_of(step: Step) -> str:
    match step.kind:
        case Kind.AGENT:
            return step.name
        case Kind.CALL:
            return step.call.tool
        case Kind.MODEL if step.plan:
            return step.plan.title
        case Kind.MODEL if step.writes_program:
            return "New plan" if step.replaces_program else "Written plan"
        case Kind.MODEL:
            return step.name if step.parent and step.parent.address.path != step.address.path else "Model"
        case _ if isinstance(step, MessageStep):
            return f"Message from {step.said.by}"
        case _:
            return NOTES.get(step.events[0].type, step.events[0].type)


def note_on(step: Step) -> str:
    if step.outage:
        return one_line(step.outage.data["error"])
    match step.kind:
        case Kind.AGENT:
            return one_line(step.opening["task"]) if step.parent else ""
        case Kind.CALL:
            asked = sum(event.type == EventType.THREAD_ASKED for event in step.thread)
            questions = f"{asked} question{'s' * (asked > 1)}" if asked else ""
            parts = [verdict_on(step.call), questions, summary_of(step.call), step.opening.get("plan_step")]
            return one_line(" · ".join(filter(None, parts)))
        case Kind.MODEL:
            return step.plan.changes if step.plan else one_line(_said(step))
        case _ if isinstance(step, MessageStep):
            return one_line(step.said.text)
        case Kind.NOTE if step.events[0].type == Note.PARALLEL:
            return f"{len(step.opening['after'])} transfers"
        case _:
            return one_line(str(step.opening.get("reason", "")))


def timing_of(step: Step, worked: timedelta, waited: timedelta) -> str:
    """How long it took or has waited. Of a step that went wrong, what became of it."""
    if isinstance(step, MessageStep) and not step.read_in:
        return "never read" if step.is_too_late else "not read yet"
    if step.state in (State.DONE, State.RUNNING):
        return "" if step.kind is Kind.NOTE else duration(worked)
    return f"waiting {duration(waited)}" if step.state is State.WAITING else step.state.replace("_", " ")


def summary_of(call: CallRecord) -> str:
    """From the arguments as they stand. A request's summary is out of date once they are edited."""
    if (summary := _asked_as(call)) and not call.edit:
        return summary
    arguments = readable(json.loads(call.as_given), call).items()
    return ", ".join(f"{name}: {plain(value, name)}" for name, value in arguments if value is not None)


def readable(value: Any, call: CallRecord) -> Any:
    """With amounts as numbers, so that they are shown with separators."""
    return with_amounts(value, _asked_as(call))


def _asked_as(call: CallRecord) -> str:
    asked = (event.data for event in call.of_type(EventType.REQUEST_OPENED))
    return next((str(each["summary"]) for each in asked if each["request"] == call.approval_id), "")


def verdict_on(call: CallRecord) -> str:
    """Such as "Edited by finance1, approved by finance2"."""
    parts = [f"edited by {call.edit['by']}"] if call.edit else []
    # An approval that is withdrawn or superseded closes a second time, by nobody.
    closings = {event.data["request"]: event.data for event in call.of_type(EventType.REQUEST_CLOSED)}
    parts += [
        f"{FINDINGS.get(each['action'], each['status'])} by {each['by']}" for each in closings.values() if each["by"]
    ]
    verdict = ", ".join(parts)
    return verdict[:1].upper() + verdict[1:]


def ruling_on(call: CallRecord) -> str:
    """Why a call ended without a result. The model is told the same, with the arguments spelled out."""
    assert call.end
    again = " again" if call.is_in_doubt else ""
    if "reason" in call.end.data:
        ruling = f"It did not run{again}. {call.end.data['reason']}"
    elif (closed := call.of_type(EventType.REQUEST_CLOSED)[-1].data)["status"] == Status.EXPIRED:
        ruling = f"Nobody decided in time, so it did not run{again}."
    else:
        ruling = RULINGS[closed["action"]].format(by=closed["by"], again=again)
    return f"{ruling} An earlier attempt was interrupted, and may have taken effect." if call.is_in_doubt else ruling


def _said(step: Step) -> str:
    if error := step.latest.get("error"):
        return str(error)
    if text := step.latest.get("text", "").strip():
        start = FENCE.sub("", text[: 4 * LINE])
        return start if step.writes_program else MARKS.sub("", start)
    names = dict.fromkeys(call["name"] for call in step.latest.get("calls", ()))
    listed = ", ".join(names)
    return MOVES.get(listed, f"Calls {listed}") if listed else ""
