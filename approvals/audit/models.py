import json
from functools import cached_property
from typing import Any

from django.db import models
from django.db.models.functions import Lower
from django.urls import reverse
from django.utils import timezone

from approvals.accounts.actor import Via
from approvals.audit import hashes

MAX_SEQ = 2**63 - 1


class Action(models.TextChoices):
    RUN_STARTED = "run.started"
    RUN_MESSAGE = "run.message"
    RUN_CANCELLED = "run.cancelled"
    RUN_FINISHED = "run.finished"
    REQUEST_OPENED = "request.opened"
    REQUEST_ESCALATED = "request.escalated"
    STAGE_OPENED = "request.stage_opened"
    REQUEST_EXPIRED = "request.expired"
    REQUEST_WITHDRAWN = "request.withdrawn"
    REQUEST_SUPERSEDED = "request.superseded"
    THREAD_ASKED = "thread.asked"
    THREAD_ANSWERED = "thread.answered"
    THREAD_UNANSWERED = "thread.unanswered"
    DECISION_MADE = "decision.made"
    DECISION_REFUSED = "decision.refused"
    ROSTER_RECORDED = "roster.recorded"
    CALL_CLAIMED = "call.claimed"
    CALL_COUNTED = "call.counted"
    CALL_FINISHED = "call.finished"
    CALL_ALLOWED = "call.allowed"
    CALL_BLOCKED = "call.blocked"
    PAUSED = "agent.paused"
    RESUMED = "agent.resumed"
    RULE_ADDED = "rule.added"
    RULE_CHANGED = "rule.changed"
    RULE_REMOVED = "rule.removed"
    DESTINATION_ADDED = "destination.added"
    DESTINATION_REMOVED = "destination.removed"
    AUDIT_EXPORTED = "audit.exported"
    CHECKPOINT_SIGNED = "checkpoint.signed"
    CONTENT_ERASED = "content.erased"
    KEYS_CHANGED = "keys.changed"
    USER_ADDED = "user.added"
    USER_SIGNED_IN = "user.signed_in"
    USER_SIGNED_OUT = "user.signed_out"
    PASSWORD_CHANGED = "password.changed"
    TOKEN_ISSUED = "token.issued"
    TOKEN_REVOKED = "token.revoked"
    USER_CHANGED = "user.changed"
    USER_DEACTIVATED = "user.deactivated"
    USER_REACTIVATED = "user.reactivated"
    LINK_ISSUED = "link.issued"
    PASSWORD_RESET = "password.reset"
    TEAM_ADDED = "team.added"
    TEAM_REMOVED = "team.removed"
    STAND_IN_NAMED = "stand_in.named"
    STAND_IN_REVOKED = "stand_in.revoked"
    APPROVAL_UNCOUNTED = "approval.uncounted"
    IDENTITY_LINKED = "identity.linked"
    IDENTITY_UNLINKED = "identity.unlinked"
    PASSKEY_ADDED = "passkey.added"
    PASSKEY_REMOVED = "passkey.removed"
    SLACK_LINKED = "slack.linked"
    SLACK_UNLINKED = "slack.unlinked"
    SIGN_IN_REFUSED = "sign_in.refused"
    SIGN_IN_FAILED = "sign_in.failed"


class Head(models.Model):
    """The one row that says where the chain ends. Locking it puts all audited transactions in order."""

    seq = models.BigIntegerField(default=0)
    hash = models.CharField(max_length=64, default=hashes.GENESIS)

    class Meta:
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="one_head")]

    def __str__(self) -> str:
        return f"head at {self.seq}"


class Entry(models.Model):
    """One link of the chain. Triggers refuse to delete it, and to change it other than by an erasure."""

    seq = models.BigIntegerField(primary_key=True)
    version = models.SmallIntegerField(default=hashes.VERSION)
    at = models.DateTimeField()
    action = models.CharField(max_length=32)
    actor = models.CharField(max_length=150, blank=True)
    roles = models.JSONField(default=list)
    via = models.CharField(max_length=16, choices=Via)
    subject = models.CharField(max_length=200)
    details = models.TextField(help_text="Canonical JSON.")
    salt = models.CharField(max_length=32)
    previous = models.CharField(max_length=64)
    hash = models.CharField(max_length=64)
    # Copies from the details, to filter by.
    run_id = models.UUIDField(null=True)
    tool = models.CharField(max_length=200, blank=True)
    # Once it is erased, it has these in place of its salt, and only those details that the erasure repeats.
    details_digest = models.CharField(max_length=64, null=True)  # noqa: DJ001
    erased_by = models.ForeignKey(
        "self",
        models.DO_NOTHING,
        null=True,
        related_name="+",
        db_column="erased_by",
        db_constraint=False,
        db_index=False,
    )

    class Meta:
        ordering = ["seq"]
        verbose_name_plural = "entries"
        indexes = [
            models.Index(fields=["run_id"], name="entry_by_run"),
            # Each ends in the number, so that a page of the newest matches is read without sorting them all.
            models.Index(fields=["subject", "seq"], name="entry_by_subject"),
            models.Index(fields=["at", "seq"], name="entry_by_time"),
            models.Index(fields=["actor", "seq"], name="entry_by_actor"),
            models.Index(fields=["action", "seq"], name="entry_by_action"),
            models.Index(Lower("tool"), "seq", name="entry_by_tool"),
        ]

    def __str__(self) -> str:
        return f"entry {self.seq}: {self.action}"

    def get_absolute_url(self) -> str:
        return reverse("audit_entry", args=[self.seq])

    @cached_property
    def data(self) -> dict[str, Any]:
        """Empty if the details were damaged, so that the entry can still be listed and named as bad."""
        try:
            return dict(json.loads(self.details))
        except (ValueError, TypeError):
            return {}

    @property
    def roster(self) -> str:
        """The subject of the entry that lists who could decide, if they were too many to name in this one."""
        return f"roster:{self.data['roster']}" if "roster" in self.data else ""

    @property
    def who(self) -> dict[str, Any]:
        return {"name": self.actor, "roles": self.roles, "via": self.via}

    def body_digest(self) -> str:
        is_erased = self.erased_by_id is not None
        details = str(self.details_digest) if is_erased else hashes.details_digest(self.salt, self.details)
        return hashes.body_digest(hashes.timestamp(self.at), self.action, self.who, self.subject, details)

    def computed_hash(self) -> str:
        return hashes.link_hash(self.version, self.previous, self.seq, self.body_digest())


class Mark(models.Model):
    """The one row that says how far the chain has been verified, and between which times."""

    seq = models.BigIntegerField(default=0)
    hash = models.CharField(max_length=64, default=hashes.GENESIS)
    since = models.DateTimeField(default=timezone.now)
    until = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="one_mark")]

    def __str__(self) -> str:
        return f"verified up to {self.seq}"


class Keys(models.Model):
    """The one row that says which keys every host must have. Neither can be worked out from it."""

    secret_fingerprint = models.CharField(max_length=64)
    public_key = models.CharField(max_length=64)

    class Meta:
        verbose_name_plural = "keys"
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="one_set_of_keys")]

    def __str__(self) -> str:
        return self.public_key
