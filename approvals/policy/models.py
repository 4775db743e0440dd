import json
import uuid
from dataclasses import replace
from decimal import Decimal
from typing import Any, Self

from django.db import models
from django.urls import reverse
from django.utils import timezone

from approvals.accounts.models import Team
from approvals.policy.conditions import Condition
from approvals.policy.limits import Limit


class Effect(models.TextChoices):
    ALLOW = "allow"
    REVIEW = "review"
    BLOCK = "block"


class RuleQuerySet(models.QuerySet["Rule"]):
    def in_force(self) -> Self:
        return self.filter(retired_at=None).select_related("team", "escalate_to")


class Rule(models.Model):
    """One version of a rule. A change retires it and adds the next, so requests can cite what asked for them."""

    key = models.UUIDField(default=uuid.uuid4, help_text="The rule's id, which all its versions share.")
    version = models.PositiveIntegerField(default=1)
    name = models.CharField(max_length=200)
    tool = models.CharField(max_length=200, help_text="A glob.")
    effect = models.CharField(max_length=8, choices=Effect)
    conditions = models.TextField(default="[]", help_text="Canonical JSON.")
    limits = models.TextField(default="[]", help_text="Canonical JSON.")
    counters = models.JSONField(default=dict, help_text="The counter for each measure that its limits have.")
    stage = models.PositiveSmallIntegerField(default=1)
    team = models.ForeignKey(Team, models.PROTECT, null=True, blank=True, related_name="+")
    approvals = models.PositiveSmallIntegerField(default=1)
    allow_starter = models.BooleanField(default=True)
    batch = models.BooleanField(default=True, help_text="Whether its requests may be decided among others.")
    passkey = models.BooleanField(default=False, help_text="Whether an approval counts only with a passkey.")
    expires_in = models.PositiveIntegerField(null=True, blank=True)
    escalate_after = models.PositiveIntegerField(null=True, blank=True)
    escalate_to = models.ForeignKey(Team, models.PROTECT, null=True, blank=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    retired_at = models.DateTimeField(null=True, blank=True)

    objects = RuleQuerySet.as_manager()

    class Meta:
        # Not 0.1.0's name, so that a leftover process of that release fails, and reads no limited allow as unlimited.
        db_table = "policy_rule_version"
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(fields=["key", "version"], name="one_row_for_each_version"),
            models.UniqueConstraint(fields=["key"], condition=models.Q(retired_at=None), name="one_version_in_force"),
            models.CheckConstraint(condition=models.Q(approvals__gte=1), name="review_needs_someone"),
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("rule", args=[self.key])

    @property
    def citation(self) -> dict[str, str | int]:
        return {"id": str(self.key), "version": self.version, "name": self.name}

    @property
    def subject(self) -> str:
        return f"rule:{self.key}"

    @property
    def definition(self) -> dict[str, Any]:
        """All that an admin sets. The conditions and the limits are their JSON text."""
        plain = ["name", "tool", "effect", "conditions", "limits"]
        plain += ["stage", "approvals", "allow_starter", "batch", "passkey", "expires_in", "escalate_after"]
        teams = {"team": self.team and self.team.name, "escalate_to": self.escalate_to and self.escalate_to.name}
        return {field: getattr(self, field) for field in plain} | teams

    def read_conditions(self) -> list[Condition]:
        return [Condition(**condition) for condition in json.loads(self.conditions)]

    def read_limits(self) -> list[Limit]:
        limits = [Limit(**limit | {"max": Decimal(str(limit["max"]))}) for limit in json.loads(self.limits)]
        return [replace(limit, counter=self.counters.get(limit.measure, "")) for limit in limits]

    def count_on_from(self, earlier: "Rule | None") -> None:
        """A limit keeps the totals of the `earlier` version, if that adds up the same thing. Others start at zero."""
        kept = earlier.counters if earlier else {}
        self.counters = {limit.measure: kept.get(limit.measure, uuid.uuid4().hex) for limit in self.read_limits()}

    def restarted_since(self, earlier: "Rule") -> list[Limit]:
        """Its limits whose totals would start at zero if it replaced `earlier`."""
        return [limit for limit in self.read_limits() if limit.measure not in earlier.counters]


class Usage(models.Model):
    """What one claim added to one total. Numbers are text, because SQLite would round them. See `totals`."""

    counter = models.CharField(max_length=32)
    total = models.CharField(max_length=64, help_text="A hash of the counter and the group.")
    at = models.DateTimeField()
    amount = models.TextField()
    size = models.FloatField(help_text="The amount, roughly, for finding the fullest groups.")
    running = models.TextField(help_text="The sum of this amount and all that were ever added before it.")
    took_no_effect = models.BooleanField(default=False)
    call = models.CharField(max_length=64)
    arguments = models.CharField(max_length=64, help_text="A digest.")
    entry = models.BigIntegerField(help_text="The number of the audit entry that records it.")

    class Meta:
        ordering = ["at", "id"]
        indexes = [
            models.Index(fields=["total", "at", "id"], name="usage_in_order"),
            models.Index(fields=["total", "at"], condition=models.Q(took_no_effect=True), name="usage_taken_back"),
            models.Index(fields=["counter", "at"], name="usage_by_counter"),
            models.Index(fields=["call"], name="usage_by_call"),
        ]

    def __str__(self) -> str:
        return f"{self.amount} by call {self.call}"
