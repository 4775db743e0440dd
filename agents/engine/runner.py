"""Advances a run: leases it, replays it from the top, and goes on until it ends or must wait."""

import logging
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile

from django.db import Error as DatabaseError
from django.db import connection
from django.utils import timezone

from agents import registry
from agents.engine import answers, dispatch, lease, model_messages, secrets, steering, store, sweeper, tool_step
from agents.engine.calls import CRASH, CallRecord, Phase, calls_in
from agents.engine.context import run_agent
from agents.engine.events import Address, Event, EventType, JournalDigest
from agents.engine.exceptions import Cancelled, HandOver, LeaseLost, Waiting
from agents.engine.journal import DAMAGED, PROGRESS, Journal
from agents.engine.lease import Lease
from agents.engine.tool_runner import USER_ERRORS
from agents.engine.transitions import calls_of, events_of, origin_of
from agents.models import JOURNAL_FORMAT, Run, RunStatus, WaitingOn
from agents.patterns.context import Brief, Note, RunFailed
from agents.tools.errors import describe
from approvals.accounts.actor import SYSTEM, Actor
from approvals.audit import chain
from approvals.audit.chain import audited
from approvals.audit.models import Action
from approvals.calls import lifecycle
from approvals.calls.deadlines import fire_deadlines
from approvals.calls.models import Call, Outcome, State
from approvals.core import signals
from approvals.core.errors import Conflict, Paused
from approvals.core.text import excerpt, storable
from approvals.core.transactions import fault_point

logger = logging.getLogger(__name__)

MAX_CRASHES = 3
MAX_INTERRUPTIONS = 25
"""At one step, wherever the run was. It ends a run that Sayso's own code, or the database, can never get past."""
MAX_LISTED = 20
OUTAGE_PATIENCE = 120
POLL = 0.1


def advance(run_id: uuid.UUID | None = None) -> None:
    """That run, or else the one whose turn it is. Safe to call any number of times, from anywhere."""
    with lease.leased(run_id) as held, suppress(LeaseLost):
        if not held:
            return
        journal = None
        try:
            journal = Journal(held)
            try:
                while not _replay_once(journal):
                    pass
            except Cancelled:
                _end(journal, RunStatus.CANCELLED)
        except DatabaseError as error:
            logger.warning("Run %s waits for the database: %r", held.run.pk, error)
            _outlast_outage(held, journal.unwritten if journal else [])


def drive(run_id: uuid.UUID) -> Run:
    """Advance one run without a worker, for a terminal, a script or a test, until it ends or needs a person.

    Reviewers' questions are answered before it returns.
    A worker elsewhere may take the run first, and then this waits for it.
    """
    while True:
        sweeper.take_back_abandoned()
        fire_deadlines()
        advance(run_id)
        run = Run.objects.get(pk=run_id)
        needs_a_person = run.status == RunStatus.WAITING and run.waiting_on != WaitingOn.MODEL
        if run.has_ended or lease.stopping.is_set() or (needs_a_person and not answers.answer_here(run_id)):
            return run
        if run.format > JOURNAL_FORMAT:
            raise Conflict(
                "A later release of Sayso began this run. Upgrade this installation, or leave it to a worker."
            )
        if run.status == RunStatus.QUEUED and Run.objects.paused().filter(pk=run_id).exists():
            raise Paused(f"An operator has paused {run.agent}. A worker goes on with the run once it is resumed.")
        time.sleep(POLL)


def cancel_calls(run: Run, reason: str, by: Actor = SYSTEM) -> list[Event]:
    """Give up each of a run's calls that is neither over nor in flight. Returns the events for its journal."""
    open_calls = Call.objects.filter(run_id=run.pk, state__in=[*State.before_the_claim(), State.UNKNOWN])
    ids = list(open_calls.filter(is_abandoned=False).order_by("reference").values_list("pk", flat=True))
    return [event for id in ids for event in events_of(lifecycle.cancel(id, reason, by=by))]


def end_run(
    run: Run,
    status: RunStatus,
    known: Sequence[Event],
    digest: JournalDigest,
    unwritten: Sequence[Event] = (),
    *,
    answer: str = "",
    error: str = "",
) -> None:
    """Inside an audited transaction, with `run` locked. `known` and its `digest` were read before the lock."""
    newer = store.read(run.pk, after=len(known)) if run.last_seq > len(known) else []
    is_whole = len(known) + len(newer) == run.last_seq
    last = list(unwritten)
    if status != RunStatus.COMPLETED:
        last += _interrupt_calls(run, calls_in([*known, *newer, *last]) if is_whole else [])
        last += cancel_calls(run, f"The run {status}. Nothing more ran.")
    if error and is_whole:
        error += _work_so_far([*known, *newer, *last])
    outcome = {"status": status, "answer": storable(answer), "error": storable(error)}
    accepted = (event for event in (*known, *last) if event.type == Note.OUTPUT_ACCEPTED)
    if status == RunStatus.COMPLETED and any(len(event.address.path) == 1 for event in accepted):  # the top agent's
        outcome["output"] = answer
    closing = {"finished_at": timezone.now(), "waiting_on": "", "wake_at": None, "worked": run.worked}
    if status != RunStatus.FAILED or not is_whole:  # so it cannot be retried
        closing["secrets"] = ""
    last.append(Event.new(EventType.RUN_FINISHED, Address(), **outcome))
    written = store.append(run, last, **outcome, **closing, **lease.released(run))
    digest.add([*newer, *written] if is_whole else newer)  # of as much as can be read
    details = {name: excerpt(text, 4000) for name, text in outcome.items()}
    chain.record(
        Action.RUN_FINISHED, SYSTEM, run.subject, run=str(run.pk), agent=run.agent, journal=str(digest), **details
    )
    signals.run_finished.send(run)


def _replay_once(journal: Journal) -> bool:
    """One pass from the top. False if a decision came in meanwhile, so that it needs another."""
    try:
        try:
            _require_fit_to_go_on(journal)
            answer = run_agent(journal, registry.registered[journal.run.agent], _brief(journal.run))
        except Waiting as waiting:
            return _park(journal, waiting)
        except HandOver as hand_over:
            with journal.committing() as changes:
                changes |= lease.released(journal.run) | dispatch.queued() | {"build": hand_over.build}
            return True
    except RunFailed as failure:
        _end(journal, RunStatus.FAILED, error=str(failure))
    except DatabaseError:
        raise  # says nothing of the run
    except USER_ERRORS as error:
        logger.exception("Run %s failed", journal.run.pk)
        _end(journal, RunStatus.FAILED, error=f"The agent's code raised {excerpt(describe(error), 2000)}")
    else:
        _end(journal, RunStatus.COMPLETED, answer=answer)
    return True


def _require_fit_to_go_on(journal: Journal) -> None:
    if journal.run.cancelled_by:
        raise Cancelled
    if journal.is_damaged:
        raise RunFailed(DAMAGED)
    secrets.decrypt(journal.run)  # so that it fails before a call is claimed
    at_this_step = takewhile(lambda event: event.type not in PROGRESS, reversed(journal.stored))
    interruptions = [event.data.get("during") for event in at_this_step if event.type == EventType.RUN_INTERRUPTED]
    if len(crashes := list(filter(None, interruptions))) >= MAX_CRASHES:
        where = " or ".join(dict.fromkeys(crashes))
        advice = "See whether that code exits, crashes or runs out of memory, then retry."
        raise RunFailed(f"Its worker died or froze {len(crashes)} times while this run was in {where}. {advice}")
    if len(interruptions) >= MAX_INTERRUPTIONS:
        cause, advice = "by a lost worker or by the database", "Find the cause in the workers' logs, then retry."
        raise RunFailed(f"It was interrupted {len(interruptions)} times at the same step, {cause}. {advice}")
    if len(crashes) == MAX_CRASHES - 1:
        journal.lease.begin_last_try()


def _brief(run: Run) -> Brief:
    history: list[tuple[str, str]] = []
    for earlier in run.followed():
        if earlier.status == RunStatus.COMPLETED:
            answer = excerpt(earlier.answer, 8000) or "(no answer)"
        elif len(store.read(earlier.pk)) < earlier.last_seq:
            answer = f"(This task ended as {earlier.status}. Its record is damaged, so any of it may have been done.)"
        else:
            answer = model_messages.of_unfinished_run(earlier.status, calls_of(earlier))
        history.append((steering.task_with_messages(earlier), answer))
    return Brief(run.task, history=history)


def _park(journal: Journal, waiting: Waiting) -> bool:
    if journal.run.status == RunStatus.WAITING:  # the commit that opened its request parked it too
        return True
    fault_point("park")
    with journal.committing() as changes:
        if journal.has_news and waiting.is_for_people:
            return False
        changes |= lease.parked(journal.run, waiting.on, waiting.seconds)
    return True


def _end(journal: Journal, status: RunStatus, *, answer: str = "", error: str = "") -> None:
    known = list(journal.stored)
    digest = JournalDigest(known)
    with audited():
        run = journal.lock()
        run.worked = journal.worked
        if run.cancelled_by:
            status, answer, error = RunStatus.CANCELLED, "", ""
        end_run(run, status, known, digest, journal.unwritten, answer=answer, error=error)


def _interrupt_calls(run: Run, records: Sequence[CallRecord]) -> list[Event]:
    """A run that ends leaves no call in flight: an operator is asked about each that may have taken effect."""
    events = []
    for record in records:
        if record.phase is not Phase.INTERRUPTED:
            continue
        cause = CRASH if record.events[-1].type == EventType.TOOL_STARTED else record.interruption["reason"]
        if record.events[-1].type == EventType.TOOL_STARTED:
            events.append(Event.new(EventType.TOOL_INTERRUPTED, record.address, tool=record.tool, reason=cause))
        if not (record.starts[-1].get("read_only") or record.is_unsent):
            origin = origin_of(run, record.address, record.id)
            events += events_of(lifecycle.interrupt(origin, cause, routine=record.as_validated()))
        elif record.has_row:  # which must not stay running
            end = {
                "tool": record.tool,
                "outcome": Outcome.FAILED,
                "error": f"Error: {record.tool} gave no result: {cause}.",
            }
            events.append(Event.new(EventType.TOOL_FINISHED, record.address, **end))
            lifecycle.finish(record.id, Outcome.FAILED, end["error"])
    for call in Call.objects.filter(run_id=run.pk, state=State.RUNNING):  # which a damaged journal cannot tell of
        events += events_of(lifecycle.interrupt(origin_of(run, Address(call.reference), call.pk), CRASH))
    return events


def _work_so_far(journal: Sequence[Event]) -> str:
    if calls := calls_in(journal):
        outcomes = [f"{call.tool} ({call.outcome(run_ended=True)})" for call in calls]
        earlier = f"{len(calls) - MAX_LISTED} earlier calls, " if len(calls) > MAX_LISTED else ""
        return f"\nWork so far: {earlier}{', '.join(outcomes[-MAX_LISTED:])}."
    if reports := [event.data["answer"] for event in journal if event.type == EventType.AGENT_FINISHED]:
        return f"\nWork so far: no calls. The last report was: {excerpt(reports[-1], 2000)}"
    return ""


def _outlast_outage(held: Lease, unwritten: list[Event]) -> None:
    """Wait for the database, write `unwritten`, and queue the run again. So a restart of it opens no recovery."""
    deadline = time.monotonic() + OUTAGE_PATIENCE
    while True:
        connection.close()
        try:
            journal = Journal(held)
            with journal.committing(audit=True, even_if_cancelled=True) as changes:
                # A commit can go through although its answer is lost.
                stored = {(event.type, event.address, event.at) for event in journal.stored}
                for event in unwritten:
                    if (event.type, event.address, event.at) not in stored:
                        journal.unwritten.append(event)
                        if event.type == EventType.TOOL_FINISHED:
                            tool_step.record_outcome(CallRecord(journal.at(event.address.step)))
                # It is counted, so that an error that always recurs fails the run.
                journal.add(EventType.RUN_INTERRUPTED, Address())
                changes |= lease.released(journal.run) | dispatch.queued()
            return
        except DatabaseError:
            if time.monotonic() > deadline:
                raise  # and its lease runs out
            time.sleep(POLL)
