"""Gives and takes the roles and teams that SAYSO_OIDC_GROUPS maps the identity provider's groups to."""

import logging
from collections.abc import Collection, Sequence
from enum import StrEnum
from typing import Any

from django.conf import settings
from django.utils import timezone

from approvals.accounts.actor import SYSTEM, Actor
from approvals.accounts.models import Grant, Role, User
from approvals.audit.chain import audited
from approvals.audit.models import Action
from approvals.core.transactions import fault_point
from approvals.people.records import audit
from approvals.people.rights import revoke_lost_access, store_rights, team_named

logger = logging.getLogger(__name__)

BATCH = 100


class Cause(StrEnum):
    GROUPS = "groups"
    MISSING = "groups_missing"
    TRUNCATED = "groups_truncated"
    LAPSED = "groups_lapsed"
    UNLINKED = "unlinked"


def mapped(groups: Collection[str]) -> list[str]:
    """The groups of the setting that are among these. Keycloak sends `finance` as the path `/finance`."""
    return [group for group in settings.SAYSO_OIDC_GROUPS if group in groups or f"/{group}" in groups]


def store_grants(user: User, groups: Sequence[str]) -> None:
    """Replaces the person's grants with those of these mapped groups, for seven days from now."""
    own, grants = user.own_rights, []
    for group in groups:
        given = settings.SAYSO_OIDC_GROUPS[group]
        teams = {team_named(name).name for name in given["teams"]}
        grants += [Grant(user=user, group=group, role=role) for role in set(given["roles"])]
        grants += [Grant(user=user, group=group, team=team) for team in teams]
    user.grants.all().delete()
    Grant.objects.bulk_create(grants)
    user.grants_lapse_at = timezone.now() + Grant.LASTS if grants else None
    store_rights(user, own)


def follow_groups(user: User, groups: Sequence[str], cause: Cause, by: Actor = SYSTEM) -> None:
    """Updates `user`, read under the audit lock, to match their groups. Even the last admin can lose the role."""
    if not (groups or user.grants_lapse_at):
        return
    old = user.own_rights | user.group_rights
    store_grants(user, groups)
    if (new := user.rights) == old:
        return
    before, after = ({**rights.listed(), "email": user.email} for rights in (old, new))
    audit(Action.USER_CHANGED, by, user, old=before, new=after, cause=cause, groups=list(groups))
    revoke_lost_access(user, lost := old - new, by)
    if Role.ADMIN in lost.roles and not User.objects.active(Role.ADMIN).exists():
        logger.warning("%s was the last admin. If no group gives the role back, use `sayso adduser`.", user)


@audited()
def record_lapse(user_id: int) -> User:
    """Returns the account as it is now. Call it before giving a right, which must not revive what a lapse ended."""
    user = User.objects.get(pk=user_id)
    if user.grants_have_lapsed:
        follow_groups(user, [], Cause.LAPSED)
    return user


def record_lapses(**_: Any) -> None:
    """Audits the grants that have expired, and has the approvals that rested on them asked for again."""
    if not settings.SAYSO_OIDC_GROUPS:
        return
    due = User.objects.filter(grants_lapse_at__lte=timezone.now()).order_by()
    for user_id in list(due.values_list("pk", flat=True)[:BATCH]):
        fault_point("lapse")
        record_lapse(user_id)
