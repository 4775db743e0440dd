"""Adds and removes passkeys, and mails each change to its owner."""

import logging
from dataclasses import dataclass
from functools import partial
from typing import Literal

from django.conf import settings
from django.core.mail import send_mail
from django.template.loader import render_to_string
from django.utils import timezone

from approvals.accounts import passkeys
from approvals.accounts.access import require_admin
from approvals.accounts.actor import Actor
from approvals.accounts.models import Passkey, User
from approvals.audit.chain import after_commit, audited
from approvals.audit.models import Action
from approvals.calls.decisions import void_signed_approvals
from approvals.core.errors import Conflict, Forbidden, Invalid
from approvals.core.transactions import release_connection
from approvals.people.records import audit, save

logger = logging.getLogger(__name__)

MAX_PASSKEYS = 20


@dataclass(frozen=True)
class Confirmation:
    """How someone who is signed in has just shown who they are."""

    method: Literal["passkey", "password", "sso", "link"]
    passkey_id: int | None = None

    def suffices_for(self, user: User) -> bool:
        """Whoever has a passkey must use one, or a stolen password or a password link would be as good as one."""
        held = list(passkeys.usable().filter(user=user).values_list("pk", flat=True))
        return self.passkey_id in held if held or self.passkey_id else True


def confirm(user: User, response: str) -> Confirmation:
    signature = passkeys.verify(response, ["confirm", user.username], user)
    with audited():
        signature.spend()
    return Confirmation("passkey", signature.passkey.pk)


@audited()
def add(name: str, response: str, *, by: Actor, confirmation: Confirmation | None) -> Passkey:
    """To the person's own account: not even an admin adds one for another."""
    user = by.current_user()
    confirmation = _require(confirmation, user)
    held = user.passkeys.filter(removed_at=None)
    if held.count() >= MAX_PASSKEYS:
        raise Conflict(f"An account has at most {MAX_PASSKEYS} passkeys. Remove one first.")
    passkey = passkeys.accept_new(response, user)
    passkey.name = name.strip() or f"Passkey {user.passkeys.count() + 1}"
    if not passkey.name.isprintable():
        raise Invalid.field("name", "Write the name on one line, with no hidden characters.")
    save(passkey)
    key = {"credential": passkey.credential, "public_key": passkey.public_key, "rp_id": passkey.rp_id}
    audit(Action.PASSKEY_ADDED, by, user, name=passkey.name, confirmed_by=confirmation.method, **key)
    after_commit(partial(_mail, passkey, by))
    return passkey


@audited()
def remove(passkey: Passkey, *, by: Actor, confirmation: Confirmation | None = None) -> None:
    if by.user == passkey.user:
        _require(confirmation, by.current_user())
    else:
        require_admin(by, "remove someone else's passkey")
    _remove(passkey, by)


def remove_all(user: User, by: Actor) -> None:
    for passkey in user.passkeys.filter(removed_at=None):
        _remove(passkey, by)


def _remove(passkey: Passkey, by: Actor) -> None:
    passkey.removed_at = timezone.now()
    if not Passkey.objects.filter(pk=passkey.pk, removed_at=None).update(removed_at=passkey.removed_at):
        raise Conflict("This passkey was removed already.")
    audit(Action.PASSKEY_REMOVED, by, passkey.user, name=passkey.name, credential=passkey.credential)
    void_signed_approvals(passkey, by)
    after_commit(partial(_mail, passkey, by))


def _require(confirmation: Confirmation | None, user: User) -> Confirmation:
    if not (confirmation and confirmation.suffices_for(user)):
        raise Forbidden("Confirm who you are, and then try again.")
    return confirmation


def _mail(passkey: Passkey, by: Actor) -> None:
    """It goes whatever notifications they have chosen, since whoever took the account could change those."""
    user, change = passkey.user, "removed from" if passkey.removed_at else "added to"
    if not (settings.EMAIL_URL and user.email):
        return
    context = {"passkey": passkey, "change": change, "by": by.name, "url": settings.SAYSO_URL}
    body = render_to_string("account/passkeys/mail.txt", context)
    release_connection()
    try:
        send_mail(f"A passkey was {change} your Sayso account", body, None, [user.email])
    except (OSError, ValueError) as error:
        logger.warning("%s was not mailed that a passkey was %s the account: %r. Check EMAIL_URL.", user, change, error)
