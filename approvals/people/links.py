"""Issues and redeems one-time links, for setting up, signing in and choosing a password."""

import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.urls import reverse
from django.utils import timezone

from approvals.accounts.models import Link, User, hashed
from approvals.audit.chain import audited
from approvals.core.errors import NotFound
from approvals.core.urls import absolute_url

LINK_LIFETIME = timedelta(hours=24)
LIFETIMES = {
    Link.Purpose.INVITATION: timedelta(days=7),
    Link.Purpose.FORGOTTEN: timedelta(hours=1),
    Link.Purpose.SLACK: timedelta(minutes=10),
}
FOR_PASSWORDS = (Link.Purpose.INVITATION, Link.Purpose.RESET, Link.Purpose.FORGOTTEN)


@dataclass(frozen=True)
class PasswordLink:
    """A link at which `user` chooses a password. Only its hash is stored, so this is the one copy."""

    user: User
    purpose: Link.Purpose
    secret: str
    expires_at: datetime

    @property
    def url(self) -> str:
        return absolute_url(reverse("choose_password", args=[self.secret]))


@audited()
def issue_link(purpose: Link.Purpose, user: User | None = None) -> str:
    """Returns the link's secret. Earlier links of the same purpose and person stop working."""
    Link.objects.filter(purpose=purpose, user=user).delete()
    return store_link(purpose, user)[0]


def store_link(purpose: Link.Purpose, user: User | None, made_by: User | None = None) -> tuple[str, datetime]:
    secret, expires_at = secrets.token_urlsafe(32), timezone.now() + LIFETIMES.get(purpose, LINK_LIFETIME)
    Link.objects.create(purpose=purpose, user=user, made_by=made_by, hash=hashed(secret), expires_at=expires_at)
    return secret, expires_at


def find_link(secret: str, *purposes: Link.Purpose) -> Link:
    links = Link.objects.filter(purpose__in=purposes, hash=hashed(secret), expires_at__gt=timezone.now())
    link = links.exclude(user__is_active=False).select_related("user", "made_by").first()
    if link and (not link.made_by or link.made_by.is_admin):  # its maker's role may have lapsed
        return link
    remedy = "Ask for a new one." if purposes == FOR_PASSWORDS else "Starting Sayso again prints a new one."
    if purposes == (Link.Purpose.SIGN_IN,):
        remedy = "Starting Sayso again prints a new one for the demo, and `sayso signinlink NAME` for anyone."
    raise NotFound(f"This link has been used, or has expired. {remedy}")


@audited()
def use_link(secret: str, *purposes: Link.Purpose) -> Link:
    link = find_link(secret, *purposes)
    link.delete()
    return link
