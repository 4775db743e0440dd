"""The sentences that tell models how a call ended. Every agent above gets these words, and not a model's."""

from collections.abc import Sequence
from typing import Any

from agents.engine.calls import CallRecord
from agents.engine.events import Address, EventType
from agents.engine.journal import Journal
from agents.patterns.context import Result
from agents.tools.results import MAX_EXCERPT, as_text
from approvals.calls.models import Choice, Kind, Outcome, Status
from approvals.core.text import clipped, excerpt

MAX_LISTED = 100
MAX_LISTED_ARGUMENTS = 500
OUTCOME_SENTENCES = {
    Outcome.EXECUTED: "It ran.",
    Outcome.FAILED: "It was tried, and failed.",
    Outcome.UNKNOWN: "It was interrupted, and may or may not have taken effect.",
    Outcome.DENIED: "It was denied, and did not run.",
    Outcome.BLOCKED: "It was blocked, and did not run.",
}


def of_settled(call: CallRecord) -> str:
    closed = call.latest
    match closed["action"] if closed["status"] != Status.EXPIRED else None:
        case Choice.DENY:
            return f"Denied: {closed['by']} denied {_quoted(call)}. It {_did_not_run(call)}.{_reason(closed)}"
        case Choice.REVISE:
            # Later prompts repeat this, and must not have the call made a second time.
            return (
                f"Returned: {closed['by']} sent back {_quoted(call)}. It {_did_not_run(call)}, and is not banned. "
                f"Propose it again as the reason asks, unless a later call has done that.{_reason(closed)}"
            )
        case Choice.ANSWER:
            return f"Answered: {closed['by']} answered {_quoted(call)} with: {closed['answer']}"
        case Choice.MARK_DONE:
            return (
                f"Confirmed: {closed['by']} confirmed that {_quoted(call)} took effect, after it was interrupted. "
                f"Its result is not known.{_reason(closed)}"
            )
        case Choice.MARK_FAILED:
            return f"Failed: {closed['by']} confirmed that {_quoted(call)} did not take effect.{_reason(closed)}"
        case _:
            return f"Expired: nobody decided on {_quoted(call)} in time. It {_did_not_run(call)}."


def of_refusal(call: CallRecord, reason: str) -> str:
    return f"Blocked: {_quoted(call)} {_did_not_run(call)}. Reason: {reason}"


def of_permitted(journal: Journal) -> list[tuple[Address, str]]:
    """Each finished call that was approved, or allowed by a rule. No results: a tool's text could pose as ours."""
    leads = {
        start.address: "Allowed: a rule allowed"
        for start in journal.of_type(EventType.TOOL_STARTED)
        if start.data.get("rules")
    }
    for closed in journal.of_type(EventType.REQUEST_CLOSED):
        if (closed.data["kind"], closed.data["status"]) == (Kind.APPROVAL, Status.APPROVED):
            leads[closed.address] = f"Approved: {closed.data['by']} approved"
    calls = (CallRecord(journal.at(address.step)) for address in leads)
    return [
        (call.address, f"{leads[call.address]} {_listed(call, call.outcome(run_ended=False))}")
        for call in calls
        if call.end and call.end.type == EventType.TOOL_FINISHED
    ]


def of_unfinished_run(status: str, calls: Sequence[CallRecord]) -> str:
    """Stands for the answer of a failed or cancelled run, so that its follow-up does not repeat what took effect."""
    outcomes = [(call, call.outcome(run_ended=True)) for call in calls]
    outcomes = [(call, outcome) for call, outcome in outcomes if outcome in OUTCOME_SENTENCES]
    lead = f"(The system's record: this task ended as {status}, with no answer."
    if not outcomes:
        return f"{lead} No call ran.)"

    def importance(place: int) -> tuple[bool, bool, int]:
        call, outcome = outcomes[place]
        is_unsafe_to_repeat = any(not start.data["repeatable"] for start in call.of_type(EventType.TOOL_STARTED))
        return outcome == Outcome.UNKNOWN, is_unsafe_to_repeat, place

    kept = sorted(sorted(range(len(outcomes)), key=importance)[-MAX_LISTED:])
    lines = [f"- {_listed(*outcomes[place])}" for place in kept]
    if left_out := len(outcomes) - len(kept):
        lines.append(f"- {left_out} more calls are not listed.")
    advice = "Do not repeat a call that ran. Have one that may have taken effect checked before it is made again.)"
    return "\n".join([f"{lead} Nothing was undone. Its calls:", *lines, advice])


def with_history(call: CallRecord, ruling: str, outcome: Outcome) -> str:
    """`ruling`, after any edit of the call, and before any doubt that an earlier attempt leaves."""
    lines = [ruling]
    if edit := call.edit:
        proposed = call.proposed.get("given") or call.proposed["arguments"]
        change = f"from {_shortened(proposed)} to {_shortened(call.as_given)}"
        lines.insert(0, f"Edited: {edit['by']} changed {call.tool} {change}.{_reason(edit)}")
    if call.is_in_doubt and outcome != Outcome.EXECUTED:
        lines.append("An earlier attempt at it was interrupted, and may have taken effect.")
    return "\n".join(filter(None, lines))


def result_of(call: CallRecord) -> Result:
    assert call.end
    end = call.end.data
    ran = end["outcome"] == Outcome.EXECUTED and "result" in end
    said = end.get("error", "")
    if ran and "answered" not in end:
        text = "" if end["result"] is None else as_text(end["result"])
        said = excerpt(text, MAX_EXCERPT) if text.strip() else "Done. The tool returned nothing."
    message = "\n\n".join(part for part in (end.get("ruling"), said) if part)
    closings = (event.data for event in call.of_type(EventType.REQUEST_CLOSED))
    denial = next((each for each in closings if each["status"] == Status.DENIED), {})
    return Result(
        end["outcome"],
        message,
        end.get("result"),
        ran and end["exact"],
        end.get("decimals", ()),
        arguments=call.arguments,
        given=call.given,
        was_edited=bool(call.edit),
        was_tried=bool(call.starts),
        denial_reason=denial.get("reason") or "",
        was_sent_back=denial.get("action") == Choice.REVISE,
    )


def _listed(call: CallRecord, outcome: Outcome) -> str:
    return f"{call.tool} {clipped(call.as_given, MAX_LISTED_ARGUMENTS)}. {OUTCOME_SENTENCES[outcome]}"


def _did_not_run(call: CallRecord) -> str:
    return "did not run again" if call.is_in_doubt else "did not run"


def _quoted(call: CallRecord) -> str:
    """The tool's name and its arguments."""
    return f"{call.tool} {_shortened(call.as_given)}"


def _shortened(arguments: str) -> str:
    return excerpt(arguments, 2000)


def _reason(decision: dict[str, Any]) -> str:
    return f" Reason: {decision['reason']}" if decision["reason"] else ""
