import json
import uuid
from datetime import timedelta
from functools import cache
from typing import Any, Self

from django.db import models
from django.db.models import Exists, OuterRef, Q
from django.db.models.functions import Now
from django.urls import reverse
from django.utils import timezone

from agents import money
from approvals.accounts.models import User
from approvals.calls.pauses import Pause

JOURNAL_FORMAT = 2
"""The newest that this release reads. A run starts with the first, and moves on only when its journal needs to."""
FIRST_FORMAT, PARALLEL_FORMAT = 1, 2
MAX_HISTORY = 20


class RunStatus(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    WAITING = "waiting"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"


ENDED = (RunStatus.COMPLETED, RunStatus.FAILED, RunStatus.CANCELLED)
UNFINISHED = Q(status__in=[status for status in RunStatus if status not in ENDED])


class WaitingOn(models.TextChoices):
    APPROVAL = "approval"
    QUESTION = "question"
    RECOVERY = "recovery"
    MODEL = "model"


@cache  # building it costs as much as running it
def _is_paused() -> Exists:
    return Exists(Pause.objects.over(OuterRef("agent"), OuterRef("owner")))


class RunQuerySet(models.QuerySet["Run"]):
    def runnable(self) -> Self:
        """`lease._RUNNABLE` asks the same in plain SQL, so change both."""
        is_due = Q(status=RunStatus.QUEUED) | Q(wake_at__lte=Now())  # a clock that steps back must not stall the queue
        # A cancelled run only has to end, which a pause need not hold up.
        return self.filter(~_is_paused() | ~Q(cancelled_by=""), is_due, wake_at__isnull=False)

    def paused(self) -> Self:
        return self.filter(_is_paused())

    def abandoned(self) -> Self:
        return self.filter(leased_until__lt=Now())


class Run(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    number = models.BigIntegerField(unique=True, help_text="Of the audit entry that started it.")
    # 0.1.0 knew this column as `format`, so a worker of that release that is left running can lease nothing.
    format = models.SmallIntegerField(default=FIRST_FORMAT, db_column="journal_format")
    agent = models.CharField(max_length=64)
    task = models.TextField()
    context = models.TextField(default="{}", help_text="Canonical JSON.")
    secrets = models.TextField(blank=True, help_text="Encrypted. Empty once it can neither go on nor be retried.")
    owner = models.ForeignKey(User, models.PROTECT, null=True, related_name="runs")
    starters = models.JSONField(default=list, help_text="The names of all who count as having started it.")
    senders = models.JSONField(default=list, help_text="For each message that it was sent, the sender's name.")
    idempotency_key = models.CharField(max_length=200, blank=True)
    follows = models.ForeignKey("self", models.PROTECT, null=True, related_name="follow_ups")
    retry_of = models.OneToOneField("self", models.PROTECT, null=True, related_name="retry")

    status = models.CharField(max_length=16, choices=RunStatus, default=RunStatus.QUEUED)
    waiting_on = models.CharField(max_length=16, choices=WaitingOn, blank=True)
    answer = models.TextField(blank=True)
    output = models.TextField(blank=True, help_text="Its typed result as JSON, if it has one.")
    error = models.TextField(blank=True)
    cancelled_by = models.CharField(max_length=150, blank=True)
    started_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)
    worked = models.FloatField(default=0, help_text="Seconds in a worker.")
    input_tokens = models.BigIntegerField(default=0)
    output_tokens = models.BigIntegerField(default=0)
    nanodollars = models.BigIntegerField(null=True, default=0, help_text="Empty once a reply has no known price.")

    last_seq = models.IntegerField(default=0)
    wake_at = models.DateTimeField(null=True, help_text="From when a worker should take it, by the database's clock.")
    is_decided = models.BooleanField(default=False, help_text="A person's decision woke it, so it goes first.")
    leased_until = models.DateTimeField(null=True)
    user_code = models.TextField(blank=True, help_text="That which its worker was about to run at its last write.")
    fence = models.IntegerField(default=0, help_text="Rises whenever it changes hands. A worker's writes quote it.")
    build = models.CharField(max_length=64, blank=True, help_text="Of the workers that it has been left to, if any.")

    erased_at = models.DateTimeField(null=True)
    erased_calls = models.JSONField(
        null=True, help_text="Once its journal is erased: each call's id, tool and outcome."
    )

    objects = RunQuerySet.as_manager()

    class Meta:
        ordering = ["number"]
        indexes = [
            models.Index(fields=["status", "number"], name="run_by_status"),
            models.Index(fields=["status", "finished_at"], name="run_by_finish"),
            models.Index(fields=["wake_at"], condition=Q(wake_at__isnull=False), name="run_by_wake"),
            models.Index(fields=["leased_until"], condition=Q(leased_until__isnull=False), name="run_by_lease"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["owner", "idempotency_key"], condition=~Q(idempotency_key=""), name="one_run_for_each_key"
            ),
            models.CheckConstraint(
                condition=Q(status=RunStatus.RUNNING, leased_until__isnull=False, wake_at=None)
                | Q(status=RunStatus.QUEUED, leased_until=None, wake_at__isnull=False)
                | Q(status=RunStatus.WAITING, leased_until=None)
                | Q(status__in=ENDED, leased_until=None, wake_at=None),
                name="only_a_running_run_is_leased",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.agent} run {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("run", args=[self.pk])

    @property
    def subject(self) -> str:
        return f"run:{self.pk}"

    @property
    def title(self) -> str:
        return f"An erased run of {self.agent}" if self.erased_at else self.task

    @property
    def has_ended(self) -> bool:
        return self.status in ENDED

    @property
    def cost(self) -> str | None:
        return None if self.nanodollars is None else money.as_text(self.nanodollars)

    @property
    def output_data(self) -> dict[str, Any] | None:
        return json.loads(self.output) if self.output else None

    @property
    def group(self) -> str:
        return f"run.{self.pk}"

    def followed(self) -> list["Run"]:
        """The runs of its conversation that its agent is told of, oldest first."""
        runs: list[Run] = []
        earlier = self.follows
        while earlier and not earlier.erased_at and len(runs) < MAX_HISTORY:
            runs.append(earlier)
            earlier = earlier.follows
        return runs[::-1]


class Segment(models.Model):
    """The events that one commit added to a run's journal. Read them through engine.store: the format is private."""

    pk = models.CompositePrimaryKey("run_id", "last_seq")
    run = models.ForeignKey(Run, models.CASCADE, related_name="segments", db_index=False)
    last_seq = models.IntegerField()
    packed = models.BinaryField()

    def __str__(self) -> str:
        return f"events up to {self.last_seq}"


class WorkerQuerySet(models.QuerySet["Worker"]):
    def alive(self) -> Self:
        return self.filter(seen_at__gt=Now() - 3 * Worker.REPORTS_EVERY)

    def punctual(self) -> Self:
        """Those that have not missed a report. Work is held back only for these, so a killed one delays it little."""
        return self.filter(seen_at__gt=Worker.PUNCTUAL_SINCE)

    def agents_served(self) -> set[str]:
        return {name for agents in self.alive().values_list("agents", flat=True) for name in agents}


class Worker(models.Model):
    """A worker's sign of life, from which a page can say why a run stays queued."""

    REPORTS_EVERY = timedelta(seconds=4)
    PUNCTUAL_SINCE = Now() - 1.5 * REPORTS_EVERY

    name = models.CharField(max_length=300, primary_key=True)
    agents = models.JSONField()
    build = models.CharField(max_length=64, default="", help_text="Equal for workers whose `tools` are.")
    tools = models.JSONField(default=list, help_text="The agent, name and fingerprint of each.")
    left_running = models.JSONField(default=dict, help_text="The tool of each call that has outlasted its time-out.")
    slots = models.PositiveIntegerField()
    busy = models.JSONField(default=list, help_text="The run in each slot that is held, its agent, and what it is in.")
    seen_at = models.DateTimeField()

    objects = WorkerQuerySet.as_manager()

    def __str__(self) -> str:
        return self.name
