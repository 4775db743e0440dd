from collections.abc import Iterable

from approvals.accounts.access import needs_setting_up, require_admin
from approvals.accounts.actions.changing import shut_out
from approvals.accounts.actions.links import PasswordLink, use_link
from approvals.accounts.actions.passwords import password_link
from approvals.accounts.actions.steps import audit, save, set_password, set_roles, set_teams
from approvals.accounts.actor import SHELL, SYSTEM, Actor, Via
from approvals.accounts.models import Link, Role, User
from approvals.audit.chain import audited
from approvals.audit.models import Action
from approvals.errors import Conflict, NotFound


def add_user(
    username: str,
    *,
    by: Actor,
    roles: Iterable[str],
    teams: Iterable[str] = (),
    email: str = "",
    password: str | None = None,
) -> User:
    user = _draft(username, roles, email, password)
    # What is made from inside the demo belongs to the demo. Otherwise trying the page out would end it.
    user.is_sample = bool(by.user and by.user.is_sample)
    with audited():
        require_admin(by, "add an account")
        return _add(user, teams, by)


@audited()
def invite(username: str, *, by: Actor, roles: Iterable[str], teams: Iterable[str], email: str) -> PasswordLink:
    return password_link(add_user(username, by=by, roles=roles, teams=teams, email=email), by=by)


@audited()
def sample_user(username: str, roles: Iterable[str], teams: Iterable[str] = ()) -> User:
    """An account with no password, for trying Sayso out. It is made once."""
    if not (user := User.objects.filter(username__iexact=username).first()):
        user = _draft(username, roles, "", None)
        user.is_sample = True
        return _add(user, teams, SHELL)
    if not user.is_sample:
        raise Conflict(f"{username} is a real account here. Try Sayso out with a SAYSO_DATA_DIR of its own.")
    return user


def set_up(secret: str, *, username: str, password: str, email: str = "") -> User:
    """Make the first account. It holds every role of a person, since there is nobody else yet."""
    user = _draft(username, [Role.ADMIN, Role.OPERATOR, Role.REVIEWER], email, password)
    with audited():
        use_link(secret, Link.Purpose.SET_UP)
        if not needs_setting_up():
            raise NotFound("Sayso is set up already. Sign in, or ask an admin for an account.")
        return _add(user, (), Actor(user, Via.BROWSER))


def _draft(username: str, roles: Iterable[str], email: str, password: str | None) -> User:
    user = User(username=username, email=email)
    set_roles(user, roles)
    if password is None:
        user.set_unusable_password()
    else:
        set_password(user, password)
    return user


def _add(user: User, teams: Iterable[str], by: Actor) -> User:
    set_teams(save(user), teams)
    audit(Action.USER_ADDED, by, user, roles=user.roles, teams=sorted(user.team_names), email=user.email)
    if not user.is_sample and not user.is_service:
        for sample in User.objects.filter(is_sample=True, is_active=True):
            shut_out(sample, SYSTEM, reason="Sample accounts end when the first real person has an account.")
    return user
