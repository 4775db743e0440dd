"""Every change to an account. Each runs under the audit lock, so two admins never act on the same stale state."""

from approvals.people.identities import sign_in_by_identity, unlink_identity
from approvals.people.links import LINK_LIFETIME, PasswordLink, find_link, issue_link
from approvals.people.passwords import change_password, forgot_password, password_link, reset_password
from approvals.people.sessions import (
    issue_sign_in_link,
    record_failed_sign_in,
    sign_in,
    sign_in_by_link,
    sign_out,
)
from approvals.people.stand_ins import name_stand_in, revoke_stand_in
from approvals.people.tokens import issue_token, revoke_token
from approvals.people.users import (
    add_team,
    add_user,
    change_user,
    deactivate,
    invite,
    reactivate,
    remove_team,
    sample_user,
    set_up,
    why_teams_stay,
)

__all__ = [
    "LINK_LIFETIME",
    "PasswordLink",
    "add_team",
    "add_user",
    "change_password",
    "change_user",
    "deactivate",
    "find_link",
    "forgot_password",
    "invite",
    "issue_link",
    "issue_sign_in_link",
    "issue_token",
    "name_stand_in",
    "password_link",
    "reactivate",
    "record_failed_sign_in",
    "remove_team",
    "reset_password",
    "revoke_stand_in",
    "revoke_token",
    "sample_user",
    "set_up",
    "sign_in",
    "sign_in_by_identity",
    "sign_in_by_link",
    "sign_out",
    "unlink_identity",
    "why_teams_stay",
]
