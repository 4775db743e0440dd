"""Notification destinations, preferences, reminders and deliveries."""

import uuid
from typing import Self

from django.db import models
from django.db.models import Q
from django.utils import timezone

from approvals.accounts.models import Team, User
from approvals.calls.models import Request
from approvals.core.urls import absolute_url


class Channel(models.TextChoices):
    EMAIL = "email"
    CHAT = "chat"
    WEBHOOK = "webhook"
    SLACK = "slack"


class Event(models.TextChoices):
    OPENED = "request.opened", "Request opened"
    REROUTED = "request.rerouted", "Request rerouted"
    STAGE_OPENED = "request.stage_opened", "Next stage opened"
    STAGE_REOPENED = "request.stage_reopened", "Stage opened again"
    ESCALATED = "request.escalated", "Request escalated"
    HANDED_OVER = "request.handed_over", "Request handed to a stand-in"
    EXPIRING = "request.expiring", "Reminder"
    CHANGED = "request.changed", "Request changed"
    CLOSED = "request.closed", "Request closed"
    RUN_FINISHED = "run.finished", "Run finished"
    PASSKEY_ADDED = "passkey.added", "Passkey added"
    PASSKEY_REMOVED = "passkey.removed", "Passkey removed"
    TEST = "test", "Test"


WEBHOOK_EVENTS = (Event.OPENED, Event.CLOSED, Event.RUN_FINISHED)
WARNINGS = (Event.PASSKEY_ADDED, Event.PASSKEY_REMOVED)
"""They are mailed whatever the person has chosen, since whoever took the account could change that."""


class State(models.TextChoices):
    WAITING = "waiting"
    DELIVERED = "delivered"
    SKIPPED = "skipped"
    FAILED = "failed"


class DestinationQuerySet(models.QuerySet["Destination"]):
    def in_use(self) -> Self:
        return self.filter(removed_at=None)


class Destination(models.Model):
    """An address that an admin registered. Unless it is a webhook, one with no team or person gets every request."""

    label = models.CharField(max_length=100)
    channel = models.CharField(max_length=16, choices=Channel)
    address = models.TextField(help_text="A secret, unless it is a mailbox. Erased on removal.")
    masked = models.TextField(help_text="What pages and the audit log may show of the address.")
    secret = models.CharField(max_length=100, blank=True, help_text="Signs a webhook. Erased on removal.")
    events = models.JSONField(default=list, help_text="Those that a webhook takes.")
    team = models.ForeignKey(Team, models.PROTECT, null=True, related_name="destinations")
    person = models.ForeignKey(User, models.PROTECT, null=True, related_name="destinations")
    sends_values = models.BooleanField(default=False, db_default=False, help_text="Only Slack can take them.")
    removed_at = models.DateTimeField(null=True)

    objects = DestinationQuerySet.as_manager()

    class Meta:
        ordering = ["label"]
        constraints = [
            models.UniqueConstraint(fields=["label"], condition=Q(removed_at=None), name="one_destination_a_label"),
            models.CheckConstraint(condition=Q(team=None) | Q(person=None), name="for_a_team_or_a_person"),
        ]

    def __str__(self) -> str:
        return self.label

    @property
    def subject(self) -> str:
        return f"destination:{self.pk}"

    @property
    def hears(self) -> str:
        if self.channel == Channel.WEBHOOK:
            return ", ".join(self.events)
        if self.team:
            return f"Requests that the team {self.team} may decide"
        return f"Requests and runs of {self.person}" if self.person else "Every request"


class Preference(models.Model):
    """What a person wants by email. With no row, they want both."""

    person = models.OneToOneField(User, models.CASCADE, primary_key=True, related_name="preference")
    requests = models.BooleanField(default=True)
    runs = models.BooleanField(default=True)

    def __str__(self) -> str:
        return f"choices of {self.person}"


class Reminder(models.Model):
    """A planned reminder. Its receivers are chosen when it is due, because who may decide can change until then."""

    request = models.OneToOneField(Request, models.CASCADE, primary_key=True, related_name="+")
    due_at = models.DateTimeField(null=True, db_index=True, help_text="Empty once it has been given.")

    def __str__(self) -> str:
        return f"reminder of request {self.pk}"


class SlackPost(models.Model):
    """Where a request's one message at a Slack destination is, so that it can be updated."""

    request = models.ForeignKey(Request, models.CASCADE, related_name="+", db_index=False)
    destination = models.ForeignKey(Destination, models.PROTECT, related_name="+")
    channel = models.CharField(max_length=100)
    ts = models.CharField(max_length=32, help_text="Slack's id of the message within its channel.")
    digest = models.CharField(max_length=64, help_text="Of the message as it was last sent.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["request", "destination"], name="one_post_at_a_destination")]

    def __str__(self) -> str:
        return f"message {self.ts} in {self.channel}"


class DeliveryQuerySet(models.QuerySet["Delivery"]):
    def unsent(self) -> Self:
        """Those that have not arrived, and that no worker is sending."""
        return self.filter(state__in=[State.WAITING, State.FAILED], claim=None)


class Delivery(models.Model):
    """One event for one receiver: a row of the outbox, and afterwards of the log."""

    message_id = models.UUIDField(default=uuid.uuid4, help_text="The same at every attempt.")
    event = models.CharField(max_length=32, choices=Event)
    facts = models.JSONField(default=dict, help_text="All that may be told. See facts.py.")
    request = models.ForeignKey(Request, models.CASCADE, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)

    channel = models.CharField(max_length=16, choices=Channel)
    receiver = models.CharField(max_length=40, help_text="Equal for deliveries that go to one place.")
    destination = models.ForeignKey(Destination, models.PROTECT, null=True, related_name="deliveries")
    person = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")

    state = models.CharField(max_length=16, choices=State, default=State.WAITING)
    attempts = models.PositiveIntegerField(default=0)
    next_try_at = models.DateTimeField(null=True, help_text="While it is claimed: when the claim lapses.")
    claim = models.UUIDField(null=True)
    note = models.TextField(blank=True, help_text="The last error, or why it was skipped.")
    finished_at = models.DateTimeField(null=True)

    objects = DeliveryQuerySet.as_manager()

    class Meta:
        ordering = ["id"]
        indexes = [
            models.Index(fields=["state", "finished_at"], name="delivery_by_state"),
            models.Index(fields=["receiver", "state"], name="delivery_by_receiver"),
        ]
        constraints = [
            models.CheckConstraint(
                condition=Q(state=State.WAITING, next_try_at__isnull=False)
                | (~Q(state=State.WAITING) & Q(next_try_at=None)),
                name="only_a_waiting_delivery_is_tried",
            )
        ]

    def __str__(self) -> str:
        return f"{self.event} to {self.addressee}"

    @property
    def addressee(self) -> str:
        return str(self.destination or self.person)

    @property
    def link(self) -> str:
        return absolute_url(self.facts["path"])

    @property
    def travels_alone(self) -> bool:
        """Whether it is sent at once, by itself. Other deliveries wait briefly, to be combined in a digest."""
        return self.channel in (Channel.WEBHOOK, Channel.SLACK) or self.event in (Event.TEST, *WARNINGS)

    @property
    def is_under_way(self) -> bool:
        """Whether it is being sent, or is due to be."""
        return self.claim is not None or (self.next_try_at is not None and self.next_try_at <= timezone.now())

    @property
    def can_retry(self) -> bool:
        return self.state in (State.WAITING, State.FAILED) and self.attempts > 0 and self.claim is None
