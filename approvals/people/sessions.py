"""Signing in and out, by password, link or single sign-on. Single sign-on never creates an account."""

from dataclasses import asdict, dataclass
from typing import Literal

from django.utils import timezone

from approvals.accounts.access import require_admin
from approvals.accounts.actor import SYSTEM, Actor, Via
from approvals.accounts.models import Identity, Link, User
from approvals.audit import chain
from approvals.audit.chain import audited
from approvals.audit.models import Action, Entry
from approvals.core.errors import Conflict, Forbidden
from approvals.core.text import storable
from approvals.people import slack, stand_ins, tokens
from approvals.people.links import use_link
from approvals.people.records import audit

FAILURES_AN_HOUR = 5


@audited()
def sign_in(user: User, *, method: Literal["password", "link", "sso"]) -> None:
    """Records a sign-in. Call it before creating the session, so that no session lacks an audit entry."""
    by = Actor(Actor(user, Via.BROWSER).current_user(), Via.BROWSER)
    if user.is_service:
        raise Forbidden("A service account uses a token, and cannot sign in.")
    audit(Action.USER_SIGNED_IN, by, user, method=method)


@audited()
def sign_in_by_link(secret: str) -> User:
    user = use_link(secret, Link.Purpose.SIGN_IN).user
    assert user, "a sign-in link is issued to someone"
    sign_in(user, method="link")
    return user


@audited()
def sign_out(user: User) -> None:
    audit(Action.USER_SIGNED_OUT, Actor(user, Via.BROWSER), user)


def record_failed_sign_in(name: str, *, address: str) -> None:
    """Records a few failures an hour for each account, because anyone can cause one and entries are permanent.

    An unknown name may be a password typed in the wrong box, so it is left out. All unknown names share one limit.
    """
    user = User.objects.filter(username__iexact=storable(name)).first()
    subject = f"sign_in:{user or ''}"
    if not _failures_left(subject):  # asked before the lock too, so that a flood delays no decision
        return
    with audited():
        if left := _failures_left(subject):
            details = {"user": user.username if user else None, "fault": _fault(user), "address": address}
            chain.record(Action.SIGN_IN_FAILED, SYSTEM, subject, **details, is_last=left == 1)


def _failures_left(subject: str) -> int:
    """How many more failures are recorded in the current clock hour."""
    hour = timezone.now().replace(minute=0, second=0, microsecond=0)
    latest = Entry.objects.filter(subject=subject).order_by("-seq").values_list("at", flat=True)[:FAILURES_AN_HOUR]
    return FAILURES_AN_HOUR - sum(at >= hour for at in latest)


def _fault(user: User | None) -> str:
    if not user:
        return "name"
    return "password" if user.is_active and not user.is_service else "account"


@dataclass(frozen=True)
class Claims:
    issuer: str
    subject: str
    email: str
    email_verified: bool


def sign_in_by_identity(claims: Claims) -> User:
    try:
        return _sign_in_or_link(claims)
    except Forbidden as refusal:
        with audited():
            who = claims.email or claims.subject
            chain.record(Action.SIGN_IN_REFUSED, SYSTEM, "sso", person=who, reason=str(refusal), **asdict(claims))
        raise


@audited()
def unlink_identity(user: User, *, by: Actor) -> None:
    """Also ends the sessions, tokens, link to Slack and stand-ins, because the wrong person may have signed in."""
    require_admin(by, "unlink single sign-on")
    if not user.identities.all().delete()[0]:
        raise Conflict(f"{user} is not linked to single sign-on.")
    user.end_sessions()
    audit(Action.IDENTITY_UNLINKED, by, user)
    for token in user.tokens.unspent():
        tokens.revoke(token, by)
    slack.revoke(user, by)
    stand_ins.revoke_all(user, by)


@audited()
def _sign_in_or_link(claims: Claims) -> User:
    known = Identity.objects.filter(issuer=claims.issuer, subject=claims.subject).first()
    user = known.user if known else _link(claims)
    sign_in(user, method="sso")
    return user


def _link(claims: Claims) -> User:
    if not (claims.email and claims.email_verified):
        raise Forbidden("Your identity provider has not verified your email. Verify it there, or ask an admin.")
    people = list(User.objects.with_email(claims.email).filter(is_active=True, is_service=False))
    if not people:
        raise Forbidden("No active account here has your email. Ask an admin to invite you.")
    if len(people) > 1:
        raise Forbidden("Several accounts here have your email. Ask an admin to leave it on one.")
    user = people[0]
    if user.identities.filter(issuer=claims.issuer).exists():
        raise Forbidden("The account with your email is linked to another identity. Ask an admin to unlink it.")
    Identity.objects.create(user=user, issuer=claims.issuer, subject=claims.subject)
    user.links.filter(purpose=Link.Purpose.INVITATION).delete()
    audit(Action.IDENTITY_LINKED, Actor(user, Via.BROWSER), user, **asdict(claims))
    return user
