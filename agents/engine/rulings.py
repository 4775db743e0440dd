"""What models are told of a call's end. A ruling reaches every agent above in these words, not a model's."""

from typing import Any

from agents.engine.calls import Call
from agents.engine.entries import Type
from agents.patterns.context import Result
from agents.tools.results import MAX_EXCERPT, as_text
from approvals.models import Choice, Outcome, Status
from approvals.text import excerpt


def of_settled(call: Call) -> str:
    closed = call.latest
    match closed["action"] if closed["status"] != Status.EXPIRED else None:
        case Choice.DENY:
            return f"Denied: {closed['by']} denied {_named(call)}. It did not run.{_because(closed)}"
        case Choice.ANSWER:
            return f"Answered: {closed['by']} answered {_named(call)} with: {closed['answer']}"
        case Choice.MARK_DONE:
            return (
                f"Confirmed: {closed['by']} confirmed that {_named(call)} took effect, after it was interrupted. "
                f"Its result is not known.{_because(closed)}"
            )
        case Choice.MARK_FAILED:
            return f"Failed: {closed['by']} confirmed that {_named(call)} did not take effect.{_because(closed)}"
        case _:
            return f"Expired: nobody decided on {_named(call)} in time. It did not run."


def of_refusal(call: Call, reason: str) -> str:
    return f"Blocked: {_named(call)} did not run. Reason: {reason}"


def with_doubt(call: Call, ruling: str) -> str:
    """For a call that ends without running, if it had been interrupted and was to be tried again."""
    if call.of_type(Type.TOOL_INTERRUPTED) and call.latest.get("action") not in (Choice.MARK_DONE, Choice.MARK_FAILED):
        return f"{ruling}\nAn earlier attempt at it was interrupted, and may have taken effect."
    return ruling


def with_edit(call: Call, ruling: str = "") -> str:
    if not (edit := call.edit):
        return ruling
    change = f"from {_brief(call.proposed['arguments'])} to {_brief(call.arguments)}"
    return f"Edited: {edit['by']} changed {call.tool} {change}.{_because(edit)}\n{ruling}".strip()


def result_of(end: dict[str, Any]) -> Result:
    ran = end["outcome"] == Outcome.EXECUTED and "result" in end
    said = end.get("error", "")
    if ran and "answered" not in end:
        text = "" if end["result"] is None else as_text(end["result"])
        said = excerpt(text, MAX_EXCERPT) if text.strip() else "Done. The tool returned nothing."
    message = "\n\n".join(part for part in (end.get("ruling"), said) if part)
    return Result(end["outcome"], message, end.get("result"), ran and end["exact"], end.get("decimals", ()))


def _named(call: Call) -> str:
    return f"{call.tool} {_brief(call.arguments)}"


def _brief(arguments: str) -> str:
    return excerpt(arguments, 2000)


def _because(decision: dict[str, Any]) -> str:
    return f" Reason: {decision['reason']}" if decision["reason"] else ""
