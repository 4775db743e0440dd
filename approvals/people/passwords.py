"""Changes and resets passwords, and mails the links for doing so."""

import logging
from concurrent.futures import ThreadPoolExecutor

from django.conf import settings
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.core.mail import send_mail
from django.db import connections
from django.template.loader import render_to_string
from django.utils import timezone

from approvals.accounts.access import require_admin
from approvals.accounts.actor import SYSTEM, Actor, Via
from approvals.accounts.models import Link, User
from approvals.audit.chain import audited
from approvals.audit.models import Action
from approvals.core.errors import Conflict, Forbidden, Invalid
from approvals.core.transactions import release_connection
from approvals.people.links import FOR_PASSWORDS, PasswordLink, find_link, store_link, use_link
from approvals.people.records import audit, require_active

logger = logging.getLogger(__name__)
_mailer = ThreadPoolExecutor(1, "password-mail")


def require_passwords() -> None:
    if not settings.SAYSO_PASSWORDS:
        raise Forbidden(f"Passwords are turned off here. Sign in with {settings.SAYSO_OIDC['name']}.")


def change_password(user: User, password: str, *, by: Actor) -> None:
    """Every session of the account ends, since a session holds a digest of the password."""
    set_password(user, password)
    with audited():
        if by.user != user:
            require_admin(by, "change the password of another account")
        _save_password(user)
        audit(Action.PASSWORD_CHANGED, by, user)


@audited()
def password_link(user: User, *, by: Actor) -> PasswordLink:
    """Issues an invitation, or a reset link if the user has a password. Their earlier links stop working."""
    require_admin(by, "make a password link")
    require_passwords()
    user = require_active(user)
    if user.is_service:
        raise Conflict("A service account uses a token, not a password.")
    user.links.all().delete()
    return _issue(Link.Purpose.RESET if user.has_usable_password() else Link.Purpose.INVITATION, user, by)


@audited()
def forgot_password(email: str) -> list[PasswordLink]:
    """Issues reset links. Anyone may ask, so earlier links stay valid.

    An account that has only single sign-on gets none, because a password would bypass the provider.
    """
    Link.objects.filter(expires_at__lte=timezone.now()).delete()
    people = User.objects.with_email(email).filter(is_active=True)
    return [_issue(Link.Purpose.FORGOTTEN, user, SYSTEM) for user in people if user.has_usable_password()]


def reset_password(secret: str, password: str) -> User:
    user = find_link(secret, *FOR_PASSWORDS).user
    assert user, "a password link is issued to someone"
    set_password(user, password)
    with audited():
        link = use_link(secret, *FOR_PASSWORDS)
        _save_password(user)
        made_by = link.made_by.username if link.made_by else None
        audit(Action.PASSWORD_RESET, Actor(user, Via.BROWSER), user, purpose=link.purpose, made_by=made_by)
    return user


def _issue(purpose: Link.Purpose, user: User, by: Actor) -> PasswordLink:
    audit(Action.LINK_ISSUED, by, user, purpose=purpose)
    return PasswordLink(user, purpose, *store_link(purpose, user, by.user))


def _save_password(user: User) -> None:
    # Only this column: the rest of `user` was read before the lock, and may hold a role that is now gone.
    user.save(update_fields=["password"])
    user.links.all().delete()


def set_password(user: User, password: str) -> None:
    """Hashing a password is slow on purpose, so call this before the audit lock is taken."""
    if user.is_service:
        raise Invalid.field("password", "A service account uses a token, not a password.")
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise Invalid.field("password", " ".join(error.messages)) from None
    user.set_password(password)


def mail_link(link: PasswordLink) -> bool:
    """Returns whether the mail server took it. Call it after the commit. Links are not stored, so it never retries."""
    is_invitation = link.purpose == Link.Purpose.INVITATION
    subject = "You are invited to Sayso" if is_invitation else "Choose a new password for Sayso"
    body = render_to_string("account/link_mail.txt", {"link": link, "is_invitation": is_invitation})
    return _mail(link.user, subject, body)


def mail_welcome(user: User) -> bool:
    """The invitation when passwords are off. It holds no secret."""
    context = {"user": user, "url": settings.SAYSO_URL, "sso": settings.SAYSO_OIDC["name"]}
    return _mail(user, "You are invited to Sayso", render_to_string("account/welcome_mail.txt", context))


def _mail(user: User, subject: str, body: str) -> bool:
    release_connection()
    try:
        send_mail(subject, body, None, [user.email])
    except (OSError, ValueError) as error:
        logger.warning("The link for %s was not mailed: %r. Check EMAIL_URL.", user, error)
        return False
    return True


def send_forgotten_later(email: str) -> None:
    """Looks up and mails in a background thread, so that response time does not reveal who has an account."""
    _mailer.submit(_send_forgotten, email)


def _send_forgotten(email: str) -> None:
    try:
        for link in forgot_password(email):
            mail_link(link)
    except Exception:
        logger.exception("A password link could not be made.")
    finally:
        connections.close_all()
