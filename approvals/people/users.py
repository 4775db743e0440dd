"""Adds, changes, deactivates and reactivates accounts, and adds and removes teams."""

import itertools
import re
from collections.abc import Iterable, Sequence
from typing import Any

from approvals.accounts.access import has_real_people, needs_setting_up, require_admin
from approvals.accounts.actor import SHELL, SYSTEM, Actor, Via
from approvals.accounts.models import Link, Rights, Role, Team, User
from approvals.audit import chain
from approvals.audit.chain import audited
from approvals.audit.models import Action
from approvals.calls.decisions import void_approvals
from approvals.core.errors import Conflict, Invalid, NotFound
from approvals.people import slack, stand_ins, tokens
from approvals.people.groups import Cause, record_lapse, store_grants
from approvals.people.links import PasswordLink, use_link
from approvals.people.passwords import password_link, set_password
from approvals.people.records import audit, require_active, save
from approvals.people.rights import revoke_lost_access, set_roles, store_rights, team_named
from approvals.policy.actions import remove_sample_rules
from approvals.policy.models import Rule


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
    # An account made by a sample account is a sample too. A real one would deactivate all the samples.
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


def set_up(secret: str, *, username: str, password: str | None, email: str = "") -> User:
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
    save(user).teams.set([team_named(name) for name in teams])
    return _record_new(user, by)


def add_member_of_groups(email: str, groups: Sequence[str]) -> User:
    """The account for a first single sign-on. It is named after the email, since people choose their other claims."""
    stem = re.sub(r"[^a-z0-9_.+-]", "", email.rpartition("@")[0].lower()).lstrip("_.+-")[:140] or "person"
    names = (stem if number == 1 else f"{stem}-{number}" for number in itertools.count(1))
    name = next(name for name in names if not User.objects.filter(username__iexact=name).exists())
    store_grants(user := save(_draft(name, (), email, None)), groups)
    return _record_new(user, SYSTEM, cause=Cause.GROUPS, groups=list(groups))


def _record_new(user: User, by: Actor, **details: Any) -> User:
    audit(Action.USER_ADDED, by, user, **user.rights.listed(), email=user.email, **details)
    if not user.is_sample and not user.is_service:
        for sample in User.objects.filter(is_sample=True, is_active=True):
            _deactivate(sample, SYSTEM, reason="Sample accounts end when the first real person has an account.")
        if not User.objects.filter(is_sample=False, is_service=False).exclude(pk=user.pk).exists():
            remove_sample_rules()
    return user


@audited()
def change_user(user: User, *, by: Actor, roles: Iterable[str], teams: Iterable[str], email: str, seen: str) -> None:
    """Sets what an admin gives. What groups give is held besides.

    `seen` is the account's digest as the admin saw it: a form left open must not give a lost role back.
    """
    require_admin(by, "change an account")
    user = record_lapse(user.pk)
    if seen != user.digest:
        raise Conflict(f"Someone changed {user} while you had this page open. Open it again to see what they did.")
    old, held, from_groups = user.profile, user.rights, user.group_rights
    own = Rights(frozenset(roles), frozenset(team_named(name).name for name in teams))
    set_roles(user, own.roles | from_groups.roles)
    if user.is_service != (Role.SERVICE in held.roles):
        raise Invalid.field("roles", "A person cannot become a service account, nor the reverse. Make another account.")
    if not user.is_admin:
        require_another_admin(user)
    user.email = email
    store_rights(save(user), own)
    if user.profile != old:
        besides = {"from_groups": from_groups.listed()} if user.grants_lapse_at else {}
        audit(Action.USER_CHANGED, by, user, old=old, new=user.profile, **besides)
        if email != old["email"]:
            user.links.all().delete()  # they may have gone to the old address
        revoke_lost_access(user, held - user.rights, by)


@audited()
def deactivate(user: User, *, by: Actor) -> None:
    require_admin(by, "deactivate an account")
    user = require_active(user)
    require_another_admin(user)
    _deactivate(user, by)


@audited()
def reactivate(user: User, *, by: Actor) -> None:
    """Restores the roles, teams and password. Sessions, tokens, stand-ins and voided approvals stay ended."""
    require_admin(by, "reactivate an account")
    if user.is_sample and has_real_people():
        raise Conflict("A sample account cannot come back once real people have accounts. Invite the person instead.")
    if not User.objects.filter(pk=user.pk, is_active=False).update(is_active=True):
        raise Conflict(f"{user} is active already.")
    audit(Action.USER_REACTIVATED, by, user)


def _deactivate(user: User, by: Actor, reason: str = "") -> None:
    user.is_active = False
    user.save(update_fields=["is_active"])
    user.end_sessions()
    audit(Action.USER_DEACTIVATED, by, user, reason=reason)
    user.links.all().delete()
    user.links_made.all().delete()
    for token in user.tokens.unspent():
        tokens.revoke(token, by)
    slack.revoke(user, by)
    stand_ins.revoke_all(user, by)
    void_approvals(user, by, f"{user} was deactivated.")


def require_another_admin(user: User) -> None:
    admins = User.objects.active(Role.ADMIN)
    if list(admins[:2]) == [user]:
        raise Conflict(f"{user} is the last active admin. Make someone else an admin first.")


@audited()
def add_team(name: str, *, by: Actor, members: Iterable[User] = ()) -> Team:
    require_admin(by, "add a team")
    if Team.objects.filter(name__iexact=name).exists():
        raise Invalid.field("name", "A team with that name exists. Choose another.")
    team = save(Team(name=name))
    chain.record(Action.TEAM_ADDED, by, f"team:{name}", team=name)
    for user in User.objects.filter(pk__in=[member.pk for member in members]):
        own = user.own_rights
        change_user(user, by=by, roles=own.roles, teams={name, *own.teams}, email=user.email, seen=user.digest)
    return team


@audited()
def remove_team(team: Team, *, by: Actor) -> None:
    require_admin(by, "remove a team")
    if reason := why_teams_stay().get(team.pk):
        raise Conflict(reason)
    team.destinations.update(team=None)  # only removed ones are left, and the audit log says whom they were for
    team.delete()
    chain.record(Action.TEAM_REMOVED, by, f"team:{team.name}", team=team.name)


def why_teams_stay() -> dict[int, str]:
    """Why each team cannot be removed, by its id. A team that is absent can be. Of several reasons, the last wins."""
    reasons = {}
    for team in Team.objects.prefetch_related("destinations"):
        if destination := next((each for each in team.destinations.all() if not each.removed_at), None):
            reasons[team.pk] = f"The destination “{destination}” is for {team}. Remove it first, under Notifications."
    for rule in Rule.objects.exclude(team=None, escalate_to=None).select_related("team", "escalate_to"):
        names = "once named" if rule.retired_at else "names"
        for team in filter(None, (rule.team, rule.escalate_to)):
            reasons[team.pk] = (
                f"The rule “{rule}” {names} {team}. A rule's versions stay on record, and so does the team."
            )
    for team in Team.objects.exclude(members=None):
        reasons[team.pk] = f"{team} has members. Take them out of it first."
    return reasons
