import json
import uuid
from typing import Any, Self

from django.db import models
from django.urls import reverse
from django.utils import timezone

from approvals.accounts.models import Team
from approvals.policy.conditions import Condition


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
    team = models.ForeignKey(Team, models.PROTECT, null=True, blank=True, related_name="+")
    approvals = models.PositiveSmallIntegerField(default=1)
    allow_starter = models.BooleanField(default=True)
    expires_in = models.PositiveIntegerField(null=True, blank=True)
    escalate_after = models.PositiveIntegerField(null=True, blank=True)
    escalate_to = models.ForeignKey(Team, models.PROTECT, null=True, blank=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    retired_at = models.DateTimeField(null=True, blank=True)

    objects = RuleQuerySet.as_manager()

    class Meta:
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
        """All that an admin sets. The conditions are their JSON text."""
        plain = ("name", "tool", "effect", "conditions", "approvals", "allow_starter", "expires_in", "escalate_after")
        teams = {"team": self.team and self.team.name, "escalate_to": self.escalate_to and self.escalate_to.name}
        return {field: getattr(self, field) for field in plain} | teams

    def read_conditions(self) -> list[Condition]:
        return [Condition(**condition) for condition in json.loads(self.conditions)]
