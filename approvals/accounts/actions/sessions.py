from typing import Literal

from approvals.accounts.actions.links import use_link
from approvals.accounts.actions.steps import audit
from approvals.accounts.actor import Actor, Via
from approvals.accounts.models import Link, User
from approvals.audit.chain import audited
from approvals.audit.models import Action
from approvals.errors import Forbidden


@audited()
def sign_in(user: User, *, method: Literal["password", "link", "sso"]) -> None:
    """Call this before the session is made, so that there is none without its entry."""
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
