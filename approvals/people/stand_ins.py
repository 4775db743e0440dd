"""Names and revokes stand-ins, who decide for a reviewer who is away."""

from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from django.db.models import Q
from django.utils import timezone

from approvals.accounts.access import require_self_or_admin
from approvals.accounts.actor import Actor
from approvals.accounts.models import Role, StandIn, User
from approvals.audit.chain import after_commit, audited
from approvals.audit.hashes import timestamp
from approvals.audit.models import Action
from approvals.calls.decisions import void_approvals
from approvals.core import signals
from approvals.core.errors import Conflict, Invalid
from approvals.people.records import audit

HORIZON = timedelta(days=366)


@audited()
def name_stand_in(away: User, deputy: User, *, by: Actor, first_day: date, last_day: date, zone: ZoneInfo) -> StandIn:
    """Names a stand-in. Both days count in full, in the time zone `zone`."""
    require_self_or_admin(by, away, "name a stand-in for someone else")
    _check_people(away, deputy)
    _check_days(first_day, last_day, timezone.localdate(timezone=zone))
    starts_at, ends_at = (datetime.combine(day, time.min, zone) for day in (first_day, last_day + timedelta(days=1)))
    stand_in = StandIn(away=away, deputy=deputy, starts_at=starts_at, ends_at=ends_at, zone=zone.key)
    _check_overlaps(stand_in)
    stand_in.save()
    _audit(Action.STAND_IN_NAMED, by, stand_in)
    after_commit(lambda: signals.stand_in_named.send_robust(stand_in))
    return stand_in


@audited()
def revoke_stand_in(stand_in: StandIn, *, by: Actor) -> None:
    """The absent reviewer, the stand-in or an admin may revoke it."""
    party = stand_in.deputy if by.user == stand_in.deputy else stand_in.away
    require_self_or_admin(by, party, "revoke the stand-in of someone else")
    _revoke(stand_in, by)
    void_approvals(stand_in.deputy, by, f"{stand_in.deputy} no longer stands in for {stand_in.away}.")


def revoke_all(user: User, by: Actor) -> None:
    for stand_in in StandIn.objects.unspent().involving(user):
        _revoke(stand_in, by)


def _revoke(stand_in: StandIn, by: Actor) -> None:
    if not StandIn.objects.unspent().filter(pk=stand_in.pk).update(revoked_at=timezone.now()):
        raise Conflict("This stand-in has ended already.")
    _audit(Action.STAND_IN_REVOKED, by, stand_in)


def _audit(action: Action, by: Actor, stand_in: StandIn) -> None:
    times = {"starts_at": timestamp(stand_in.starts_at), "ends_at": timestamp(stand_in.ends_at)}
    audit(action, by, stand_in.away, deputy=stand_in.deputy.username, period=stand_in.period, **times)


def _check_people(away: User, deputy: User) -> None:
    if away == deputy:
        raise Invalid.field("deputy", "Nobody stands in for themselves. Choose someone else.")
    for user in (away, deputy):
        if not User.objects.active(Role.REVIEWER).filter(pk=user.pk).exists():
            raise Invalid.field("deputy", f"{user} is not an active reviewer. Only reviewers stand in for each other.")


def _check_days(first_day: date, last_day: date, today: date) -> None:
    if first_day < today:
        raise Invalid.field("first_day", "That day has passed. Choose today or later.")
    if last_day < first_day:
        raise Invalid.field("last_day", "The last day is before the first. Choose the same day or later.")
    if last_day > today + HORIZON:
        raise Invalid.field("last_day", "That is more than a year from now. Choose an earlier day.")


def _check_overlaps(new: StandIn) -> None:
    """Refuses two stand-ins at once, and a stand-in for a stand-in, so that it is clear who may decide."""
    meanwhile = StandIn.objects.unspent().filter(starts_at__lt=new.ends_at, ends_at__gt=new.starts_at)
    if other := meanwhile.filter(away=new.deputy).first():
        raise Invalid.field("deputy", f"{new.deputy} is away {other.period}. Choose someone else, or other days.")
    if other := meanwhile.filter(Q(away=new.away) | Q(deputy=new.away)).first():
        clash = f"{other.deputy} stands in for {other.away} {other.period}"
        raise Invalid.field("first_day", f"{clash}. Revoke that first, or choose other days.")
