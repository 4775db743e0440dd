"""How a run ends. Nothing follows `run.finished`."""

from collections.abc import Sequence

from django.utils import timezone

from agents.engine import events, lease
from agents.engine.calls import calls_in
from agents.engine.events import Address, Entry, Type
from agents.models import Run, RunStatus
from approvals import actions
from approvals.accounts.actor import SYSTEM, Actor
from approvals.audit import chain
from approvals.audit.models import Action
from approvals.models import Outcome, Request
from approvals.notifications import outbox
from approvals.notifications.facts import FinishedRun
from approvals.text import excerpt, storable

MAX_LISTED = 20


def withdraw_requests(run: Run, reason: str, by: Actor = SYSTEM) -> None:
    for request in Request.objects.unclaimed().filter(run_id=run.pk):
        actions.withdraw(request, reason, by=by)


def end(run: Run, status: RunStatus, unwritten: Sequence[Entry] = (), *, answer: str = "", error: str = "") -> None:
    """Inside an audited transaction, with `run` locked."""
    events.append(run, unwritten, worked=run.worked)
    withdraw_requests(run, f"The run {status}. Nothing more ran.")
    run, journal = events.lock(run.pk), events.read(run.pk)
    calls = calls_in(journal)
    claimed = Request.objects.filter(claimed_at__isnull=False, outcome=Outcome.PENDING)
    for request in claimed.filter(run_id=run.pk):
        actions.record_outcome(request, Outcome.UNKNOWN, "The run ended before the call's outcome was recorded.")
    if error and calls:
        outcomes = [f"{call.tool} ({call.outcome(run_ended=True)})" for call in calls]
        earlier = f"{len(calls) - MAX_LISTED} earlier calls, " if len(calls) > MAX_LISTED else ""
        error += f"\nWork so far: {earlier}{', '.join(outcomes[-MAX_LISTED:])}."
    elif error and (reports := [entry.data["answer"] for entry in journal if entry.type == Type.AGENT_FINISHED]):
        error += f"\nWork so far: no calls. The last report was: {excerpt(reports[-1], 2000)}"
    outcome = {"status": status, "answer": storable(answer), "error": storable(error)}
    closing = {"finished_at": timezone.now(), "waiting_on": "", "wake_at": None, **lease.released(run)}
    journal += events.append(run, [Entry.new(Type.RUN_FINISHED, Address(), **outcome)], **outcome, **closing)
    details = {name: excerpt(text, 4000) for name, text in outcome.items()}
    chain.record(
        Action.RUN_FINISHED,
        SYSTEM,
        run.subject,
        run=str(run.pk),
        agent=run.agent,
        journal=events.digest(journal),
        **details,
    )
    path = run.get_absolute_url()
    outbox.run_finished(FinishedRun(run.pk, run.agent, status, path, run.started_at, run.finished_at, run.starters))
