"""Signing in and out, by password, link, passkey or single sign-on, and failed attempts."""

from typing import Literal

from django.conf import settings
from django.utils import timezone

from approvals.accounts import passkeys as ceremonies
from approvals.accounts.actor import SHELL, SYSTEM, Actor, Via
from approvals.accounts.models import Link, Passkey, User
from approvals.audit import chain
from approvals.audit.chain import audited
from approvals.audit.models import Action, Entry
from approvals.core.errors import Conflict, Forbidden
from approvals.core.text import storable
from approvals.people.links import issue_link, use_link
from approvals.people.records import audit, require_active

FAILURES_AN_HOUR = 5


@audited()
def sign_in(user: User, *, method: Literal["password", "link", "sso", "passkey"]) -> None:
    """Records a sign-in. Call it before creating the session, so that no session lacks an audit entry."""
    by = Actor(Actor(user, Via.BROWSER).current_user(), Via.BROWSER)
    if user.is_service:
        raise Forbidden("A service account uses a token, and cannot sign in.")
    audit(Action.USER_SIGNED_IN, by, user, method=method)


@audited()
def issue_sign_in_link(user: User) -> str:
    """Only for the shell: an admin who could make one could decide in anyone's name. Returns the link's secret."""
    if require_active(user).is_service:
        raise Conflict("A service account uses a token, and cannot sign in.")
    audit(Action.LINK_ISSUED, SHELL, user, purpose=Link.Purpose.SIGN_IN)
    return issue_link(Link.Purpose.SIGN_IN, user)


@audited()
def sign_in_by_link(secret: str) -> User:
    user = use_link(secret, Link.Purpose.SIGN_IN).user
    assert user, "a sign-in link is issued to someone"
    sign_in(user, method="link")
    return user


def sign_in_by_passkey(response: str) -> Passkey:
    if not settings.SAYSO_PASSWORDS:  # the provider must be able to keep out someone who has left
        raise Forbidden("Here a passkey approves, and does not sign in. Use single sign-on.")
    signature = ceremonies.verify(response, ["sign_in"], None)  # before the lock, so that a flood delays no decision
    with audited():
        signature.spend()
        sign_in(signature.passkey.user, method="passkey")
    return signature.passkey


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
            fault = "name" if not user else "password" if user.is_active and not user.is_service else "account"
            details = {"user": user.username if user else None, "fault": fault, "address": address}
            chain.record(Action.SIGN_IN_FAILED, SYSTEM, subject, **details, is_last=left == 1)


def _failures_left(subject: str) -> int:
    """How many more failures are recorded in the current clock hour."""
    hour = timezone.now().replace(minute=0, second=0, microsecond=0)
    latest = Entry.objects.filter(subject=subject).order_by("-seq").values_list("at", flat=True)[:FAILURES_AN_HOUR]
    return FAILURES_AN_HOUR - sum(at >= hour for at in latest)
