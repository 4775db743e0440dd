"""Who may see and decide which requests."""

import hashlib
import uuid

from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from approvals.accounts.models import Grant, Role, StandIn, User
from approvals.calls.models import Decision, ImageFile, Kind, Request, RequestQuerySet, Requirement, Status
from approvals.calls.quorum import Approver, Quorum
from approvals.core import rows
from approvals.core.errors import Forbidden, NotFound


def routed_to(user: User, *, or_formerly: bool = False) -> Q:
    """Requests that are put before this person, by the teams that they are in now."""
    routed = Q(kind=Kind.RECOVERY) if user.is_operator else Q(pk__in=[])
    if not user.is_reviewer:
        return routed
    away = StandIn.objects.current().filter(deputy=user, away__is_active=True, away__is_reviewer=True)
    away = away.exclude(away__in=Grant.objects.lapsed().filter(role=Role.REVIEWER).values("user"))
    if not or_formerly:  # a stand-in for a barred starter may see it, as the starter may, and cannot decide it
        barred = Request.objects.filter(pk=OuterRef(OuterRef(OuterRef("request"))), barred=OuterRef("away"))
        away = away.filter(~Exists(barred))
    teams = User.objects.memberships().filter(Q(user=user) | Q(user__in=away.values("away"))).values("team__name")
    escalated = Q(escalated=True) | Q(escalates_at__lte=timezone.now())
    asked = Q(team="") | Q(team__in=teams) | (escalated & Q(escalate_to__in=teams))
    requirements = Requirement.objects.filter(asked, request=OuterRef("pk"), approvals__gt=0)
    if not or_formerly:
        return routed | Q(Exists(requirements.filter(is_former=False, stage=OuterRef("open_stage"))))
    # When a request goes back a stage, the later ones lose sight of it, but for those who have decided on it.
    has_decided = Exists(Decision.objects.filter(request=OuterRef("request"), by=user))
    return routed | Q(Exists(requirements.filter(Q(opened_at__isnull=False) | has_decided)))


def visible_requests(user: User) -> RequestQuerySet:
    requests = Request.objects.all()
    if user.reads_all_runs:
        return requests
    if user.is_service:
        return requests.filter(owner=user)
    if user.is_reviewer:
        return requests.filter(routed_to(user, or_formerly=True))
    return requests.none()


def get_request(user: User, request_id: uuid.UUID | str) -> Request:
    # Whoever may approve it may see it, and that is much the cheaper question.
    request = rows.find(Request, request_id) if user.is_reviewer else None
    if request and Quorum(request).admits(Approver(user)):
        return request
    if not (request := visible_requests(user).filter(pk=request_id).first()):
        raise NotFound("There is no such request, or it is not one that you may see.")
    return request


def get_image(user: User, request_id: uuid.UUID, sha256: str) -> bytes:
    """It may be that of an earlier revision. A file that no longer has the hash on record is not served."""
    files = ImageFile.objects.filter(call=get_request(user, request_id).call_id, sha256=sha256)
    png = bytes(files.values_list("png", flat=True).first() or b"")
    if not png or hashlib.sha256(png).hexdigest() != sha256:
        raise NotFound("This request has no such image.")
    return png


def require_decider(user: User, request: Request, *, to_deny: bool = False) -> Approver:
    """How `user` may decide `request`: in their own right, or as a stand-in. Raises Forbidden with the reason.

    The people of a stage that is met can still ask about the call and stop it, and do nothing else.
    """
    if request.kind == Kind.RECOVERY:
        if not user.is_operator:
            raise Forbidden("Only an operator can say what became of an interrupted call.")
        return Approver(user)
    if not user.is_reviewer:
        raise Forbidden("Only a reviewer can decide this request.")
    quorum = Quorum(request)
    if quorum.bars(user):
        did = "sent this run a message" if user.username in request.senders else "started this run"
        raise Forbidden(f"You {did}, so someone else must approve.")
    if approver := quorum.approver_for(user):
        return approver
    if not (progress := quorum.progress):
        teams = " or ".join(sorted({each.team for each in request.current_requirements if each.team}))
        raise Forbidden(f"Only a reviewer in {teams} can decide this request.")
    is_closed = request.status != Status.PENDING or request.is_overdue  # which is what its people should then hear
    if not (approver := quorum.approver_in(quorum.stages[: None if is_closed else progress.number], user)):
        raise Forbidden(f"This request is in stage {progress.number}, and waits for {progress.waits_for}.")
    if to_deny or is_closed:
        return approver
    raise Forbidden(f"Your stage is met, and this request now waits for {progress.waits_for}. You can still deny it.")
