from datetime import timedelta

from django.utils import timezone

from approvals.accounts.actor import SHELL, Actor
from approvals.accounts.models import Token, User, hashed
from approvals.core.errors import Forbidden, Invalid, NotFound
from approvals.core.text import storable
from approvals.core.transactions import writing

LAST_USE_PRECISION = timedelta(minutes=5)


def user_of_token(secret: str) -> User | None:
    if not (token := Token.objects.valid().filter(hash=hashed(secret)).select_related("user").first()):
        return None
    if not token.last_used_at or timezone.now() - token.last_used_at > LAST_USE_PRECISION:
        with writing():
            Token.objects.filter(pk=token.pk).update(last_used_at=timezone.now())
    return token.user


def account_named(name: str) -> User:
    """Looks up the account that a command names, in any case."""
    if not (user := User.objects.filter(username__iexact=name).first()):
        raise NotFound(f"There is no account named {name!r}. Make one with `sayso adduser`.")
    return user


def require_reader(user: object) -> None:
    if not (isinstance(user, User) and user.can_audit):
        raise Forbidden("Only an auditor or an admin may see who has access.")


def require_admin(by: Actor, to: str) -> None:
    if by != SHELL and not by.current_user().is_admin:
        raise Forbidden(f"Only an admin may {to}.")


def require_self_or_admin(by: Actor, user: User, to: str) -> None:
    if by != SHELL and by.current_user() != user:
        require_admin(by, to)


def require_token_maker(by: Actor, user: User) -> None:
    """A person's token decides in their name, so not even an admin makes one for them."""
    if user.is_service:
        require_admin(by, "make a token for a service account")
    elif by != SHELL and by.current_user() != user:
        raise Forbidden("People make their own tokens, on their account page.")


def starters(user: User | None, on_behalf_of: str | None = None) -> list[str]:
    """The names of all who count as having started something, and whom a rule can bar from approving it."""
    names = [user.username] if user else []
    if on_behalf_of is not None:
        person = User.objects.filter(username__iexact=storable(on_behalf_of), is_active=True, is_service=False).first()
        if not person:
            raise Invalid.field("on_behalf_of", f"No person has an active account named {on_behalf_of[:150]!r}.")
        names.append(person.username)
    return list(dict.fromkeys(names))


def needs_setting_up() -> bool:
    return not User.objects.filter(is_sample=False).exists()


def has_real_people() -> bool:
    return User.objects.filter(is_sample=False, is_service=False).exists()
