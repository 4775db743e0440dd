"""What a run tells the lifecycle of a call, and how the lifecycle's transitions enter its journal."""

from collections.abc import Sequence
from dataclasses import replace

from agents.engine import store
from agents.engine.calls import CallRecord, calls_in, stored_arguments
from agents.engine.events import Address, Event, EventType
from agents.models import Run
from approvals.calls.models import Call, Choice, Kind, Outcome, Request, Status
from approvals.calls.sources import Origin, Transition

SOURCE = "run"
DECIDED = (Status.APPROVED, Status.DENIED, Status.ANSWERED)


def origin_of(run: Run, address: Address, call_id: str) -> Origin:
    return Origin(
        source=SOURCE,
        reference=address.step,
        call_id=call_id,
        agent=run.agent,
        owner_id=run.owner_id,
        starters=run.starters,
        senders=[name for name in dict.fromkeys(run.senders) if name not in run.starters],
        run_id=run.pk,
        path=list(address.path),
        task=run.task,
        link=run.get_absolute_url(),
        context=run.context,
    )


def events_of(transition: Transition) -> list[Event]:
    events, step = [], transition.call.reference
    if closed := transition.closed:
        last, was_edited = transition.decision, closed.revision > 1
        decisions = [last] if last and not was_edited else list(closed.decisions.select_related("by"))
        edits = [decision for decision in decisions if decision.action == Choice.EDIT]
        decided = decisions[-1] if closed.status in DECIDED else None
        data = {
            "request": str(closed.pk),
            "kind": closed.kind,
            "status": closed.status,
            "tool": closed.tool,
            **stored_arguments(closed.arguments, closed.given),
            "identity": closed.identity,
            "fingerprint": closed.fingerprint,
            "by": decided.by.username if decided else None,
            "action": decided.action if decided else None,
            "reason": decided.reason if decided else closed.closing_reason,
            "answer": decided.answer or None if decided else None,
            "edit": {"by": edits[-1].by.username, "reason": edits[-1].reason} if edits else None,
            **({"refusal": transition.refusal} if transition.refusal else {}),
        }
        events.append(Event.new(EventType.REQUEST_CLOSED, Address(step, tuple(closed.path)), **data))
    if opened := transition.opened:
        data = {"tool": opened.tool, "request": str(opened.pk), "kind": opened.kind, "summary": opened.summary}
        events.append(Event.new(EventType.REQUEST_OPENED, Address(step, tuple(opened.path)), **data))
    return events


def late_findings(run: Run, journal: Sequence[Event]) -> list[Event]:
    """What has come out about a run's calls since it ended. Its journal is closed, so these events are in none."""
    records = calls_in(journal) if run.has_ended else []
    unsettled = [record.latest["request"] for record in records if record.awaits_recovery]
    answered = Request.objects.filter(pk__in=unsettled, status=Status.ANSWERED).select_related("call")
    findings = [
        replace(event, at=request.closed_at or event.at)
        for request in answered
        for event in events_of(Transition(request.call, closed=request))
    ]
    return findings + _cut_off(records) if len(journal) < run.last_seq else findings


def calls_of(run: Run) -> list[CallRecord]:
    """A run's calls, with all that is known of them."""
    journal = store.read(run.pk)
    return calls_in([*journal, *late_findings(run, journal)])


def _cut_off(records: Sequence[CallRecord]) -> list[Event]:
    """A call with no end in a damaged journal would read as cancelled. Only its row can show that it never started."""
    endless = [record for record in records if record.outcome(run_ended=True) == Outcome.CANCELLED]
    rows = Call.objects.filter(pk__in=[record.id for record in endless], attempt=0)
    never_started = set(rows.exclude(requests__kind=Kind.RECOVERY).values_list("pk", flat=True))
    return [
        replace(
            Event.new(EventType.TOOL_INTERRUPTED, record.address, tool=record.tool, reason="its record is damaged"),
            at=record.events[-1].at,
        )
        for record in endless
        if record.id not in never_started
    ]
