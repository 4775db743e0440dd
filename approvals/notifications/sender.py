"""Sends deliveries from the outbox. Each is claimed first, and the claim lapses if its worker dies."""

import logging
import uuid
from collections.abc import Sequence
from datetime import timedelta

from django.db.models import F, Min, Q
from django.utils import timezone

from approvals.core.transactions import release_connection, writing
from approvals.notifications import outbox
from approvals.notifications.channels import chat, mail, slack, webhook
from approvals.notifications.channels.errors import Undelivered
from approvals.notifications.models import WARNINGS, Channel, Delivery, DeliveryQuerySet, Event, State

logger = logging.getLogger(__name__)

BACKOFF = [timedelta(minutes=minutes) for minutes in (0.1, 0.5, 2, 5, 15, 30, 60, 120, 240, 480, 480)]
CLAIM_LASTS = timedelta(minutes=3)
QUIET = timedelta(minutes=1)
"""After a message to a person or a chat, further notifications are collected into a digest for this long."""
LARGEST_DIGEST = 500
SENT_ALONE = Q(channel__in=[Channel.WEBHOOK, Channel.SLACK]) | Q(event__in=[Event.TEST, *WARNINGS])
IN_ORDER = Q(channel=Channel.SLACK) & ~Q(event=Event.TEST)
"""These go to a receiver one at a time, or two workers could post one request twice, or undo each other's update."""
MAX_ORDERED_BACKOFF = timedelta(minutes=5)
"""The longest pause between the tries of a delivery that others wait behind."""


def due_receivers() -> list[tuple[str, str]]:
    """The (receiver, channel) pairs that have a delivery due, the longest waiting first."""
    if not Delivery.objects.filter(state=State.WAITING).exists():  # an idle worker need not build the long query
        return []
    waiting = _due().values("receiver", "channel").annotate(since=Min("next_try_at")).order_by("since")
    return [(each["receiver"], each["channel"]) for each in waiting]


def send_next(receiver: str) -> bool:
    """Send one message, if one is due. Returns whether one was."""
    if not (claimed := _claim(receiver)):
        return False
    try:
        if wanted := _still_wanted(claimed):
            release_connection()
            _send(wanted)
    except Undelivered as failure:
        _record_failure(claimed, failure)
    except Exception as error:
        # Only its type: the text of an error that nobody foresaw may quote the address.
        logger.error("Sending to %s met an unexpected %s.", receiver, type(error).__name__)
        unforeseen = Undelivered(f"Sending met an unexpected {type(error).__name__}.")
        unforeseen.is_final = claimed[0].channel == Channel.SLACK and claimed[0].attempts > 2  # others wait behind it
        _record_failure(claimed, unforeseen)
    else:
        _update(claimed, **_finished_as(State.DELIVERED))
    return True


def _due() -> DeliveryQuerySet:
    now = timezone.now()
    just_notified = Delivery.objects.filter(~SENT_ALONE, state=State.DELIVERED, finished_at__gt=now - QUIET).values(
        "receiver"
    )
    waiting = Delivery.objects.filter(state=State.WAITING)
    held_up = waiting.filter(IN_ORDER, attempts__gt=0, next_try_at__gt=now).values("receiver")
    due = waiting.filter(SENT_ALONE | ~Q(receiver__in=just_notified), next_try_at__lte=now)
    return due.exclude(IN_ORDER & Q(receiver__in=held_up))


def _claim(receiver: str) -> list[Delivery]:
    if not (first := _due().filter(receiver=receiver).first()):
        return []
    now, claim = timezone.now(), uuid.uuid4()
    free = Delivery.objects.filter(Q(next_try_at__lte=now) | Q(attempts=0), receiver=receiver, state=State.WAITING)
    ids = (
        [first.pk]
        if first.travels_alone
        else list(free.exclude(SENT_ALONE).values_list("pk", flat=True)[:LARGEST_DIGEST])
    )
    with writing():
        # A claimed row is no longer free, so of several workers one gets it.
        free.filter(pk__in=ids).update(claim=claim, attempts=F("attempts") + 1, next_try_at=now + CLAIM_LASTS)
    return list(Delivery.objects.filter(pk__in=ids, claim=claim).select_related("destination", "person", "request"))


def _still_wanted(claimed: Sequence[Delivery]) -> list[Delivery]:
    wanted = []
    for delivery in claimed:
        if reason := outbox.why_not(delivery):
            _update([delivery], **_finished_as(State.SKIPPED), note=reason, attempts=delivery.attempts - 1)
        else:
            wanted.append(delivery)
    return wanted


def _send(deliveries: Sequence[Delivery]) -> None:
    first = deliveries[0]
    if not (destination := first.destination):
        mail.send(first.person.email if first.person else "", deliveries)
    elif destination.channel == Channel.WEBHOOK:
        webhook.send(destination.address, destination.secret, first)
    elif destination.channel == Channel.SLACK:
        slack.send(destination, first)
    elif destination.channel == Channel.CHAT:
        chat.send(destination.address, deliveries)
    else:
        mail.send(destination.address, deliveries)


def _record_failure(claimed: Sequence[Delivery], failure: Undelivered) -> None:
    for attempts in {each.attempts for each in claimed}:
        alike = [each for each in claimed if each.attempts == attempts]
        if pause := _pause_after(alike[0], failure):
            _update(alike, next_try_at=timezone.now() + pause, note=str(failure))
        else:
            _update(alike, **_finished_as(State.FAILED), note=str(failure))


def _pause_after(delivery: Delivery, failure: Undelivered) -> timedelta | None:
    """How long to wait before the next try. None if the delivery is given up."""
    if failure.is_final or delivery.event == Event.TEST:  # whoever sent a test is watching for the result
        return None
    backoff = BACKOFF[delivery.attempts - 1] if delivery.attempts <= len(BACKOFF) else None
    if delivery.channel != Channel.SLACK:
        return backoff
    # However long Slack is away: a lost update would leave a closed request looking open.
    return failure.wait or min(backoff or MAX_ORDERED_BACKOFF, MAX_ORDERED_BACKOFF)


def _finished_as(state: State) -> dict[str, object]:
    return {"state": state, "next_try_at": None, "finished_at": timezone.now()}


def _update(claimed: Sequence[Delivery], **changes: object) -> None:
    """Save the changes and release the claim. Rows that this claim no longer holds are left alone."""
    with writing():
        ours = Delivery.objects.filter(pk__in=[each.pk for each in claimed], claim=claimed[0].claim)
        ours.update(claim=None, **changes)
