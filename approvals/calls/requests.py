"""Opens, revises and closes the requests of a call. The lifecycle calls it, inside its audited transactions."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone

from approvals.accounts.actor import SYSTEM, Actor
from approvals.accounts.models import User
from approvals.audit import chain
from approvals.audit.hashes import timestamp
from approvals.audit.models import Action
from approvals.calls.models import Call, Decision, ImageFile, Kind, Outcome, Request, Requirement, Status
from approvals.calls.quorum import Quorum
from approvals.calls.sources import Origin, ValidatedCall
from approvals.calls.stages import Progress, in_stages, who_is_asked
from approvals.core import canonical, rows, signals
from approvals.core.text import storable
from approvals.policy.verdicts import Count

AUDITED_ORIGIN = ("agent", "path", "task", "plan_step", "statement", "program", "rationale", "context", "starters")
AUDITED_IF_ANY = ("images", "limits_met", "origins", "origins_cut_short", "looked_at")
MAX_NAMED = 50
"""A longer list of who may decide is a roster: it has an entry of its own, and others cite it by its digest."""
_ANY_ENTRY = "SELECT 1 FROM audit_entry WHERE subject = %s LIMIT 1"


def open_request(
    kind: Kind,
    call: Call,
    origin: Origin,
    validated: ValidatedCall,
    requirements: Sequence[Requirement] = (),
    cause: str = "",
    overflows: Sequence[Count] = (),
    follows: Sequence[str] = (),
) -> Request:
    copied = {name: value for name, value in asdict(origin).items() if name not in ("source", "reference", "call_id")}
    request = Request(
        kind=kind, call=call, number=chain.next_seq(), cause=storable(cause), follows=list(follows), **copied
    )
    if kind == Kind.QUESTION:  # one answer settles it, so all its teams are asked at once
        for requirement in requirements:
            requirement.stage = 1
    _ask(request, requirements, in_stages(requirements)[0][0].stage if requirements else 1, request.opened_at)
    _save(request, validated, requirements, overflows)
    where = {field: getattr(request, field) for field in AUDITED_ORIGIN}
    where |= {"follows": request.follows} if follows else {}
    where |= {"senders": request.senders} if request.senders else {}
    audit(Action.REQUEST_OPENED, SYSTEM, request, kind=kind, cause=request.cause, **where, **shown(request))
    signals.request_opened.send(request)
    return request


def revise_request(
    request: Request, edited: ValidatedCall, requirements: Sequence[Requirement], overflows: Sequence[Count]
) -> None:
    """Those of its requirements that are among `requirements` go on, and the others become former.

    It starts again at the first stage. If that is the open one, its clocks go on too.
    """
    progress, stages = Progress.of(request), in_stages(requirements)
    former, first = progress.open if progress else request.current_requirements, stages[0][0].stage
    changes_stage = first != request.open_stage and bool(progress or len(stages) > 1)
    for requirement in request.current_requirements:
        if requirement not in requirements:
            requirement.is_former = True
            requirement.stop_the_clock()
    request.revision += 1
    _ask(request, requirements, first, timezone.now(), afresh=changes_stage)
    _save(request, edited, requirements, overflows)
    signals.request_edited.send(request, former_requirements=former, changes_stage=changes_stage)


def update_stage(request: Request, by: Actor = SYSTEM) -> None:
    """Open the first stage that is not met. Call it whenever the approvals that count may have changed."""
    if not (old := Progress.of(request)) or request.status != Status.PENDING or request.is_overdue:
        return
    if (new := Progress(old.stages, Quorum(request).first_unmet())).number == old.number:
        return
    later = request.decisions.filter(revision=request.revision, counts=True, stage__gt=new.number)
    for decision in later.select_related("by"):
        void_approval(decision, by, f"Stage {new.number} is no longer met.", stage=decision.stage)
    _ask(request, request.current_requirements, new.open[0].stage, timezone.now())
    request.save(update_fields=["open_stage", "expires_at"])
    audit(
        Action.STAGE_OPENED,
        SYSTEM,
        request,
        **stage_of(new),
        asks=who_is_asked(new.open),
        direction="on" if new.number > old.number else "back",
        expires_at=timestamp(request.expires_at) if request.expires_at else None,
        eligible=Quorum(request).eligible_names(),
    )
    signals.stage_opened.send(request, is_again=new.number < old.number)


def void_approval(decision: Decision, by: Actor, reason: str, **details: Any) -> None:
    decision.counts, request = False, decision.request
    decision.save(update_fields=["counts"])
    whose = {"user": decision.by.username, "summary": request.summary}
    audit(Action.APPROVAL_UNCOUNTED, by, request, **whose, reason=reason, **details)


def close_request(request: Request, status: Status, reason: str = "", outcome: Outcome = Outcome.PENDING) -> None:
    for requirement in request.current_requirements:
        if requirement.escalates_at:
            requirement.stop_the_clock()
    request.status, request.closed_at = status, timezone.now()
    request.closing_reason, request.outcome = storable(reason), outcome
    rows.save(request, "status", "closed_at", "closing_reason", "outcome")
    signals.request_closed.send(request)


def audit(action: Action, by: Actor, about: Request | Call, /, **details: Any) -> None:
    run = str(about.run_id) if about.run_id else None
    call_id = about.call_id if isinstance(about, Request) else about.pk
    roster = details.pop("eligible") if len(details.get("eligible", ())) > MAX_NAMED else None
    if roster:
        details["roster"] = canonical.digest(roster)
    entry = chain.record(action, by, about.subject, run=run, call=call_id, tool=about.tool, **details)
    if roster and not rows.fetch(rows.Statement(_ANY_ENTRY, [entry.roster])):
        chain.record(Action.ROSTER_RECORDED, SYSTEM, entry.roster, eligible=roster)
    if isinstance(about, Request) and action not in (Action.REQUEST_OPENED, Action.DECISION_REFUSED):
        signals.request_changed.send(about)


def stage_of(progress: Progress | None) -> dict[str, int]:
    """For the audit chain, which says nothing of stages where there are none."""
    return {"stage": progress.number, "stages": len(progress.stages)} if progress else {}


def shown(request: Request) -> dict[str, Any]:
    """For the audit chain: what people see of this revision, and who may decide it."""
    stages = in_stages(request.current_requirements)
    return {
        "summary": request.summary,
        "arguments": request.arguments,
        **({"given": request.given} if request.given else {}),
        "preview": request.preview,
        "details": request.details,
        **{name: getattr(request, name) for name in AUDITED_IF_ANY if getattr(request, name)},
        "fingerprint": request.fingerprint,
        "revision": request.revision,
        "digest": request.digest,
        "demands": [
            requirement.as_audited() | ({"stage": number} if len(stages) > 1 else {})
            for number, stage in enumerate(stages, 1)
            for requirement in stage
        ],
        "expires_at": timestamp(request.expires_at) if request.expires_at else None,
        "eligible": Quorum(request).eligible_names(),
    }


def _ask(
    request: Request, requirements: Sequence[Requirement], stage: int, at: datetime, *, afresh: bool = True
) -> None:
    """Make `stage` the open one, and set the clocks. Of `requirements`, it saves only those that are stored already.

    The deadline is the open stage's. Unless the stage begins `afresh`, it is never put off.
    """
    deadlines = [] if afresh or not request.expires_at else [request.expires_at]
    if request.kind == Kind.APPROVAL and request.call.expires_in:  # an outside agent's own covers all the stages
        deadlines.append(request.opened_at + timedelta(seconds=request.call.expires_in))
    for requirement in requirements:
        if requirement.stage < stage and requirement.escalates_at:
            requirement.stop_the_clock()
            continue
        if requirement.stage > stage and requirement.opened_at:
            requirement.hold_back()
        elif requirement.stage == stage and (afresh or not requirement.opened_at):
            requirement.begin(at)
            deadlines += [] if requirement.expires_in is None else [at + timedelta(seconds=requirement.expires_in)]
        else:
            continue
        if requirement.pk:
            requirement.save()
    request.open_stage, request.expires_at = stage, min(deadlines, default=None)


def _save(
    request: Request, validated: ValidatedCall, requirements: Sequence[Requirement], overflows: Sequence[Count]
) -> None:
    """Save what a request asks, and of whom."""
    validated.copy_to(request)
    request.limits_met = [storable(str(count)) for count in overflows]
    request.digest = request.computed_digest()
    is_new = request.revision == 1
    added = [requirement for requirement in requirements if not requirement.pk]
    for requirement in added:
        requirement.request = request
    if is_new:
        rows.write(rows.insertion(request))
    else:
        request.save()
    Requirement.objects.bulk_create(added)
    files = [ImageFile(call_id=request.call_id, sha256=sha256, png=png) for sha256, png in validated.new_files.items()]
    ImageFile.objects.bulk_create(files, ignore_conflicts=True)
    request.current_requirements = list(requirements)
    if not (is_new and all(requirement.allow_starter for requirement in requirements)):
        starters = User.objects.filter(username__in=request.all_starters)
        request.barred.set([user for user in starters if Quorum(request).bars(user)])
