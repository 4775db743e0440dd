"""Works out who is told of what, and writes their deliveries. The sender asks again just before sending.

It receives the signals of requests and runs inside their transactions, so it touches no network.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import wraps
from typing import Any

from django.conf import settings
from django.db import connection, transaction
from django.db.models import Q
from django.utils import timezone

from approvals.accounts.models import Passkey, StandIn, User
from approvals.calls import access
from approvals.calls.models import Kind, Request, Requirement, Status
from approvals.calls.quorum import Approver, Quorum
from approvals.core import rows
from approvals.core.errors import Forbidden
from approvals.core.transactions import writing
from approvals.notifications import facts
from approvals.notifications.models import (
    WARNINGS,
    Channel,
    Delivery,
    Destination,
    Event,
    Preference,
    Reminder,
    SlackPost,
)


@dataclass(frozen=True)
class Receiver:
    """A destination, or with none, the email address of a person's account."""

    destination: Destination | None = None
    person: User | None = None

    @classmethod
    def at(cls, destination: Destination) -> "Receiver":
        return cls(destination, destination.person)

    @property
    def key(self) -> str:
        return self.destination.subject if self.destination else f"person:{self.person and self.person.pk}"

    @property
    def channel(self) -> str:
        return self.destination.channel if self.destination else Channel.EMAIL


class Audience:
    def __init__(self) -> None:
        in_use = Destination.objects.in_use().select_related("team", "person")
        needs: dict[str, object] = {Channel.EMAIL: settings.EMAIL_URL, Channel.SLACK: settings.SAYSO_SLACK}
        usable = [each for each in in_use if needs.get(each.channel, True)]
        self._webhooks = [each for each in usable if each.channel == Channel.WEBHOOK]
        self._places = [each for each in usable if each.channel != Channel.WEBHOOK]
        self.has_people = bool(settings.EMAIL_URL or self._places)

    def webhooks(self, event: Event) -> list[Receiver]:
        return [Receiver.at(webhook) for webhook in self._webhooks if event in webhook.events]

    def deciders(self, request: Request, requirements: Sequence[Requirement] | None = None) -> list[Receiver]:
        quorum = Quorum(request, requirements)
        if not (self.has_people and quorum.needed()):  # one that a rule settles needs nobody
            return []
        shared = [Receiver.at(place) for place in self._places if not place.person and _concerns(place, quorum)]
        return self._people(list(quorum.eligible()), "requests") + shared

    def reviewer(self, person: User) -> list[Receiver]:
        return self._people([person], "requests")

    def starters(self, names: Sequence[str]) -> list[Receiver]:
        if not self.has_people:
            return []
        return self._people(list(User.objects.filter(username__in=names, is_active=True, is_service=False)), "runs")

    def _people(self, people: list[User], topic: str) -> list[Receiver]:
        mailed = [Receiver(person=person) for person in _wanting_mail(people, topic)] if settings.EMAIL_URL else []
        return mailed + [Receiver.at(place) for place in self._places if place.person in people]


def why_not(delivery: Delivery) -> str:
    """The reason why it should no longer be sent, if there is one."""
    destination, person, request = delivery.destination, delivery.person, delivery.request
    if destination and destination.removed_at:
        return "The destination was removed."
    if delivery.channel == Channel.WEBHOOK or delivery.event == Event.TEST:
        return ""  # a program keeps its own books, and needs every event
    if delivery.channel == Channel.SLACK and SlackPost.objects.filter(request=request, destination=destination):
        return ""  # a message that is there must not go on saying what is no longer so
    if person and delivery.event in WARNINGS:
        return "" if person.email else "The account no longer has an email."
    if person and not person.is_active:
        return "The account was deactivated."
    if person and not destination and not _wanting_mail([person], "requests" if request else "runs"):
        return "They no longer take this by email."
    if not request:
        return ""
    if request.status != Status.PENDING or request.is_overdue:
        return "The request closed first."
    concerned = _awaits(request, person) if person else destination and _concerns(destination, Quorum(request))
    return "" if concerned else "The request no longer waits for them."


def _wanting_mail(people: list[User], topic: str) -> list[User]:
    declined = set(Preference.objects.filter(**{topic: False}).values_list("pk", flat=True))
    return [person for person in people if person.email and person.pk not in declined]


def _concerns(place: Destination, quorum: Quorum) -> bool:
    if not place.team:
        return True
    request, teams = quorum.request, {place.team.name}
    return request.kind != Kind.RECOVERY and any(requirement.admits(teams) for requirement in quorum.asked)


def _awaits(request: Request, person: User) -> bool:
    try:
        approver = access.require_decider(person, request)
    except Forbidden:
        return False
    return not Quorum(request).has_approved(approver)


logger = logging.getLogger(__name__)

GATHER = timedelta(seconds=5)
"""How long a message waits for others to join it."""
LONGEST_NOTICE = timedelta(days=1)
_ANY_DESTINATION = rows.Statement("SELECT 1 FROM notifications_destination WHERE removed_at IS NULL LIMIT 1")


@contextmanager
def _harmless() -> Iterator[None]:
    """A fault here loses the notification alone. The savepoint keeps the caller's transaction usable."""
    try:
        with transaction.atomic():
            yield
    except Exception:
        if not connection.is_usable():  # then the caller has lost its transaction too, and must hear of it
            raise
        logger.exception("A notification could not be put in the outbox.")


def _if_anyone_listens(receive: Callable[..., None]) -> Callable[..., None]:
    """Spares an installation that sends no notifications all but one cheap query.

    That query has no savepoint, which would cost two more. If it fails, so does the caller's whole transaction.
    """

    @wraps(receive)
    def receiving(sender: object, **details: Any) -> None:
        if settings.EMAIL_URL or rows.fetch(_ANY_DESTINATION):
            with _harmless():
                receive(sender, **details)

    return receiving


@_if_anyone_listens
def request_opened(sender: Request, **_: Any) -> None:
    audience = Audience()
    tell_of(sender, Event.OPENED, audience.deciders(sender) + audience.webhooks(Event.OPENED))
    _plan_reminder(sender, audience)


@_if_anyone_listens
def request_edited(sender: Request, former_requirements: Sequence[Requirement], changes_stage: bool, **_: Any) -> None:
    audience = Audience()
    # Whoever approved the old values takes their part for done, and must hear that it is not.
    voided = set(sender.decisions.filter(revision=sender.revision - 1, counts=True).values_list("by", flat=True))
    told = {to for to in audience.deciders(sender, former_requirements) if not (to.person and to.person.pk in voided)}
    tell_of(sender, Event.REROUTED, [each for each in audience.deciders(sender) if each not in told])
    _plan_reminder(sender, audience, afresh=changes_stage)


@_if_anyone_listens
def stage_opened(sender: Request, is_again: bool, **_: Any) -> None:
    audience = Audience()
    tell_of(sender, Event.STAGE_REOPENED if is_again else Event.STAGE_OPENED, audience.deciders(sender))
    _plan_reminder(sender, audience, afresh=True)


@_if_anyone_listens
def request_escalated(sender: Request, **_: Any) -> None:
    tell_of(sender, Event.ESCALATED, Audience().deciders(sender))


@_if_anyone_listens
def request_closed(sender: Request, **_: Any) -> None:
    tell_of(sender, Event.CLOSED, Audience().webhooks(Event.CLOSED))


def request_changed(sender: Request, **_: Any) -> None:
    """Has its messages in Slack drawn again, and those that may be on their way there."""
    if not settings.SAYSO_SLACK:
        return
    with _harmless():
        posted, sent = (model.objects.filter(request=sender).values("destination") for model in (SlackPost, Delivery))
        places = Destination.objects.in_use().filter(Q(pk__in=posted) | Q(pk__in=sent), channel=Channel.SLACK)
        tell_of(sender, Event.CHANGED, [Receiver.at(place) for place in places.select_related("person")])


@_if_anyone_listens
def run_finished(sender: facts.FinishedRun, **_: Any) -> None:
    audience = Audience()
    post(
        Event.RUN_FINISHED,
        facts.of_run(sender),
        audience.starters(sender.starters + sender.senders) + audience.webhooks(Event.RUN_FINISHED),
    )


@_harmless()
def passkey_changed(sender: Passkey, by: str, **_: Any) -> None:
    if settings.EMAIL_URL and sender.user.email:
        event = Event.PASSKEY_REMOVED if sender.removed_at else Event.PASSKEY_ADDED
        post(event, facts.of_passkey(sender, by), [Receiver(person=sender.user)])


def stand_in_named(sender: StandIn, **_: Any) -> None:
    """Once the period has begun, tells the stand-in what waits that they could not decide before, in one digest."""
    if not (untold := StandIn.objects.current().filter(pk=sender.pk, is_told=False)).exists():
        return
    receivers = Audience().reviewer(sender.deputy)
    waiting = Request.objects.pending().exclude(kind=Kind.RECOVERY)
    theirs = waiting.filter(access.routed_to(sender.deputy), access.routed_to(sender.away))
    new = [request for request in theirs if not Quorum(request).admits(Approver(sender.deputy))] if receivers else []
    with writing():
        if untold.update(is_told=True):
            for request in new:
                tell_of(request, Event.HANDED_OVER, receivers)


def tell_of(request: Request, event: Event, receivers: list[Receiver]) -> None:
    if receivers:
        post(event, facts.of_request(request), receivers, request)


def post(event: Event, told: dict[str, Any], receivers: list[Receiver], request: Request | None = None) -> None:
    deliveries = []
    for to in receivers:
        address = {"channel": to.channel, "receiver": to.key, "destination": to.destination, "person": to.person}
        delivery = Delivery(event=event, facts=told, request=request, **address)
        delivery.next_try_at = timezone.now() + (timedelta() if delivery.travels_alone else GATHER)
        deliveries.append(delivery)
    Delivery.objects.bulk_create(deliveries)


def _plan_reminder(request: Request, audience: Audience, *, afresh: bool = False) -> None:
    """For when a quarter of a stage's time is left. An edit can bring it forward, but never brings a second one."""
    if afresh:
        Reminder.objects.filter(request=request).delete()
    if request.expires_at and audience.has_people:
        due_at = request.expires_at - min((request.expires_at - timezone.now()) / 4, LONGEST_NOTICE)
        Reminder.objects.get_or_create(request=request, defaults={"due_at": due_at})
        Reminder.objects.filter(request=request, due_at__gt=due_at).update(due_at=due_at)
