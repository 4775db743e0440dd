import secrets
from collections.abc import Iterable
from datetime import timedelta
from typing import Literal

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db.models import Model
from django.utils import timezone

from approvals.accounts.access import needs_setting_up, require_admin
from approvals.accounts.actor import SHELL, Actor, Via
from approvals.accounts.models import Link, Role, Team, Token, User, hashed
from approvals.audit import chain
from approvals.audit.chain import audited
from approvals.audit.models import Action
from approvals.errors import Conflict, Forbidden, Invalid, NotFound

LINK_LIFETIME = timedelta(hours=24)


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
    with audited():
        require_admin(by, "add an account")
        return _save(user, teams, by)


@audited()
def sample_user(username: str, roles: Iterable[str], teams: Iterable[str] = ()) -> User:
    """An account with no password, for trying Sayso out. It is made once."""
    if not (user := User.objects.filter(username__iexact=username).first()):
        user = _draft(username, roles, "", None)
        user.is_sample = True
        return _save(user, teams, SHELL)
    if not user.is_sample:
        raise Conflict(f"{username} is a real account here. Try Sayso out with a SAYSO_DATA_DIR of its own.")
    return user


def set_up(secret: str, *, username: str, password: str, email: str = "") -> User:
    """Make the first account. It holds every role of a person, since there is nobody else yet."""
    user = _draft(username, [Role.ADMIN, Role.OPERATOR, Role.REVIEWER], email, password)
    with audited():
        use_link(Link.Purpose.SET_UP, secret)
        if not needs_setting_up():
            raise NotFound("Sayso is set up already. Sign in, or ask an admin for an account.")
        return _save(user, (), Actor(user, Via.BROWSER))


def change_password(user: User, password: str, *, by: Actor) -> None:
    """Every session of the account ends, since a session holds a digest of the password."""
    _set_password(user, password)
    with audited():
        if by.user != user:
            require_admin(by, "change the password of another account")
        # Only this column: the rest of `user` was read before the lock, and may hold a role that is now gone.
        user.save(update_fields=["password"])
        chain.record(Action.PASSWORD_CHANGED, by, f"user:{user.username}", user=user.username)


@audited()
def sign_in(user: User, *, method: Literal["password", "link"]) -> None:
    """Call this before the session is made, so that there is none without its entry."""
    by = Actor(Actor(user, Via.BROWSER).current_user(), Via.BROWSER)
    if user.is_service:
        raise Forbidden("A service account uses a token, and cannot sign in.")
    chain.record(Action.USER_SIGNED_IN, by, f"user:{user.username}", user=user.username, method=method)


@audited()
def sign_in_by_link(secret: str) -> User:
    user = use_link(Link.Purpose.SIGN_IN, secret).user
    assert user, "a sign-in link is issued to someone"
    sign_in(user, method="link")
    return user


@audited()
def sign_out(user: User) -> None:
    chain.record(Action.USER_SIGNED_OUT, Actor(user, Via.BROWSER), f"user:{user.username}", user=user.username)


@audited()
def issue_token(user: User, *, by: Actor, name: str) -> str:
    """Returns the secret, which is not kept."""
    if by.user != user:
        require_admin(by, "make a token for another account")
    secret = f"sayso_{secrets.token_urlsafe(32)}"
    token = Token(user=user, name=name, hash=hashed(secret))
    _validate(token)
    token.save()
    chain.record(Action.TOKEN_ISSUED, by, f"user:{user.username}", user=user.username, token=name)
    return secret


@audited()
def issue_link(purpose: Link.Purpose, user: User | None = None) -> str:
    """Returns the link's secret. Earlier links of the same purpose and person stop working."""
    Link.objects.filter(purpose=purpose, user=user).delete()
    secret = secrets.token_urlsafe(32)
    Link.objects.create(purpose=purpose, user=user, hash=hashed(secret), expires_at=timezone.now() + LINK_LIFETIME)
    return secret


def find_link(purpose: Link.Purpose, secret: str) -> Link:
    links = Link.objects.filter(purpose=purpose, hash=hashed(secret), expires_at__gt=timezone.now())
    if not (link := links.exclude(user__is_active=False).select_related("user").first()):
        raise NotFound("This link has been used, or has expired. Starting Sayso again prints a new one.")
    return link


@audited()
def use_link(purpose: Link.Purpose, secret: str) -> Link:
    link = find_link(purpose, secret)
    link.delete()
    return link


def _draft(username: str, roles: Iterable[str], email: str, password: str | None) -> User:
    """Hashing a password is slow on purpose, so it is done before the audit lock is taken."""
    user = User(username=username, email=email)
    for role in roles:
        if role not in Role.values:
            raise Invalid.field("roles", f"There is no role {role!r}. Choose from: {', '.join(Role.values)}.")
        setattr(user, f"is_{role}", True)
    if password is None:
        user.set_unusable_password()
    else:
        _set_password(user, password)
    return user


def _set_password(user: User, password: str) -> None:
    if user.is_service:
        raise Invalid.field("password", "A service account uses a token, not a password.")
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise Invalid.field("password", " ".join(error.messages)) from None
    user.set_password(password)


def _save(user: User, teams: Iterable[str], by: Actor) -> User:
    _validate(user)
    user.save()
    user.teams.set([_team(name) for name in teams])
    details = {"user": user.username, "roles": user.roles, "teams": sorted(user.team_names)}
    chain.record(Action.USER_ADDED, by, f"user:{user.username}", **details)
    return user


def _team(name: str) -> Team:
    if team := Team.objects.filter(name__iexact=name).first():
        return team
    team = Team(name=name)
    _validate(team)
    team.save()
    return team


def _validate(row: Model) -> None:
    try:
        row.full_clean()
    except ValidationError as error:
        fields = {field: " ".join(messages) for field, messages in error.message_dict.items()}
        named = (why if field == "__all__" else f"{field}: {why}" for field, why in fields.items())
        raise Invalid(" ".join(named), fields) from None
