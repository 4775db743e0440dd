"""A call, and the requests, requirements and decisions through which people have a say in it."""

import json
import uuid
from collections.abc import Collection
from datetime import datetime, timedelta
from functools import cached_property
from operator import attrgetter
from typing import Any, Self

from django.db import models
from django.db.models import Exists, OuterRef, Q
from django.urls import reverse
from django.utils import timezone

from approvals.accounts.actor import Via
from approvals.accounts.models import Passkey, StandIn, User
from approvals.core import canonical, rows
from approvals.policy.models import Effect
from approvals.policy.verdicts import Facts, Verdict

OUTSIDE = "outside"


class State(models.TextChoices):
    """Where a call is in its lifecycle."""

    PROPOSED = "proposed"  # its source has yet to submit it, or to submit it again
    ALLOWED = "allowed"
    WAITING = "waiting"
    APPROVED = "approved"
    RUNNING = "running"
    UNKNOWN = "unknown"
    EXECUTED = "executed"
    FAILED = "failed"
    BLOCKED = "blocked"
    INVALID = "invalid"
    DENIED = "denied"
    EXPIRED = "expired"
    CANCELLED = "cancelled"

    @classmethod
    def before_the_claim(cls) -> tuple["State", ...]:
        return cls.PROPOSED, cls.ALLOWED, cls.WAITING, cls.APPROVED


class Kind(models.TextChoices):
    APPROVAL = "approval"
    QUESTION = "question"
    RECOVERY = "recovery"


class Status(models.TextChoices):
    PENDING = "pending"
    APPROVED = "approved"
    DENIED = "denied"
    ANSWERED = "answered"
    EXPIRED = "expired"
    CANCELLED = "cancelled"
    SUPERSEDED = "superseded"


class Outcome(models.TextChoices):
    """What became of a call."""

    PENDING = "pending"
    EXECUTED = "executed"
    FAILED = "failed"
    DENIED = "denied"
    BLOCKED = "blocked"
    INVALID = "invalid"
    EXPIRED = "expired"
    CANCELLED = "cancelled"
    UNKNOWN = "unknown"


class Choice(models.TextChoices):
    """What a person can do with a request."""

    APPROVE = "approve"
    EDIT = "edit"
    DENY = "deny"
    REVISE = "revise"  # sends it back: a denial that asks for another proposal
    ASK = "ask"  # decides nothing, so it makes an Exchange and no Decision
    ANSWER = "answer"
    MARK_DONE = "mark_done"
    MARK_FAILED = "mark_failed"
    RETRY = "retry"


CHOICES: dict[str, list[Choice]] = {
    Kind.APPROVAL: [Choice.APPROVE, Choice.EDIT, Choice.DENY, Choice.REVISE, Choice.ASK],
    Kind.QUESTION: [Choice.ANSWER, Choice.DENY],
    Kind.RECOVERY: [Choice.MARK_DONE, Choice.MARK_FAILED, Choice.RETRY],
}
DENIALS = (Choice.DENY, Choice.REVISE)
"""Those that close a request as denied."""


class Call(models.Model):
    """One use of a tool in which a person or a rule has a say. The row authorises it; a run's journal only replays it.

    Only `lifecycle` changes one, and `erasure` once it has ended.
    """

    id = models.CharField(primary_key=True, max_length=64)
    source = models.CharField(max_length=16)
    reference = models.CharField(max_length=200, help_text="A step's address, or an outside agent's key.")
    run_id = models.UUIDField(null=True, db_index=True)
    owner = models.ForeignKey(User, models.PROTECT, null=True, related_name="+", db_index=False)
    tool = models.CharField(max_length=200)
    fingerprint = models.CharField(max_length=64)
    arguments = models.TextField()
    given = models.TextField(blank=True)

    state = models.CharField(max_length=16, choices=State, default=State.PROPOSED)
    attempt = models.PositiveIntegerField(default=0, help_text="How often it has been claimed.")
    claim_key = models.CharField(max_length=200, blank=True)
    due_at = models.DateTimeField(null=True, help_text="When its approval lapses, or once claimed, its outcome is due.")
    in_doubt = models.BooleanField(default=False, help_text="An attempt may have taken effect, and nobody has said.")
    is_abandoned = models.BooleanField(default=False, help_text="Its source has given up, so it cannot be retried.")

    erased_at = models.DateTimeField(null=True)

    # Only outside agents have these.
    content = models.CharField(max_length=64, blank=True, help_text="A digest, to tell a repeated filing from a clash.")
    expires_in = models.PositiveIntegerField(null=True, help_text="The agent's own deadline for each request.")

    class Meta:
        indexes = [models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="call_by_due")]
        constraints = [
            models.UniqueConstraint(
                fields=["owner", "reference"], condition=Q(source=OUTSIDE), name="one_outside_call_for_each_key"
            )
        ]

    def __str__(self) -> str:
        return f"{self.tool} ({self.state})"

    @property
    def subject(self) -> str:
        return f"call:{self.pk}"

    @property
    def is_outside(self) -> bool:
        return self.source == OUTSIDE

    @property
    def is_due(self) -> bool:
        return self.due_at is not None and self.due_at <= timezone.now()

    def latest_approval(self) -> "Request | None":
        return next((each for each in self._newest_first() if each.kind == Kind.APPROVAL), None)

    def last_attempt(self) -> "Request | None":
        return next((each for each in self._newest_first() if each.claimed_at), None)

    def attempts(self) -> "RequestQuerySet":
        """The approvals that have been claimed. Each holds the outcome of its attempt."""
        return Request.objects.filter(call=self, claimed_at__isnull=False)

    def belong_to(self, run_id: uuid.UUID | None) -> None:
        """The retry of a failed run takes over the calls that the failed one gave up."""
        if run_id != self.run_id:
            self.run_id, self.is_abandoned = run_id, False

    def open_request(self) -> "Request | None":
        return Request.objects.unclaimed().filter(call=self).first()

    def outcome_if(self, refused: Outcome) -> Outcome:
        """Refusing another attempt says nothing of an earlier one."""
        return Outcome.UNKNOWN if self.in_doubt else refused

    def move_to(self, state: State, *, due_at: datetime | None = None, **changes: Any) -> None:
        for field, value in {"state": state, "due_at": due_at, **changes}.items():
            setattr(self, field, value)
        if self._state.adding:
            rows.write(rows.insertion(self))
        else:
            rows.save(self, *(field.attname for field in self._meta.concrete_fields if not field.primary_key))

    def _newest_first(self) -> list["Request"]:
        requests = sorted(rows.select(Request, call_id=self.pk), key=attrgetter("number"), reverse=True)
        for request in requests:
            request.call = self
        return requests


class RequestQuerySet(models.QuerySet["Request"]):
    def pending(self) -> Self:
        return self.filter(status=Status.PENDING)

    def unclaimed(self) -> Self:
        """Those that could still lead to an effect."""
        return self.filter(status__in=[Status.PENDING, Status.APPROVED], claimed_at=None)


class Request(models.Model):
    """A record that waits for a person. JSON that must stay exact is kept as text: jsonb rewrites numbers."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    number = models.BigIntegerField(unique=True, help_text="Of the audit entry that opened it.")
    kind = models.CharField(max_length=16, choices=Kind)
    status = models.CharField(max_length=16, choices=Status, default=Status.PENDING)

    # Where it comes from: see sources.Origin.
    call = models.ForeignKey(Call, models.PROTECT, related_name="requests")
    run_id = models.UUIDField(null=True, db_index=True)
    agent = models.CharField(max_length=200)
    path = models.JSONField(default=list)
    task = models.TextField(blank=True)
    plan_step = models.TextField(blank=True)
    statement = models.TextField(blank=True)
    statement_at = models.PositiveIntegerField(default=0, help_text="Where in the program it starts, in characters.")
    program = models.TextField(blank=True)
    rationale = models.TextField(blank=True)
    link = models.CharField(max_length=200, blank=True)
    context = models.TextField(default="{}")
    owner = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    starters = models.JSONField(default=list)
    senders = models.JSONField(default=list, help_text="Those who have sent its run a message.")

    # What is asked: see sources.ValidatedCall. An edit replaces these, and starts a new revision.
    tool = models.CharField(max_length=200)
    fingerprint = models.CharField(max_length=64)
    arguments = models.TextField()
    given = models.TextField(blank=True, help_text="The arguments without the fields that were left out, if any were.")
    identity = models.CharField(max_length=64)
    schema = models.TextField(default="{}")
    summary = models.TextField()
    preview = models.TextField(blank=True)
    details = models.TextField(blank=True)
    images = models.JSONField(default=list, help_text="Those among its details, each with the hash of its file.")
    origins = models.JSONField(default=dict, help_text="For each argument's path, where else the run has its value.")
    origins_cut_short = models.BooleanField(default=False, help_text="Some values were too much to look for.")
    looked_at = models.JSONField(default=list, help_text="The run's earlier calls that gave a result.")
    revision = models.PositiveIntegerField(default=1)
    digest = models.CharField(max_length=64)

    cause = models.TextField(blank=True, help_text="Why it is asked again, or what interrupted the call.")
    limits_met = models.JSONField(default=list, help_text="A sentence for each limit that sent it to a person.")
    follows = models.JSONField(default=list, help_text="The ids of the sent-back requests whose approvers it needs.")
    questions = models.PositiveSmallIntegerField(default=0, help_text="How many its thread has.")
    barred = models.ManyToManyField(User, related_name="+", help_text="Starters whom a rule keeps from deciding it.")
    open_stage = models.PositiveSmallIntegerField(default=1, help_text="The `stage` of the requirements now asked.")
    opened_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True)
    closed_at = models.DateTimeField(null=True)
    closing_reason = models.TextField(blank=True, help_text="Why it was withdrawn or superseded.")
    superseded_by = models.OneToOneField("self", models.PROTECT, null=True, related_name="supersedes")

    # What became of the attempt that this request was about.
    claimed_at = models.DateTimeField(null=True)
    outcome = models.CharField(max_length=16, choices=Outcome, default=Outcome.PENDING)
    result = models.TextField(blank=True)

    erased_at = models.DateTimeField(null=True)

    objects = RequestQuerySet.as_manager()

    class Meta:
        ordering = ["number"]
        indexes = [
            models.Index(fields=["status", "number"], name="request_by_status"),
            models.Index(fields=["expires_at"], condition=Q(status=Status.PENDING), name="request_by_deadline"),
            models.Index(fields=["-closed_at", "-number"], name="request_by_closing"),
        ]
        constraints = [
            models.CheckConstraint(
                condition=Q(claimed_at=None) | Q(status=Status.APPROVED), name="only_an_approval_is_claimed"
            ),
            models.UniqueConstraint(
                fields=["call"],
                condition=Q(status__in=[Status.PENDING, Status.APPROVED], claimed_at=None),
                name="one_open_request_for_each_call",
            ),
        ]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("request", args=[self.pk])

    @property
    def subject(self) -> str:
        return f"request:{self.pk}"

    @property
    def title(self) -> str:
        return f"{self.tool} (erased)" if self.erased_at else self.summary

    @property
    def values(self) -> dict[str, Any]:
        return dict(json.loads(self.arguments))

    @property
    def as_given(self) -> str:
        return self.given or self.arguments

    @property
    def options(self) -> list[str]:
        """The answers that a question allows, if it limits them."""
        return (self.values.get("options") or []) if self.kind == Kind.QUESTION else []

    @cached_property
    def current_requirements(self) -> list["Requirement"]:
        is_prefetched = "requirements" in getattr(self, "_prefetched_objects_cache", ())
        every = self.requirements.all() if is_prefetched else rows.select(Requirement, request_id=self.pk)
        return sorted((each for each in every if not each.is_former), key=attrgetter("pk"))

    @property
    def is_settled_by_rule(self) -> bool:
        return any(requirement.approvals == 0 for requirement in self.current_requirements)

    @property
    def choices(self) -> list[Choice]:
        is_abandoned = self.kind == Kind.RECOVERY and self.call.is_abandoned
        ruled_out = {Choice.RETRY: is_abandoned, Choice.ASK: not self.run_id}
        return [choice for choice in CHOICES[self.kind] if not ruled_out.get(choice)]

    @property
    def thread(self) -> list["Exchange"]:
        return list(self.exchanges.select_related("by")) if self.questions else []

    @property
    def all_starters(self) -> list[str]:
        """Whoever steers a run counts as a starter. They come first, because limits are kept by the last name."""
        return [*self.senders, *self.starters]

    @property
    def facts(self) -> Facts:
        return Facts(self.tool, self.arguments, self.context, self.agent, self.all_starters, self.schema)

    @property
    def is_overdue(self) -> bool:
        return self.status == Status.PENDING and self.expires_at is not None and self.expires_at <= timezone.now()

    @property
    def nothing_ran(self) -> str:
        """What can be said of a request that closed without a claim."""
        if self.call.in_doubt:
            return "It did not run again. An earlier attempt may have taken effect."
        return "Nothing ran on this request." if self.call.attempt else "Nothing ran."

    def refresh_from_db(self, *args: Any, **kwargs: Any) -> None:
        self.__dict__.pop("current_requirements", None)
        super().refresh_from_db(*args, **kwargs)

    def computed_digest(self) -> str:
        # With the revision in it, editing a value away and back does not revive an old digest.
        bound = [str(self.pk), self.revision, self.tool, self.fingerprint, self.arguments, self.preview]
        return canonical.digest([*bound, self.given] if self.given else bound)  # 0.1.0's digests have no `given`


class ImageFile(models.Model):
    """A PNG that some revision of one of a call's requests has shown among its details."""

    call = models.ForeignKey(Call, models.PROTECT, related_name="+", db_index=False)
    sha256 = models.CharField(max_length=64)
    png = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["call", "sha256"], name="one_file_for_each_image")]

    def __str__(self) -> str:
        return self.sha256


class Requirement(models.Model):
    """Who must approve a request. With no `rule` it is the default: one approval, by any reviewer."""

    request = models.ForeignKey(Request, models.CASCADE, related_name="requirements")
    rule = models.JSONField(null=True, help_text="The id, version and name of the rule that asks for it.")
    stage = models.PositiveSmallIntegerField(default=1, help_text="It is asked once every lower one is met.")
    team = models.CharField(max_length=64, blank=True, help_text="Blank for any reviewer.")
    approvals = models.PositiveSmallIntegerField(default=1, help_text="0 if the rule has settled the request.")
    allow_starter = models.BooleanField(default=True)
    batch = models.BooleanField(default=True)
    passkey = models.BooleanField(default=False)
    expires_in = models.PositiveIntegerField(null=True)
    escalate_after = models.PositiveIntegerField(null=True)
    escalate_to = models.CharField(max_length=64, blank=True)

    opened_at = models.DateTimeField(null=True, help_text="When its team was asked. Empty until its stage opens.")
    escalates_at = models.DateTimeField(null=True, help_text="Until that is on record, or can no longer happen.")
    escalated = models.BooleanField(default=False)
    is_former = models.BooleanField(default=False, help_text="An edit did away with it. Its team can still read.")
    is_inherited = models.BooleanField(default=False, help_text="From a sent-back request, so no edit removes it.")

    TERMS = (
        "rule",
        "stage",
        "team",
        "approvals",
        "allow_starter",
        "batch",
        "passkey",
        "expires_in",
        "escalate_after",
        "escalate_to",
    )

    class Meta:
        ordering = ["id"]
        indexes = [
            models.Index(
                fields=["escalates_at"], condition=Q(escalates_at__isnull=False), name="requirement_by_escalation"
            )
        ]

    def __str__(self) -> str:
        return f"{self.approvals} from {self.team or 'any reviewer'}"

    @classmethod
    def of_verdict(cls, verdict: Verdict) -> list[Self]:
        """One for each review rule that matches, unsaved."""
        return [
            cls(
                rule=rule.citation,
                stage=rule.stage,
                team=rule.team.name if rule.team else "",
                approvals=rule.approvals,
                allow_starter=rule.allow_starter,
                batch=rule.batch,
                passkey=rule.passkey,
                expires_in=rule.expires_in,
                escalate_after=rule.escalate_after,
                escalate_to=rule.escalate_to.name if rule.escalate_to else "",
            )
            for rule in verdict.rules
            if rule.effect == Effect.REVIEW
        ]

    @property
    def has_escalated(self) -> bool:
        return self.escalated or (self.escalates_at is not None and self.escalates_at <= timezone.now())

    def admits(self, teams: Collection[str]) -> bool:
        """Whether someone in `teams` may approve. `access.routed_to` asks the same in SQL."""
        is_asked = not self.team or self.team in teams or (self.escalate_to in teams and self.has_escalated)
        return self.approvals > 0 and is_asked

    def begin(self, at: datetime) -> None:
        """One that is asked again stays escalated, so that the other team's approvals still stand."""
        self.opened_at = at
        if self.escalate_to and self.escalate_after is not None and not self.escalated:
            self.escalates_at = at + timedelta(seconds=self.escalate_after)

    def hold_back(self) -> None:
        """Until its stage opens, it is as if it had never been asked."""
        self.opened_at, self.escalates_at, self.escalated = None, None, False

    def stop_the_clock(self) -> None:
        """From now on, whether it has escalated no longer depends on the time."""
        self.escalated, self.escalates_at = self.has_escalated, None
        self.save()

    def renewed(self) -> Self:
        """The same terms, for another request."""
        return type(self)(is_inherited=self.is_inherited, **{term: getattr(self, term) for term in self.TERMS})

    def asks_the_same_as(self, other: "Requirement") -> bool:
        """True of two versions of a rule that differ in nothing that an approval must meet."""
        terms = ("stage", "team", "approvals", "allow_starter", "passkey", "escalate_after", "escalate_to")
        is_one_rule = self.rule and other.rule and self.rule["id"] == other.rule["id"]
        return bool(is_one_rule) and all(getattr(self, term) == getattr(other, term) for term in terms)

    def as_audited(self) -> dict[str, Any]:
        terms = {term: getattr(self, term) for term in self.TERMS if term != "stage"}
        if self.batch:  # the log speaks of batches only where a rule forbids them
            del terms["batch"]
        if not self.passkey:  # and of passkeys only where one demands them
            del terms["passkey"]
        return {term: None if value == "" else value for term, value in terms.items()}


class Decision(models.Model):
    request = models.ForeignKey(Request, models.PROTECT, related_name="decisions")
    revision = models.PositiveIntegerField(help_text="The one that it applies to; for an edit, the one that it made.")
    stage = models.PositiveSmallIntegerField(null=True, help_text="The open one, counted from 1, if there are several.")
    by = models.ForeignKey(User, models.PROTECT, related_name="decisions")
    stand_in = models.ForeignKey(StandIn, models.PROTECT, null=True, related_name="decisions")
    via = models.CharField(max_length=16, choices=Via)
    passkey = models.ForeignKey(Passkey, models.PROTECT, null=True, related_name="+", db_index=False)
    action = models.CharField(max_length=16, choices=Choice)
    reason = models.TextField(blank=True)
    answer = models.TextField(blank=True)
    old_arguments = models.TextField(blank=True)
    new_arguments = models.TextField(blank=True)
    old_given = models.TextField(blank=True)
    new_given = models.TextField(blank=True)
    counts = models.BooleanField(default=False, help_text="Whether it stands as an approval of its revision.")
    at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                fields=["request", "revision", "by"], condition=Q(counts=True), name="one_approval_for_each_person"
            )
        ]

    def __str__(self) -> str:
        return f"{self.action} by {self.by}"

    @property
    def on_behalf_of(self) -> User | None:
        return self.stand_in.away if self.stand_in else None


class ExchangeQuerySet(models.QuerySet["Exchange"]):
    def unanswered(self) -> Self:
        """Those whose answer is still wanted."""
        # With a join, an update's conditions would all go into a subquery, which PostgreSQL does not check again
        # after it has waited for a rival's update of the row.
        return self.filter(Exists(Request.objects.pending().filter(pk=OuterRef("request"))), answered_at=None)


class Exchange(models.Model):
    """A reviewer's question about a request, and the agent's answer. Only `threads` changes one."""

    CUT_OFF = "The request closed first."

    request = models.ForeignKey(Request, models.PROTECT, related_name="exchanges", db_index=False)
    number = models.PositiveSmallIntegerField(help_text="Its place in the thread, counted from 1.")
    revision = models.PositiveIntegerField(help_text="The one that the reviewer saw.")
    by = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    question = models.TextField()
    asked_at = models.DateTimeField(default=timezone.now)
    held_until = models.DateTimeField(null=True, help_text="By the worker that answers it, on the database's clock.")
    answer = models.TextField(blank=True)
    failure = models.TextField(blank=True, help_text="Why the model gave no answer.")
    answered_at = models.DateTimeField(null=True)

    objects = ExchangeQuerySet.as_manager()

    class Meta:
        ordering = ["number"]
        indexes = [models.Index(fields=["request"], condition=Q(answered_at=None), name="exchange_unanswered")]
        constraints = [models.UniqueConstraint(fields=["request", "number"], name="one_exchange_for_each_number")]

    def __str__(self) -> str:
        return f"question {self.number} by {self.by}"

    @property
    def ended_at(self) -> datetime | None:
        return self.answered_at or self.request.closed_at

    @property
    def why_unanswered(self) -> str:
        """Empty if it has an answer, or may yet get one."""
        return self.CUT_OFF if self.ended_at and not self.answered_at else self.failure
