"""Stores an account's roles and teams, and revokes the links, stand-ins and approvals that rested on a lost one."""

from collections.abc import Iterable

from approvals.accounts.actor import Actor
from approvals.accounts.models import Rights, Role, Team, User
from approvals.calls.decisions import void_approvals
from approvals.core.errors import Invalid
from approvals.people import stand_ins
from approvals.people.records import save


def set_roles(user: User, roles: Iterable[str]) -> None:
    given = set(roles)
    if unknown := given - set(Role.values):
        raise Invalid.field("roles", f"There is no role {min(unknown)!r}. Choose from: {', '.join(Role.values)}.")
    for role in Role.values:
        setattr(user, f"is_{role}", role in given)


def team_named(name: str) -> Team:
    """Finds the team by its name in any case, or creates it."""
    return Team.objects.filter(name__iexact=name).first() or save(Team(name=name))


def store_rights(user: User, own: Rights) -> None:
    """Leaves the account with `own`, and with whatever its grants give."""
    held = own | user.group_rights
    set_roles(user, held.roles)
    user.save(update_fields=["grants_lapse_at", *(f"is_{role}" for role in Role.values)])
    user.teams.set(Team.objects.filter(name__in=held.teams))
    if user.grants_lapse_at:
        user.grants.update(is_also_own=False)
        (user.grants.filter(role__in=own.roles) | user.grants.filter(team__in=own.teams)).update(is_also_own=True)


def revoke_lost_access(user: User, lost: Rights, by: Actor) -> None:
    if Role.ADMIN in lost.roles:
        user.links_made.all().delete()  # whoever made a link has seen it, and could still use it
    if Role.REVIEWER in lost.roles:
        stand_ins.revoke_all(user, by)
        void_approvals(user, by, f"{user} is no longer a reviewer.")
    elif lost.teams:
        void_approvals(user, by, f"{user} left {', '.join(sorted(lost.teams))}.", lost.teams)
