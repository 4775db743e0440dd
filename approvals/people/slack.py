"""Links an account to a member of a Slack workspace, one to one.

The code goes from the signed-in account to Slack. Were it the other way round, getting someone to open a link or
paste a code would be enough to approve in their name. This way they would have to give a secret away.
"""

from dataclasses import asdict, dataclass

from django.conf import settings

from approvals.accounts.access import require_self_or_admin
from approvals.accounts.actor import Actor, Via
from approvals.accounts.models import Link, SlackIdentity, User
from approvals.audit.chain import audited
from approvals.audit.models import Action
from approvals.core.errors import Conflict, Forbidden, NotFound
from approvals.people.links import find_link, issue_link, use_link
from approvals.people.records import audit


@dataclass(frozen=True)
class Member:
    """Someone in Slack, by Slack's ids."""

    workspace: str
    member: str

    def account(self) -> User | None:
        return User.objects.filter(slack__workspace=self.workspace, slack__member=self.member).first()


@audited()
def issue_code(*, by: Actor) -> str:
    """Issues a code for the actor's own account, and ends their earlier one. Not even an admin issues another's."""
    user = by.current_user()
    if not settings.SAYSO_SLACK:
        raise NotFound("Slack is not set up here. Ask an admin.")
    if user.is_service:
        raise Forbidden("A service account never decides, so it cannot be linked to Slack.")
    if SlackIdentity.objects.filter(user=user).exists():
        raise Conflict("Your account is linked to Slack already. Unlink it first.")
    return issue_link(Link.Purpose.SLACK, user)


def link(member: Member, code: str) -> User:
    try:
        find_link(code, Link.Purpose.SLACK)  # before the lock too, so that guessing delays no decision
        with audited():
            user = use_link(code, Link.Purpose.SLACK).user
            assert user, "a code is issued to someone"
            if linked := member.account():
                raise Conflict(f"You are linked to the account {linked} already. Send /sayso unlink first.")
            SlackIdentity.objects.create(user=user, **asdict(member))
            audit(Action.SLACK_LINKED, Actor(user, Via.SLACK), user, **asdict(member))
    except NotFound:
        raise NotFound("This code is wrong, used or expired. Get a new one on your account page.") from None
    return user


@audited()
def unlink(user: User, *, by: Actor) -> None:
    require_self_or_admin(by, user, "unlink someone else from Slack")
    if not revoke(user, by):
        raise Conflict(f"{user} is not linked to Slack.")


def revoke(user: User, by: Actor) -> bool:
    """Ends the link, and any code that could make one. Returns whether there was a link."""
    user.links.filter(purpose=Link.Purpose.SLACK).delete()
    if not (identity := SlackIdentity.objects.filter(user=user).first()):
        return False
    audit(Action.SLACK_UNLINKED, by, user, workspace=identity.workspace, member=identity.member)
    identity.delete()
    return True
