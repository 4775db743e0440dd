"""Single sign-on: finds, links or makes the account of whoever an identity provider vouches for."""

from django.conf import settings

from approvals.accounts.access import require_admin
from approvals.accounts.actor import SYSTEM, Actor, Via
from approvals.accounts.models import Identity, Link, Role, User
from approvals.accounts.passkeys import usable
from approvals.audit import chain
from approvals.audit.chain import audited
from approvals.audit.models import Action
from approvals.core.errors import Conflict, Forbidden, Invalid
from approvals.people import passkeys, slack, stand_ins, tokens
from approvals.people.claims import Claims
from approvals.people.groups import Cause, follow_groups, mapped, record_lapse
from approvals.people.records import audit
from approvals.people.sessions import sign_in
from approvals.people.users import add_member_of_groups, require_another_admin

NO_ACCOUNT = "No active account here has your email. Ask an admin to invite you."


def sign_in_by_identity(claims: Claims, *, confirming: User | None = None) -> User:
    """`confirming` is someone who is signed in, and whom the claims must be about."""
    try:
        with audited():
            known = Identity.objects.filter(issuer=claims.issuer, subject=claims.subject).first()
            user = record_lapse(known.user_id if known else _link_by_email(claims).pk)
            if confirming and user != confirming:
                raise Forbidden(f"You signed in at your provider as someone other than {confirming}. Try again.")
            unlisted = Cause.TRUNCATED if claims.groups_are_truncated else Cause.MISSING
            follow_groups(user, mapped(claims.groups or ()), unlisted if claims.groups is None else Cause.GROUPS)
            sign_in(user, method="sso")
            return user
    except Forbidden as refusal:
        with audited():
            who = claims.email or claims.subject
            chain.record(Action.SIGN_IN_REFUSED, SYSTEM, "sso", person=who, reason=str(refusal), **claims.details)
        raise


def _link_by_email(claims: Claims) -> User:
    if not (claims.email and (claims.email_verified or claims.in_trusted_domain)):
        raise Forbidden("Your identity provider has not verified your email. Verify it there, or ask an admin.")
    holders = list(User.objects.with_email(claims.email)) or [_add_from_groups(claims)]
    people = [each for each in holders if each.is_active and not each.is_service]
    if not people:
        raise Forbidden("No active account of a person here has your email. Ask an admin.")
    if len(people) > 1:
        raise Forbidden("Several accounts here have your email. Ask an admin to leave it on one.")
    user = people[0]
    if user.identities.filter(issuer=claims.issuer).exists():
        raise Forbidden("The account with your email is linked to another identity. Ask an admin to unlink it.")
    Identity.objects.create(user=user, issuer=claims.issuer, subject=claims.subject)
    user.links.filter(purpose=Link.Purpose.INVITATION).delete()
    audit(Action.IDENTITY_LINKED, Actor(user, Via.BROWSER), user, **claims.details)
    return user


def _add_from_groups(claims: Claims) -> User:
    if claims.groups_are_truncated and settings.SAYSO_OIDC_GROUPS:
        raise Forbidden(f"{NO_ACCOUNT} Your identity provider left out your groups, because you are in too many.")
    # Beyond ASCII, one email has many spellings, and another of them may have an account.
    if not ((groups := mapped(claims.groups or ())) and claims.email.isascii()):
        raise Forbidden(NO_ACCOUNT)
    try:
        return add_member_of_groups(claims.email, groups)
    except Invalid:
        raise Forbidden("Your identity provider sent an email that is not valid. Ask an admin.") from None


@audited()
def unlink_identity(user: User, *, by: Actor) -> None:
    """Also ends their sessions, tokens, passkeys, Slack link and stand-ins: the wrong person may have signed in."""
    require_admin(by, "unlink single sign-on")
    user = record_lapse(user.pk)
    if Role.ADMIN in user.rights_only_from_groups.roles:
        require_another_admin(user)
    if not user.identities.all().delete()[0]:
        raise Conflict(f"{user} is not linked to single sign-on.")
    if user == by.user and usable().filter(user=user).exists():  # a session alone must not remove its passkeys
        raise Conflict("Remove your passkeys first, on your account page, or ask another admin to unlink you.")
    user.end_sessions()
    audit(Action.IDENTITY_UNLINKED, by, user)
    for token in user.tokens.unspent():
        tokens.revoke(token, by)
    passkeys.remove_all(user, by)
    slack.revoke(user, by)
    stand_ins.revoke_all(user, by)
    follow_groups(user, [], Cause.UNLINKED, by)
