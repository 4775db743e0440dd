"""Every change of a call's state, whether a run or an outside agent made the call. Each is one audited transaction.

    submit ──► allowed ─────────────────────┐
       │                                    ▼
       ├─► waiting ──► approved ──► claim ──► running ──► executed | failed
       │     │  ▲                    │           └──► unknown ──► an operator: done | not done | retry
       │     │  └── ask again ◄──────┤
       ▼     ▼                       ▼
     blocked | denied | expired | cancelled

A source calls `submit`, `claim`, `finish`, `interrupt`, `cancel` and `adopt`, and is given the Transition. `resolve`,
`expire` and `recheck` come from elsewhere, so they tell the source.
"""

import itertools
import logging
import uuid
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone

from approvals.accounts.actor import SYSTEM, Actor
from approvals.accounts.models import User
from approvals.audit import chain
from approvals.audit.chain import audited
from approvals.audit.models import Action
from approvals.calls.models import Call, Choice, Decision, Kind, Outcome, Request, Requirement, State, Status
from approvals.calls.pauses import Pause
from approvals.calls.quorum import Quorum
from approvals.calls.requests import audit, close_request, open_request, revise_request
from approvals.calls.sources import Origin, Submission, Transition, ValidatedCall, source_of
from approvals.calls.stages import Progress
from approvals.core import canonical, rows
from approvals.core.errors import Conflict, Invalid, Paused
from approvals.core.text import excerpt, storable
from approvals.core.transactions import Outdated, retry_if_outdated
from approvals.policy import totals
from approvals.policy.models import Effect, Rule
from approvals.policy.verdicts import Count, Verdict, matches

logger = logging.getLogger(__name__)

LAPSE = timedelta(hours=24)
MAX_ASKED_AGAIN = 3
MAX_RESULT = 4000
DOUBT = "An earlier attempt may have taken effect."
FINDINGS: dict[str, Outcome] = {Choice.MARK_DONE: Outcome.EXECUTED, Choice.MARK_FAILED: Outcome.FAILED}


@audited()
def submit(submission: Submission, *, kind: Kind = Kind.APPROVAL, cause: str = "") -> Transition:
    """Allow a call, block it, or put it to people. One that has once been put to a person never does without."""
    origin, validated, verdict = submission.origin, submission.validated, submission.verdict
    verdict.confirm()
    call = rows.find(Call, origin.call_id)
    if call and call.state not in (State.PROPOSED, State.CANCELLED):
        raise Conflict(f"This call is {call.state}, so it cannot be submitted again.")
    earlier = call.latest_approval() if call else None
    call = _presented(call, origin, validated)

    if submission.is_blocked or (submission.is_allowed and kind == Kind.APPROVAL and not earlier):
        return _settle_by_rules(call, submission)
    requirements = _requirements(verdict, earlier, submission.follows)
    limits = verdict.overflows if kind == Kind.APPROVAL else ()
    follows = earlier.follows if earlier else submission.follows
    cause = _with_inherited_doubt(cause, follows)
    call.move_to(State.WAITING)
    return Transition(call, opened=open_request(kind, call, origin, validated, requirements, cause, limits, follows))


@audited()
def claim(
    submission: Submission, *, by: Actor = SYSTEM, key: str = "", timeout: int | None = None, repeat: bool = False
) -> Transition:
    """Grant a call its one run, if all that it was approved or allowed under still holds. Nothing else checks that.

    The outcome is due in `timeout` seconds. Until then, whoever lost the answer may claim again with the same `key`.
    `repeat` is for an interrupted attempt that its tool says is safe to make again. Refusing that changes nothing.
    """
    submission.verdict.confirm()
    call = rows.get(Call, submission.origin.call_id)
    approval = call.latest_approval()
    quorum = Quorum(approval) if approval else None
    if key and (call.state, call.claim_key) == (State.RUNNING, key):
        return Transition(call, granted=True)
    if not repeat and call.state not in (State.ALLOWED, State.APPROVED):
        raise Conflict(f"This call is {call.state}, so it cannot be claimed. An approval is used only once.")
    if call.is_due:
        return _lapse(call, approval, submission)
    if Pause.stands_over(None if call.is_outside else submission.origin.agent, call.owner_id):
        raise Paused("An operator has paused this account. The approval stands: claim it again later.")
    if repeat:
        was_claimed = call.state in (State.RUNNING, State.UNKNOWN) and (not approval or approval.claimed_at)
        # The first attempt may well have changed what the preview shows.
        unchanged = replace(submission.validated, preview=approval.preview if approval else "")
        if (
            not was_claimed
            or submission.is_blocked
            or _why_void(call, quorum, replace(submission, validated=unchanged))
        ):
            return Transition(call)
    elif refused := _block_or_ask_again(call, quorum, submission):
        return refused

    call.belong_to(submission.origin.run_id)
    due_at = timezone.now() + timedelta(seconds=timeout) if timeout else None
    call.move_to(State.RUNNING, attempt=call.attempt + 1, claim_key=key, due_at=due_at)
    if approval and quorum and not repeat:
        approval.claimed_at = timezone.now()
        rows.save(approval, "claimed_at")
        approvers = [decision.by.username for decision in quorum.approvals()]
        cleared = {"approvers": approvers, "rules": submission.verdict.citations}
        audit(Action.CALL_CLAIMED, by, approval, digest=approval.digest, arguments=approval.arguments, **cleared)
    if submission.verdict.counts and not repeat:
        _count(call, submission.verdict.counts)
    return Transition(call, granted=True)


def _count(call: Call, counts: Sequence[Count]) -> None:
    # Limits that differ only in their maximum or window share a total, and an unreadable share has none.
    distinct = {count.share.total: count for count in counts if count.share.total}.values()
    shares = [count.share for count in distinct]
    added = [
        {"rule": each.rule.citation, "total": each.share.total, "group": each.share.group, "amount": each.share.amount}
        for each in distinct
    ]
    totals.add(shares, call=call.pk, arguments=canonical.digest(call.arguments), entry=chain.next_seq())
    audit(Action.CALL_COUNTED, SYSTEM, call, arguments=call.arguments, added=added)


@audited()
def finish(
    call_id: str, outcome: Outcome, result: str, *, by: Actor = SYSTEM, approval: Request | None = None
) -> Transition:
    """Record that an attempt was executed or failed. A late report names the `approval` that the attempt ran under."""
    call = rows.get(Call, call_id)
    last = call.last_attempt()
    _record_outcome(call, approval or last, outcome, result, by)
    is_last = approval in (None, last)
    if is_last and call.state == State.RUNNING:
        _settle(call, outcome, in_doubt=call.in_doubt)
        return Transition(call)

    # A late report answers its own attempt's recovery. If the call took effect, it also makes a retry needless.
    waiting, took_effect = call.open_request(), outcome == Outcome.EXECUTED
    in_doubt = call.attempts().filter(outcome=Outcome.UNKNOWN).exists()
    if approval and took_effect:
        totals.put_back(call.pk, approval.identity if approval.erased_at else canonical.digest(approval.arguments))
    if waiting and (is_last if waiting.kind == Kind.RECOVERY else took_effect):
        _withdraw(waiting, f"The agent reported late that the call had {outcome}.", by, outcome)
    elif waiting or call.state == State.RUNNING:  # a later attempt goes on, and has an outcome of its own
        call.in_doubt, call.is_abandoned = in_doubt, call.is_abandoned or took_effect
        call.save()
        return Transition(call)
    _settle(call, outcome, in_doubt=in_doubt)
    return Transition(call, closed=waiting)


@audited()
def interrupt(origin: Origin, cause: str, *, by: Actor = SYSTEM, routine: ValidatedCall | None = None) -> Transition:
    """Nobody knows how an attempt ended, so an operator is asked. A `routine` call gets its row only now."""
    call = rows.find(Call, origin.call_id)
    if not call:
        assert routine, f"The call {origin.call_id} has no row."
        call = _presented(None, origin, routine)
    call.belong_to(origin.run_id)
    cause = storable(cause[:2000])
    if call.state == State.RUNNING or not call.in_doubt:  # or else no attempt has begun since the last recovery
        _record_outcome(call, call.last_attempt(), Outcome.UNKNOWN, cause, by)
    return Transition(call, opened=_open_recovery(call, origin, cause))


@audited()
def cancel(call_id: str, reason: str, *, by: Actor = SYSTEM, outcome: Outcome = Outcome.CANCELLED) -> Transition:
    """The source will not make the call: it has given up, or, with another `outcome`, its own checks refuse it.

    Giving up settles no doubt. The recovery stays open, or opens again, and can no longer be answered with a retry.
    """
    call = rows.get(Call, call_id)
    if call.state not in (*State.before_the_claim(), State.UNKNOWN, State.CANCELLED):  # the last, in a retried run
        raise Conflict("This request is closed, or its call has started.")
    if outcome != Outcome.CANCELLED:
        return _end(call, outcome, reason, by)
    if call.state == State.UNKNOWN:
        call.move_to(State.UNKNOWN, is_abandoned=True)
        return Transition(call)
    transition = _end(call, outcome, reason, by)
    if not call.in_doubt:
        return transition
    call.is_abandoned, recovery = True, call.requests.filter(kind=Kind.RECOVERY).latest("number")
    reopened = _open_recovery(call, Origin.of(recovery), recovery.cause)
    return replace(transition, opened=reopened)


@audited()
def adopt(call_id: str, run_id: uuid.UUID, reason: str, *, by: Actor) -> Transition:
    """The retry of a failed run takes over an abandoned call. It will repeat the call, or open its own recovery."""
    call = rows.get(Call, call_id)
    if recovery := call.open_request():
        _withdraw(recovery, reason, by, Outcome.UNKNOWN)
    call.belong_to(run_id)
    call.save()
    return Transition(call, closed=recovery)


def edit(request: Request, edited: Submission, unedited: Verdict) -> None:
    """Give a waiting call other arguments. `unedited` is what the rules say of those that it has."""
    edited.verdict.confirm()
    revise_request(
        request, edited.validated, _requirements_after_edit(request, edited, unedited), edited.verdict.overflows
    )
    _presented(request.call, edited.origin, edited.validated).save()


@dataclass(frozen=True)
class Forecast:
    """What would follow if a person edited a call and approved it, as the rules and accounts are now."""

    requirements: Sequence[Requirement]
    counts: bool
    """Whether they may approve the edited call."""
    missing: int
    """How many others it would wait for."""
    progress: Progress | None
    """Where it would then stand, if it has stages."""
    needs_passkey: bool
    """Whether their edit is an approval only if they sign it."""
    digest: str
    """Of the edited request."""


def forecast_edit(request: Request, edited: ValidatedCall, user: User) -> Forecast:
    """Changes nothing, and refuses what `edit` would."""
    submission = Submission.evaluate(Origin.of(request), edited)
    requirements = _requirements_after_edit(request, submission, Submission.of(request).verdict)
    revised = copy(request)
    revised.revision += 1  # which nobody has approved
    quorum = Quorum(revised, requirements)
    approver = quorum.approver_for(user)
    missing = quorum.missing_with(approver)
    progress = Progress(quorum.stages, 1 if missing[0] else 2) if quorum.progress else None
    edited.copy_to(revised)
    return Forecast(
        requirements=list(itertools.chain(*quorum.stages)),
        counts=approver is not None,
        missing=sum(missing),
        progress=progress,
        needs_passkey=approver is not None and quorum.asks_for_passkey(approver),
        digest=revised.computed_digest(),
    )


def _requirements_after_edit(request: Request, edited: Submission, unedited: Verdict) -> list[Requirement]:
    if edited.is_blocked:
        raise Invalid(f"The rule {edited.verdict.names} blocks those values. Change them, or deny the request.")
    asked = [requirement for requirement in request.current_requirements if requirement.rule]
    # A rule that is new to the request counts from now, or an edit of an old one would skip the team asked first.
    requirements = [
        next((old for old in asked if old.rule == new.rule), new) for new in Requirement.of_verdict(edited.verdict)
    ]
    # A rule that was loosened during the wait still applies, or any edit at all would release the call from it.
    stages = {new.rule["id"]: new.stage for new in requirements}
    for old in asked:
        if (old.is_inherited or old.rule not in unedited.citations) and old not in requirements:
            if stages.get(old.rule["id"], old.stage) != old.stage:  # in two stages, it would ask its team twice
                old = old.renewed()
                old.stage = stages[old.rule["id"]]
            requirements.append(old)
    return requirements or [Requirement()]


def resolve(request: Request, status: Status, decision: Decision, retry: Submission | None = None) -> None:
    """Close a request by the decision that settles it, inside that decision's transaction."""
    call = request.call
    if status == Status.APPROVED:
        close_request(request, status)
        call.move_to(State.APPROVED, due_at=_lapses_at(call, request))
    elif status == Status.DENIED:
        close_request(request, status, outcome=call.outcome_if(Outcome.DENIED))
        call.move_to(State.DENIED)
    elif decision.action == Choice.ANSWER:
        close_request(request, status)
        call.move_to(State.EXECUTED)
    elif finding := FINDINGS.get(decision.action):
        close_request(request, status, outcome=finding)
        _record_outcome(call, call.last_attempt(), finding, "As an operator confirmed after an interruption.", SYSTEM)
        # The operator has looked for these arguments, and not for those of an attempt before an edit.
        others = call.attempts().filter(outcome=Outcome.UNKNOWN).exclude(arguments=request.arguments)
        _settle(call, finding, in_doubt=others.exists())
        if call.state == State.FAILED:
            totals.take_back(call.pk, canonical.digest(request.arguments))
    else:  # a retry, which the source submits like a new call
        close_request(request, status, outcome=Outcome.UNKNOWN)
        call.move_to(State.PROPOSED)
    source_of(call).closed(Transition(call, closed=request, decision=decision, retry=retry))


@retry_if_outdated
def expire(call_id: str) -> None:
    """Act on whichever deadline of a call has passed: to decide, to use its approval, or to report its outcome."""
    seen = Request.objects.select_related("call").filter(call_id=call_id).latest("number")
    _expire(call_id, seen, Submission.of(seen) if seen.call.is_due and not seen.call.is_outside else None)


@audited()
def _expire(call_id: str, seen: Request, submission: Submission | None) -> None:
    call = rows.get(Call, call_id)
    request = call.requests.latest("number")
    if request.is_overdue:
        audit(Action.REQUEST_EXPIRED, SYSTEM, request)
        close_request(request, Status.EXPIRED, outcome=call.outcome_if(Outcome.EXPIRED))
        call.move_to(State.EXPIRED)
        source_of(call).closed(Transition(call, closed=request))
    elif call.is_due and call.state == State.RUNNING:
        interrupt(Origin.of(request), "the agent claimed the approval, and has not said what came of it")
    elif call.is_due:
        if request != seen:
            raise Outdated
        source_of(call).closed(_lapse(call, request, submission))


@retry_if_outdated
def recheck(request_id: uuid.UUID) -> None:
    """End an open request, or ask again, as soon as a claim would. Nobody should approve or await what cannot run."""
    submission = Submission.of(seen := Request.objects.get(pk=request_id))
    with audited():
        submission.verdict.confirm()
        request = Request.objects.unclaimed().filter(pk=request_id, digest=seen.digest).first()
        if request and (transition := _block_or_ask_again(request.call, Quorum(request), submission)):
            source_of(request.call).closed(transition)


def recheck_each(request_ids: Sequence[uuid.UUID]) -> None:
    """One transaction for each, after that of the change. If this is cut short, the claim still checks the rest."""
    for request_id in request_ids:
        try:
            recheck(request_id)
        except Exception:
            logger.exception("Request %s could not be checked again. Its claim will be refused.", request_id)


def end_blocked_calls(sender: Rule, **_: Any) -> None:
    if sender.effect == Effect.BLOCK:
        waiting = Request.objects.unclaimed().exclude(kind=Kind.RECOVERY).iterator()
        recheck_each([request.pk for request in waiting if matches(sender, request.facts)])


def _presented(call: Call | None, origin: Origin, validated: ValidatedCall) -> Call:
    """The row as the source presents the call now. The transition that follows saves it."""
    call = call or Call(pk=origin.call_id, source=origin.source, reference=origin.reference, owner_id=origin.owner_id)
    call.belong_to(origin.run_id)
    call.tool, call.fingerprint = validated.tool, validated.fingerprint
    call.arguments, call.given = validated.arguments, validated.given
    return call


def _settle_by_rules(call: Call, submission: Submission) -> Transition:
    verdict, blocked = submission.verdict, submission.is_blocked
    reason = f"The rule {verdict.names} {'blocks' if blocked else 'allows'} it."
    call.move_to(State.BLOCKED if blocked else State.ALLOWED)
    receipt = None
    if call.is_outside:  # such an agent learns what the rules say only from a request, which asks nobody
        cited = [Requirement(rule=rule.citation, approvals=0) for rule in verdict.rules]
        receipt = open_request(Kind.APPROVAL, call, submission.origin, submission.validated, cited)
    if verdict.rules:
        action = Action.CALL_BLOCKED if blocked else Action.CALL_ALLOWED
        audit(action, SYSTEM, receipt or call, arguments=call.arguments, rules=verdict.citations)
    if receipt and blocked:
        close_request(receipt, Status.DENIED, reason, call.outcome_if(Outcome.BLOCKED))
    elif receipt:
        close_request(receipt, Status.APPROVED, reason)
        call.move_to(State.ALLOWED, due_at=_lapses_at(call, receipt))
    return Transition(call, opened=receipt, refusal=reason if blocked else "")


def _block_or_ask_again(call: Call, quorum: Quorum | None, submission: Submission) -> Transition | None:
    """None if the call can go on as it stands."""
    if submission.is_blocked:
        audit(Action.CALL_BLOCKED, SYSTEM, call, arguments=call.arguments, rules=submission.verdict.citations)
        return _block(call, f"The rule {submission.verdict.names} blocks it.")
    if call.state != State.WAITING and (reason := _why_void(call, quorum, submission)):
        assert quorum, "A run's call is allowed and claimed in one transaction, so nothing can change in between."
        return _ask_again(call, quorum.request, reason, submission)
    return None


def _why_void(call: Call, quorum: Quorum | None, submission: Submission) -> str:
    """Why the approval, or the rule that allowed the call, does not cover it as it is now. Empty if it does."""
    approval = quorum.request if quorum else None
    now, approved = submission.validated, approval or call
    if (now.tool, now.fingerprint) != (approved.tool, approved.fingerprint) or now.changes(approved):
        return "The tool changed after it was approved."
    if approval and now.preview != approval.preview:
        return "The preview changed after it was approved."
    unmet = "The rules changed, and the approvals no longer meet them."
    if submission.verdict.overflows:
        unmet = "It would now pass a limit, which what it was cleared under does not cover."
    if not (approval and quorum) or approval.is_settled_by_rule:
        return "" if submission.is_allowed else unmet
    if not quorum.is_met():
        if approval.decisions.filter(revision=approval.revision, passkey__removed_at__isnull=False).exists():
            return "A passkey with which it was approved has since been removed."
        return "Someone who approved it has since lost the right to."
    # A rule that the request has not been waiting under has not escalated, however long the request took.
    required = [
        next((old for old in approval.current_requirements if old.asks_the_same_as(new)), new)
        for new in Requirement.of_verdict(submission.verdict)
    ]
    if required and not quorum.would_meet(required):
        return unmet
    return ""


def _ask_again(call: Call, old: Request, reason: str, submission: Submission) -> Transition:
    if call.requests.filter(status=Status.SUPERSEDED).count() >= MAX_ASKED_AGAIN:
        return _block(call, f"{reason} It had been put to a person again {MAX_ASKED_AGAIN} times already.")
    close_request(old, Status.SUPERSEDED, reason)
    _presented(call, submission.origin, submission.validated).move_to(State.WAITING)
    requirements = _requirements(submission.verdict, old)
    cause = _with_inherited_doubt(f"{reason} {DOUBT}" if call.in_doubt else reason, old.follows)
    validated = submission.validated
    if not validated.changes(old):  # its source looks for origins only when the arguments are new
        validated = validated.with_origins_of(old)
    asked = submission.origin, validated, requirements, cause, submission.verdict.overflows
    old.superseded_by = open_request(Kind.APPROVAL, call, *asked, follows=old.follows)
    old.save(update_fields=["superseded_by"])
    audit(Action.REQUEST_SUPERSEDED, SYSTEM, old, reason=reason, superseded_by=str(old.superseded_by.pk))
    return Transition(call, closed=old, opened=old.superseded_by)


def _with_inherited_doubt(cause: str, follows: Sequence[str]) -> str:
    """Sending a retry back bans nothing, so the very same call may follow. Its approvers must know what they risk."""
    while follows:
        sent_back = Request.objects.filter(pk__in=follows).values_list("call__in_doubt", "follows")
        if any(in_doubt for in_doubt, _ in sent_back):
            return f"{cause} An attempt at the call that was sent back may have taken effect.".lstrip()
        follows = [each for _, earlier in sent_back for each in earlier]
    return cause


def _requirements(verdict: Verdict, earlier: Request | None, follows: Sequence[str] = ()) -> Sequence[Requirement]:
    """Whom the rules ask now, and whom a rule that has since gone asked before: a loosened rule releases nothing.

    Nor does proposing again, so a call also needs whom the sent-back requests that it `follows` did.
    """
    required = Requirement.of_verdict(verdict)
    stages = {each.rule["id"]: each.stage for each in required}
    asked = [each for each in earlier.current_requirements if each.rule and each.approvals] if earlier else []
    required += [each.renewed() for each in asked if each.rule["id"] not in stages and not each.is_inherited]
    sent_back = Requirement.objects.filter(request__in=map(uuid.UUID, follows), is_former=False) if follows else ()
    for old in [*(each for each in asked if each.is_inherited), *(each for each in sent_back if each.rule)]:
        heir = old.renewed()
        heir.stage = stages.setdefault(old.rule["id"], old.stage)  # in two stages, it would ask its team twice
        if not (same := next((each for each in required if each.asks_the_same_as(heir)), None)):
            required.append(same := heir)
        same.is_inherited = True
    return required or [Requirement()]


def _lapses_at(call: Call, approval: Request) -> datetime:
    """An outside agent must also claim by the request's deadline. A run may be kept waiting by its other calls."""
    in_a_day = timezone.now() + LAPSE
    return min(in_a_day, approval.expires_at) if call.is_outside and approval.expires_at else in_a_day


def _lapse(call: Call, approval: Request | None, submission: Submission | None) -> Transition:
    """An outside agent that has not come for its approval may be gone. A run is still there, so it asks again."""
    assert approval
    if not call.is_outside:
        if not submission:  # it fell due while the lock was awaited
            raise Outdated
        submission.verdict.confirm()
        return _ask_again(call, approval, "It was approved more than 24 hours ago, and has not run.", submission)
    audit(Action.REQUEST_EXPIRED, SYSTEM, approval)
    reason = "It was approved, and not claimed in time."
    close_request(approval, Status.EXPIRED, reason, call.outcome_if(Outcome.EXPIRED))
    call.move_to(State.EXPIRED)
    return Transition(call, closed=approval)


def _block(call: Call, reason: str) -> Transition:
    return replace(_end(call, Outcome.BLOCKED, reason, SYSTEM), refusal=reason)


def _end(call: Call, outcome: Outcome, reason: str, by: Actor) -> Transition:
    """End a call that has not been claimed."""
    if request := call.open_request():
        did_not_run = "" if call.in_doubt or outcome == Outcome.CANCELLED else "It did not run. "
        _withdraw(request, f"{reason} {DOUBT}" if call.in_doubt else did_not_run + reason, by, call.outcome_if(outcome))
    call.move_to(State(outcome))
    return Transition(call, closed=request)


def _withdraw(request: Request, reason: str, by: Actor, outcome: Outcome) -> None:
    audit(Action.REQUEST_WITHDRAWN, by, request, reason=storable(reason))
    close_request(request, Status.CANCELLED, reason, outcome)


def _open_recovery(call: Call, origin: Origin, cause: str) -> Request:
    """It asks about what ran, from the record alone: the tool may have changed since, or a retry been edited."""
    ran = ValidatedCall(call.tool, call.fingerprint, call.arguments, summary=call.tool, given=call.given)
    if attempt := call.last_attempt():
        ran = ValidatedCall.of(attempt)
    elif call.state != State.RUNNING and (earlier := call.requests.filter(kind=Kind.RECOVERY).last()):
        ran = replace(ValidatedCall.of(earlier), summary=call.tool)
    call.move_to(State.UNKNOWN, in_doubt=True)
    asked = replace(ran, summary=f"Did this take effect? {ran.summary}", details="", images=())
    return open_request(Kind.RECOVERY, call, origin, asked, cause=cause)


def _record_outcome(call: Call, approval: Request | None, outcome: Outcome, result: str, by: Actor) -> None:
    result = "" if call.erased_at else storable(excerpt(result, MAX_RESULT))  # a late report brings no content back
    if approval:
        approval.outcome, approval.result = outcome, result
        rows.save(approval, "outcome", "result")
    audit(Action.CALL_FINISHED, by, approval or call, outcome=outcome, result=result)


def _settle(call: Call, outcome: Outcome, *, in_doubt: bool) -> None:
    """End a call that has run. It is executed if any attempt was."""
    if outcome == Outcome.EXECUTED or (call.attempt > 1 and call.attempts().filter(outcome=Outcome.EXECUTED).exists()):
        outcome, in_doubt = Outcome.EXECUTED, False
    was_in_doubt = call.in_doubt
    call.move_to(State(outcome), in_doubt=in_doubt)
    if call.is_outside and was_in_doubt and not in_doubt:
        # An outside agent's key gives it only the latest approval, which must not go on saying unknown.
        withdrawn = call.requests.filter(kind=Kind.APPROVAL, status=Status.CANCELLED, outcome=Outcome.UNKNOWN)
        withdrawn.update(outcome=outcome)
