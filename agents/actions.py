"""Starting, steering, cancelling and retrying runs."""

import uuid
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from django.db.models.functions import Now

from agents import access, registry
from agents.engine import dispatch, runner, store
from agents.engine.calls import calls_in
from agents.engine.events import Address, Event, EventType, JournalDigest
from agents.engine.secrets import decrypt, encrypt
from agents.engine.transitions import events_of, late_findings
from agents.models import Run, RunStatus
from agents.patterns.context import RunFailed
from approvals.accounts.access import starters
from approvals.accounts.actor import Actor
from approvals.accounts.models import User
from approvals.audit import chain
from approvals.audit.chain import audited
from approvals.audit.models import Action
from approvals.calls import decisions, erasure, lifecycle
from approvals.calls.sources import MAX_CONTEXT
from approvals.core import canonical, rows
from approvals.core.errors import Conflict, Forbidden, Invalid, check_text
from approvals.core.secret_values import masked
from approvals.core.text import storable
from approvals.core.transactions import fault_point

MAX_TASK = 50_000
MAX_KEY = 200
MAX_MESSAGE = 4000
MAX_MESSAGES = 50
"""To one run. Each is in all its later prompts."""


@audited()
def start_run(
    agent: str,
    task: str,
    *,
    by: Actor,
    context: Mapping[str, Any] | None = None,
    secrets: Mapping[str, str] | None = None,
    on_behalf_of: str | None = None,
    follows: uuid.UUID | str | None = None,
    key: str = "",
) -> Run:
    """Repeated with the same `key`, it returns the run that it started the first time."""
    user = access.require_starter(by, "start a run")
    if agent not in registry.registered:
        known = ", ".join(sorted(registry.registered)) or "none; see SAYSO_AGENTS"
        raise Invalid.field("agent", f"No agent named {agent[:100]!r}. Registered: {known}.")
    check_text("task", task, limit=MAX_TASK, required=True)
    check_text("Idempotency-Key", key, limit=MAX_KEY)
    run = Run(agent=agent, task=storable(task), owner=user, idempotency_key=key, starters=starters(user, on_behalf_of))
    if follows:
        run.follows = _followed(user, follows, agent)
        run.context = run.follows.context
    if context is not None:
        run.context = canonical.dumps(context)
        check_text("context", run.context, limit=MAX_CONTEXT)
    run.secrets = encrypt(secrets or {}, run)
    forms = erasure.stored_forms(run.owner_id, key)
    if key and (first := Run.objects.filter(owner=user, idempotency_key__in=forms).first()):
        if first.erased_at:
            raise Conflict("That Idempotency-Key started a run that has ended and been erased. Do not repeat it.")
        if _has_other_secrets(first, secrets or {}) or any(
            getattr(first, field) != getattr(run, field)
            for field in ("agent", "task", "context", "starters", "follows")
        ):
            raise Conflict("That Idempotency-Key has started a different run. Use a new key.")
        return first
    return _launch(run, Actor(user, by.via))


@audited()
def send_message(run_id: uuid.UUID | str, text: str, *, by: Actor) -> Event:
    """Every model request that starts after it holds the text. It decides nothing, so it does not wake the run."""
    user = by.current_user()
    run, by = store.lock(access.get_run(user, run_id).pk), Actor(user, by.via)
    if not access.may_steer(user, run):
        raise Forbidden("Only an operator, or whoever started this run, may send it a message.")
    if run.has_ended or run.cancelled_by:
        state = "ended" if run.has_ended else "been cancelled"
        raise Conflict(f"This run has {state}, so no agent would read a message. Send it as a follow-up instead.")
    check_text("text", text, limit=MAX_MESSAGE, required=True)
    if len(run.senders) >= MAX_MESSAGES:
        raise Conflict(f"This run has had {MAX_MESSAGES} messages, which is the most. Cancel it, and follow it up.")
    try:
        if masked(text, decrypt(run)) != text:
            raise Invalid.field("text", "It holds one of the run's secrets, which people and models must not see.")
    except RunFailed as failure:
        raise Conflict(f"The message cannot be checked against the run's secrets. {failure}") from None

    text = storable(text.strip())
    chain.record(Action.RUN_MESSAGE, by, run.subject, run=str(run.pk), agent=run.agent, text=text)
    message = Event.new(EventType.RUN_MESSAGE, Address(), by=user.username, text=text)
    [stored] = store.append(run, [message], senders=[*run.senders, user.username])
    decisions.count_as_starter(user, run.pk, by)
    return stored


def cancel_run(run_id: uuid.UUID | str, *, by: Actor) -> Run:
    """It ends now, or, if a call is in flight, as soon as that is recorded."""
    known = store.read(access.get_run(access.require_starter(by, "cancel a run"), run_id).pk)
    digest = JournalDigest(known)
    fault_point("cancel")
    with audited():
        run = store.lock(access.get_run(access.require_starter(by, "cancel a run"), run_id).pk)
        if run.has_ended and run.status != RunStatus.CANCELLED:
            raise Conflict(f"This run has already {run.status}.")
        if not run.cancelled_by:
            name = by.name or f"the {by.via}"
            chain.record(Action.RUN_CANCELLED, by, run.subject, run=str(run.pk), agent=run.agent)
            closed = runner.cancel_calls(run, f"The run was cancelled by {name}. Nothing more ran.", by)
            store.append(run, closed, cancelled_by=name)
        if not run.has_ended and not _has_call_in_flight(run, known):
            runner.end_run(run, RunStatus.CANCELLED, known, digest)
        return Run.objects.get(pk=run.pk)


def cancel_runs(run_ids: Iterable[uuid.UUID], *, by: Actor) -> int:
    """Returns how many it was not too late for. One transaction each, so nobody waits long for the audit head."""
    cancelled = 0
    for run_id in run_ids:
        with suppress(Conflict):
            cancel_run(run_id, by=by)
            cancelled += 1
    return cancelled


@audited()
def retry_run(run_id: uuid.UUID | str, *, by: Actor) -> Run:
    """A new run with the failed one's journal. Its unclaimed approvals were withdrawn, so they are asked for again."""
    user = access.require_starter(by, "retry a run")
    failed = access.get_run(user, run_id)
    if failed.erased_at:
        raise Conflict("This run has been erased, so it cannot be retried. Start a new run.")
    if failed.status != RunStatus.FAILED:
        raise Conflict(f"Only a failed run can be retried, and this one is {failed.status}.")
    if retry := Run.objects.filter(retry_of=failed).first():
        raise Conflict(f"This run has been retried already, as run {retry.pk}.")
    inherited = {
        field: getattr(failed, field) for field in ("agent", "task", "context", "owner", "follows", "format", "worked")
    }
    everyone = list(dict.fromkeys(failed.starters + starters(user)))
    journal = store.read(failed.pk)
    if len(journal) < failed.last_seq:
        raise Conflict("This run's journal is damaged, so a retry could repeat what it did. Start a new run.")
    retry = Run(retry_of=failed, starters=everyone, senders=failed.senders, secrets=failed.secrets, **inherited)
    if failed.secrets:
        Run.objects.filter(pk=failed.pk).update(secrets="")
    steps = [event for event in journal if event.type not in (EventType.RUN_STARTED, EventType.RUN_FINISHED)]
    steps += late_findings(failed, journal)
    for record in calls_in(steps):
        if record.awaits_recovery:
            steps += events_of(
                lifecycle.adopt(record.id, retry.pk, "The run is being retried, and takes it up.", by=by)
            )
    steps.append(Event.new(EventType.RUN_RETRIED, Address(), run=str(failed.pk), by=by.name))
    return _launch(retry, Actor(user, by.via), steps)


def _has_other_secrets(first: Run, secrets: Mapping[str, str]) -> bool:
    """Once they are removed, or the key to them has changed, there is nothing to compare with."""
    with suppress(RunFailed):
        return not first.has_ended and decrypt(first) != secrets
    return False


def _launch(run: Run, by: Actor, inherited: Sequence[Event] = ()) -> Run:
    run.number, run.wake_at = chain.next_seq(), Now()
    rows.write(rows.insertion(run))
    started = Event.new(EventType.RUN_STARTED, Address(), agent=run.agent, by=by.name)
    store.append(run, [started, *inherited], **dispatch.queued())
    chain.record(
        Action.RUN_STARTED,
        by,
        run.subject,
        run=str(run.pk),
        agent=run.agent,
        task=run.task,
        context=run.context,
        starters=run.starters,
        follows=str(run.follows_id) if run.follows_id else None,
        retry_of=str(run.retry_of_id) if run.retry_of_id else None,
    )
    return rows.get(Run, run.pk)  # with the database's time in it


def _followed(user: User | None, run_id: uuid.UUID | str, agent: str) -> Run:
    earlier = access.get_run(user, run_id)
    if earlier.erased_at:
        raise Conflict("That run has been erased, so it cannot be followed up. Start a new run.")
    if not earlier.has_ended:
        raise Conflict("That run has not finished. Wait for it, or cancel it, before following it up.")
    if earlier.agent != agent:
        raise Invalid.field("follows", f"That run was given to {earlier.agent}, so its follow-up must be too.")
    return earlier


def _has_call_in_flight(run: Run, known: Sequence[Event]) -> bool:
    if run.status != RunStatus.RUNNING:
        return False
    journal = [*known, *store.read(run.pk, after=len(known))]
    is_damaged = len(journal) < run.last_seq  # then only its worker knows, and it ends the run
    return is_damaged or any(record.events[-1].type == EventType.TOOL_STARTED for record in calls_in(journal))
