"""People's decisions: the one way in which a request is decided, whatever the route, and voiding an approval."""

import uuid
from collections.abc import Iterable, Set
from copy import copy
from functools import partial
from typing import Any

from django.db.models import F, Q

from approvals.accounts import passkeys
from approvals.accounts.actor import Actor, Via
from approvals.accounts.models import Passkey, User
from approvals.audit.chain import after_commit, audited
from approvals.audit.models import Action
from approvals.calls import access, lifecycle, threads
from approvals.calls.glance import NEEDS_PASSKEY, why_it_must_be_opened
from approvals.calls.models import CHOICES, DENIALS, Call, Choice, Decision, Request, Requirement, Status
from approvals.calls.quorum import Approver, Quorum
from approvals.calls.requests import audit, shown, stage_of, update_stage, void_approval
from approvals.calls.sources import Origin, Submission, ValidatedCall, source_of
from approvals.calls.stages import Progress
from approvals.core import assertions, canonical, rows, signals
from approvals.core.errors import Conflict, Invalid, PasskeyRequired, Refusal, RequestClosed, StaleDigest, check_text
from approvals.core.text import storable
from approvals.core.transactions import fault_point, release_connection, retry_if_outdated
from approvals.policy.models import Rule
from approvals.policy.verdicts import evaluate

MAX_REASON = 4000
MAX_ANSWER = 20_000
RULED_OUT: dict[str, str] = {
    Choice.RETRY: "This call has been given up, or has taken effect, so it cannot run again. ",
    Choice.ASK: "This agent runs elsewhere, so Sayso cannot ask it. ",
}
NEED_WORDS: dict[str, str] = {Choice.ASK: "Write your question.", Choice.REVISE: "Say what the agent should change."}


def decide(
    request_id: uuid.UUID | str,
    *,
    by: Actor,
    action: str,
    digest: str,
    reason: str = "",
    arguments: str | None = None,
    answer: str | None = None,
    previewed: str | None = None,
    given: str | None = None,
    batch: str = "",
    passkey: str = "",
) -> Request:
    """`digest` is that of the request as the person saw it.

    `arguments` is the JSON text of an edit, and `previewed` the digest of its preview, if they were shown that too.
    `given` is what they were shown of which fields are given. `batch` names the decisions that were made together.
    `passkey` is the response of their browser, if it had the decision signed.
    """
    user = by.current_user()
    request = access.get_request(user, request_id)
    try:
        _admit(user, request, digest, action)
        decision = _read(request, action, reason, arguments, answer)
        if action == Choice.ASK:
            return _ask(request, by, digest, decision.reason)
        edited = None
        if arguments is not None:
            release_connection()
            edited = source_of(request.call).validate_edit(request, arguments, given)
            decision.counts = _reviewer_saw_preview(request, edited, previewed)
        return _commit(request, by, digest, decision, edited, batch, passkey)
    except Refusal as refusal:
        _record_refusal(request, by, action, refusal, batch)
        raise


@audited()
def _ask(seen: Request, by: Actor, digest: str, question: str) -> Request:
    user, request = by.current_user(), _read_again(seen)
    threads.ask(request, question, _admit(user, request, digest, Choice.ASK), Actor(user, by.via))
    return request


@retry_if_outdated
def _commit(
    seen: Request, by: Actor, digest: str, decision: Decision, edited: ValidatedCall | None, batch: str, passkey: str
) -> Request:
    decision = copy(decision)  # or it would keep the id from a try that was rolled back, which another may have by now
    edit = None
    if edited and edited.changes(seen):
        edit = Submission.evaluate(Origin.of(seen), edited), Submission.of(seen).verdict
    retried = seen.call.latest_approval() if decision.action == Choice.RETRY and seen.call.is_outside else None
    retry = Submission.of(retried) if retried else None
    fault_point("decide")
    with audited():
        # Everything is read again under the lock: of those who decide at the same moment, one finds it still open.
        user, request = by.current_user(), _read_again(seen)
        approver = _admit(user, request, digest, decision.action)
        _require_choice(request, decision.action)
        if decision.action == Choice.REVISE and (refusal := source_of(request.call).why_not_send_back(request)):
            raise refusal
        if batch or (by.via == Via.SLACK and decision.action != Choice.DENY):
            _require_no_need_to_open(request, decision.action)
        if edit:
            decision.old_arguments, decision.old_given = request.arguments, request.given
            lifecycle.edit(request, *edit)
            decision.new_arguments, decision.new_given = request.arguments, request.given
            old_given = {"old_given": decision.old_given} if decision.old_given else {}
            details = {"old_arguments": decision.old_arguments, **old_given, **shown(request)}
            new_approver = (quorum := Quorum(request)).approver_for(user)
            decision.counts, approver = decision.counts and new_approver is not None, new_approver or approver
        else:
            eligible = (quorum := Quorum(request)).eligible_names()
            details = {"summary": request.summary, "arguments": request.arguments, "eligible": eligible}
            if decision.action in (Choice.APPROVE, Choice.EDIT):
                decision.action, decision.counts = Choice.APPROVE, True
                _replace_void_approval(quorum, approver)
        if decision.counts:
            details |= _take_signature(request, approver, decision, digest, passkey)

        progress = quorum.progress  # after an edit, the first stage
        decision.request, decision.revision = request, request.revision
        decision.stage = progress.number if progress else None
        decision.by, decision.stand_in, decision.via = user, approver.stand_in, by.via
        decision.save()
        status = _status_after(quorum, decision)
        audit(
            Action.DECISION_MADE,
            Actor(user, by.via),
            request,
            **details,
            **stage_of(progress),
            **({"counts": decision.counts} if progress and edit else {}),
            **({"batch": batch} if batch else {}),
            choice=decision.action,
            reason=decision.reason,
            answer=decision.answer,
            on_behalf_of=decision.on_behalf_of.username if decision.on_behalf_of else None,
            seen=digest,
            status=status,
        )
        if status != Status.PENDING:
            lifecycle.resolve(request, status, decision, retry)
        update_stage(request)
        return request


def _read_again(seen: Request) -> Request:
    request = rows.get(Request, seen.pk)
    request.call = rows.get(Call, request.call_id)
    return request


def _admit(user: User, request: Request, digest: str, action: str) -> Approver:
    approver = access.require_decider(user, request, to_deny=action in (*DENIALS, Choice.ASK))
    if request.is_overdue:
        raise RequestClosed(f"This request has expired. {request.nothing_ran}")
    if request.status != Status.PENDING:
        raise RequestClosed(_how_it_closed(request))
    if digest != request.digest:
        raise StaleDigest("This request is not as you saw it. Read it again, then decide.")
    return approver


def _require_choice(request: Request, action: str) -> None:
    if action not in request.choices:
        why = RULED_OUT[action] if action in CHOICES[request.kind] else ""
        raise Invalid.field("action", f"{why}For this {request.kind}, choose one of: {', '.join(request.choices)}.")


def _require_no_need_to_open(request: Request, action: str) -> None:
    reason = why_it_must_be_opened(request)
    if reason and reason != NEEDS_PASSKEY:
        raise Conflict(f"It {reason}. Open it to decide.")
    if reason and action != Choice.DENY:
        raise PasskeyRequired(f"It {reason}. Open it to approve.")


def _read(request: Request, action: str, reason: str, arguments: str | None, answer: str | None) -> Decision:
    _require_choice(request, action)
    # Someone who sends new arguments with `approve` must not approve the old ones by accident.
    for field, value, choice in (("arguments", arguments, Choice.EDIT), ("answer", answer, Choice.ANSWER)):
        if value is None and action == choice:
            raise Invalid.field(field, f"To {choice}, send the {field}.")
        if value is not None and action != choice:
            raise Invalid.field(field, f"Send the {field} only with the action `{choice}`.")
    check_text("reason", reason, limit=MAX_REASON)
    if action in NEED_WORDS and not reason.strip():
        raise Invalid.field("reason", NEED_WORDS[action])
    if answer is not None:
        check_text("answer", answer, limit=MAX_ANSWER, required=True)
        if request.options and answer.strip() not in request.options:
            raise Invalid.field("answer", f"Answer with one of: {', '.join(request.options)}.")
    return Decision(action=action, reason=storable(reason.strip()), answer=storable((answer or "").strip()))


def _reviewer_saw_preview(request: Request, edited: ValidatedCall, previewed: str | None) -> bool:
    """If a price has moved since they looked, their edit stands, but is no approval of the new price."""
    if previewed is not None:
        return previewed == canonical.digest(edited.preview)
    if not edited.preview:
        return True
    try:
        return source_of(request.call).validate_edit(request, request.arguments).preview == request.preview
    except Invalid:
        return False


def _replace_void_approval(quorum: Quorum, approver: Approver) -> None:
    if quorum.has_no_more_to_give(approver):
        raise Conflict("Your approval is counted already. It needs someone else's as well.")
    # An approval that they gave with a right that they have since lost makes way for this one.
    if void := quorum.standing_of(approver.user):
        void.counts = False
        rows.save(void, "counts")


def needs_passkey(request: Request, approver: Approver) -> bool:
    """The rules in force count too. The claim would refuse an approval that they do not accept, and ask again."""
    if Quorum(request).asks_for_passkey(approver):
        return True
    rules = rows.select(Rule, retired_at=None, passkey=True, stage=request.open_stage)
    required = Requirement.of_verdict(evaluate(request.facts, needs_approval=True, rules=rules))
    return any(each.admits(approver.teams) for each in required)


def _take_signature(
    request: Request, approver: Approver, decision: Decision, seen: str, response: str
) -> dict[str, Any]:
    """Returns what the audit entry keeps of it. An edit that lacks one that it needs stands, and is no approval."""
    if response:
        user = approver.user
        purpose = assertions.of_decision(decision.action, user.username, str(request.pk), seen, request.digest)
        signature = passkeys.verify(response, purpose, user)
        signature.spend()
        decision.passkey = signature.passkey
        return {"passkey": signature.assertion.model_dump()}
    if not needs_passkey(request, approver):
        return {}
    if decision.action != Choice.EDIT:
        raise PasskeyRequired(
            "A rule demands a passkey for this approval. Approve it on the request's page, in a browser with "
            "JavaScript. You can deny it without one."
        )
    decision.counts = False
    return {}


def _status_after(quorum: Quorum, decision: Decision) -> Status:
    if decision.action in DENIALS:
        return Status.DENIED
    if decision.action in (Choice.APPROVE, Choice.EDIT):
        return Status.APPROVED if quorum.after(decision).is_met() else Status.PENDING
    return Status.ANSWERED


def _how_it_closed(request: Request) -> str:
    last = request.decisions.select_related("by").last()
    if last and request.status in (Status.APPROVED, Status.DENIED, Status.ANSWERED):
        how = "sent back" if last.action == Choice.REVISE else request.status
        return f"This request was already {how} by {last.by} at {last.at:%Y-%m-%d %H:%M:%S} UTC."
    ending = "has expired" if request.status == Status.EXPIRED else f"was {request.status}"
    return f"This request {ending}. {request.closing_reason or request.nothing_ran}"


@audited()
def _record_refusal(request: Request, by: Actor, action: str, refusal: Refusal, batch: str) -> None:
    if request.is_overdue:
        lifecycle.expire(request.call_id)
    elif Progress.of(request):  # the cause may be an account that was changed directly in the database
        update_stage(Request.objects.get(pk=request.pk))
    details = {"choice": storable(action[:32]), "code": refusal.code, "reason": storable(str(refusal)[:MAX_REASON])}
    if Request.objects.filter(pk=request.pk, erased_at__isnull=False).exists():
        # The refusal may have been worded before the erasure, and quote what it removed.
        details |= {"choice": action if action in Choice.values else "", "reason": "The request has been erased."}
    audit(Action.DECISION_REFUSED, by, request, **details, **({"batch": batch} if batch else {}))


def void_approvals(user: User, by: Actor, reason: str, teams_left: Set[str] = frozenset()) -> None:
    """Call it after `user` has lost a right. It covers the approvals that they gave, and those given for them.

    A quorum ignores an approval while its right is lost. This makes sure that it never counts again.
    """
    theirs = Decision.objects.filter(Q(by=user) | Q(stand_in__away=user), counts=True, revision=F("request__revision"))
    lost = []
    for decision in theirs.filter(request__in=Request.objects.unclaimed()).select_related("request", "by", "stand_in"):
        quorum = Quorum(decision.request)
        stage = quorum.stages[(decision.stage or 1) - 1]
        # Someone in two teams may still approve for one. Coming back must not let this approval speak for the other.
        asked = {team for each in stage for team in (each.team, each.escalate_to)}
        has_left_one = (decision.on_behalf_of or decision.by) == user and not asked.isdisjoint(teams_left)
        if has_left_one or not quorum.admits(Approver(decision.by, decision.stand_in), stage):
            lost.append(decision)
    _void(lost, by, reason)


def count_as_starter(sender: User, run_id: uuid.UUID, by: Actor) -> None:
    """Call it when `sender` has sent a run a message. A rule that bars starters bars them from open requests too."""
    for request in Request.objects.unclaimed().filter(run_id=run_id):
        if sender.username in request.all_starters:
            continue
        request.senders.append(sender.username)
        request.save(update_fields=["senders"])
        if Quorum(request).bars(sender):
            request.barred.add(sender)
            standing = request.decisions.filter(counts=True, revision=request.revision)
            theirs = standing.filter(Q(by=sender) | Q(stand_in__away=sender))
            _void(theirs, by, f"{sender} sent the run a message, and so counts as having started it.")
        signals.request_changed.send(request)


def void_signed_approvals(passkey: Passkey, by: Actor) -> None:
    """Call it after `passkey` has been removed."""
    signed = passkey.user.decisions.filter(passkey=passkey, counts=True, revision=F("request__revision"))
    unclaimed = signed.filter(request__in=Request.objects.unclaimed()).select_related("request")
    _void(unclaimed, by, "The passkey that signed it was removed.")


def _void(decisions: Iterable[Decision], by: Actor, reason: str) -> None:
    staged = set()
    for decision in decisions:
        void_approval(decision, by, reason)
        if decision.request.status == Status.APPROVED:
            after_commit(partial(lifecycle.recheck_each, [decision.request_id]))
        elif decision.stage:
            staged.add(decision.request_id)
    for request in Request.objects.filter(pk__in=staged):
        update_stage(request, by)
