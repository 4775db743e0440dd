"""Adds and removes passkeys, and has the owner told of each change."""

from dataclasses import dataclass
from typing import Literal

from django.utils import timezone

from approvals.accounts import passkeys
from approvals.accounts.access import require_admin
from approvals.accounts.actor import Actor
from approvals.accounts.models import Passkey, User
from approvals.audit.chain import audited
from approvals.audit.models import Action
from approvals.calls.decisions import void_signed_approvals
from approvals.core import signals
from approvals.core.errors import Conflict, Forbidden, Invalid
from approvals.people.records import audit, save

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
    """Adds a passkey to the actor's own account. Not even an admin adds one for someone else."""
    user = by.current_user()
    confirmation = _require_confirmation(confirmation, user)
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
    signals.passkey_changed.send(passkey, by=by.name)
    return passkey


@audited()
def remove(passkey: Passkey, *, by: Actor, confirmation: Confirmation | None = None) -> None:
    if by.user == passkey.user:
        _require_confirmation(confirmation, by.current_user())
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
    signals.passkey_changed.send(passkey, by=by.name)


def _require_confirmation(confirmation: Confirmation | None, user: User) -> Confirmation:
    if not (confirmation and confirmation.suffices_for(user)):
        raise Forbidden("Confirm who you are, and then try again.")
    return confirmation
