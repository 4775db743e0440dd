import hashlib
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, ClassVar, Self
from zoneinfo import ZoneInfo

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.core.validators import RegexValidator
from django.db import connection, models
from django.db.models import Exists, OuterRef, Q
from django.db.models.functions import Lower
from django.urls import reverse
from django.utils import timezone

from approvals.core import rows

validate_username = RegexValidator(
    r"\A[A-Za-z0-9][\w.@+-]*\Z", "Use only letters, digits and . @ + - _.", flags=re.ASCII
)
validate_team_name = RegexValidator(r"\A\w([\w &.-]*\w)?\Z", "Use only letters, digits, spaces and & . - _.")
NAME_IN_USE = "An account with that name exists. Choose another."


def hashed(secret: str) -> str:
    """Secrets here are long and random, so a fast hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class Role(models.TextChoices):
    REVIEWER = "reviewer"
    OPERATOR = "operator"
    AUDITOR = "auditor"
    ADMIN = "admin"
    SERVICE = "service"


class Team(models.Model):
    """Rules and requests hold a team by its name, so it is never renamed."""

    name = models.CharField(max_length=64, unique=True, validators=[validate_team_name])

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Rights:
    """Roles and teams, by their names."""

    roles: frozenset[str] = frozenset()
    teams: frozenset[str] = frozenset()

    @classmethod
    def of(cls, grants: Iterable["Grant"]) -> "Rights":
        pairs = [(grant.role, grant.team) for grant in grants]
        return cls(frozenset(role for role, _ in pairs if role), frozenset(team for _, team in pairs if team))

    def __or__(self, other: "Rights") -> "Rights":
        return Rights(self.roles | other.roles, self.teams | other.teams)

    def __sub__(self, other: "Rights") -> "Rights":
        return Rights(self.roles - other.roles, self.teams - other.teams)

    def listed(self) -> dict[str, list[str]]:
        return {"roles": [role for role in Role.values if role in self.roles], "teams": sorted(self.teams)}


_REVIEWER_NAMES = """
    SELECT {joined}(username, ' ') FROM accounts_user AS person
    WHERE is_reviewer AND is_active AND (grants_lapse_at IS NULL OR grants_lapse_at > %s OR NOT EXISTS (
        SELECT 1 FROM accounts_grant WHERE user_id = person.id AND role = 'reviewer' AND NOT is_also_own
    ))"""


class UserManager(BaseUserManager["User"]):
    def with_role(self, role: str) -> models.QuerySet["User"]:
        """Those who hold it now, active or not. The column alone would include a role that has lapsed."""
        return self.filter(**{f"is_{role}": True}).exclude(
            pk__in=Grant.objects.lapsed().filter(role=role).values("user")
        )

    def active(self, role: Role) -> models.QuerySet["User"]:
        return self.with_role(role).filter(is_active=True)

    def reviewer_names(self) -> list[str]:
        """The same reviewers that `active` finds.

        The database joins their names with spaces, which no name holds. That is much faster for thousands.
        """
        now = rows.stored(User, "grants_lapse_at", timezone.now())
        joined = "string_agg" if connection.vendor == "postgresql" else "group_concat"
        [(names,)] = rows.fetch(rows.Statement(_REVIEWER_NAMES.format(joined=joined), [now]))
        return str(names).split(" ") if names else []

    def memberships(self) -> models.QuerySet[Any]:
        """The pairs of `user` and `team` that hold now. The table alone would include those that have lapsed."""
        lapsed = Grant.objects.lapsed().filter(user=OuterRef("user"), team=OuterRef("team__name"))
        return User.teams.through.objects.filter(~Exists(lapsed))

    def with_email(self, email: str) -> models.QuerySet["User"]:
        # Beyond ASCII, ignoring case would let a look-alike letter pass for another.
        return self.filter(Q(email__iexact=email) if email.isascii() else Q(email=email)).exclude(email="")


class User(AbstractBaseUser):
    """A person, or a program if its role is `service`. History holds the name, so it is never changed or reused.

    The roles and teams are all that it holds, whether from an admin or from a `Grant`.
    """

    username = models.CharField(
        max_length=150, unique=True, validators=[validate_username], error_messages={"unique": NAME_IN_USE}
    )
    email = models.EmailField(blank=True)
    is_active = models.BooleanField(default=True)
    is_reviewer = models.BooleanField(default=False)
    is_operator = models.BooleanField(default=False)
    is_auditor = models.BooleanField(default=False)
    is_admin = models.BooleanField(default=False)
    is_service = models.BooleanField(default=False)
    is_sample = models.BooleanField(default=False, help_text="Made by the demo.")
    teams = models.ManyToManyField(Team, related_name="members", blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    session_epoch = models.PositiveIntegerField(default=0, db_default=0, help_text="Raising it ends every session.")
    grants_lapse_at = models.DateTimeField(null=True, blank=True, db_index=True, help_text="Null if it has no grant.")

    objects: ClassVar[UserManager] = UserManager()

    USERNAME_FIELD = "username"
    EMAIL_FIELD = "email"

    class Meta:
        ordering = ["username"]
        constraints = [
            models.UniqueConstraint(
                Lower("username"),
                name="username_unique_in_any_case",
                violation_error_message=NAME_IN_USE,
            ),
            models.CheckConstraint(
                condition=Q(is_service=False)
                | Q(is_reviewer=False, is_operator=False, is_auditor=False, is_admin=False),
                name="service_has_no_other_role",
                violation_error_message="The service role combines with no other. Make two accounts.",
            ),
        ]

    def get_absolute_url(self) -> str:
        return reverse("person", args=[self.pk])

    def get_session_auth_hash(self) -> str:
        return hashed(f"{super().get_session_auth_hash()}:{self.session_epoch}")

    @classmethod
    def from_db(cls, db: str | None, field_names: Collection[str], values: Collection[Any], **more: Any) -> Self:
        """A role lapses by the clock alone, so that no route depends on a worker having put that on record."""
        user = super().from_db(db, field_names, values, **more)
        if "grants_lapse_at" in field_names:
            for role in user.lapsed_rights.roles:
                setattr(user, f"is_{role}", False)
        return user

    def end_sessions(self) -> None:
        User.objects.filter(pk=self.pk).update(session_epoch=models.F("session_epoch") + 1)

    @property
    def subject(self) -> str:
        return f"user:{self.username}"

    @property
    def profile(self) -> dict[str, Any]:
        """All that an admin sets."""
        return {**self.own_rights.listed(), "email": self.email}

    @property
    def digest(self) -> str:
        return hashed(repr(self.profile))

    @property
    def roles(self) -> list[str]:
        return [role for role in Role.values if getattr(self, f"is_{role}")]

    @property
    def can_audit(self) -> bool:
        return self.is_auditor or self.is_admin

    @property
    def can_start_runs(self) -> bool:
        return self.is_operator or self.is_service

    @property
    def reads_all_runs(self) -> bool:
        return self.is_operator or self.can_audit

    @property
    def team_names(self) -> set[str]:
        return {team.name for team in self.teams.all()} - self.lapsed_rights.teams

    @property
    def rights(self) -> Rights:
        return Rights(frozenset(self.roles), frozenset(self.team_names))

    @property
    def own_rights(self) -> Rights:
        """What an admin gave, which no group takes away."""
        return self.rights - self.rights_only_from_groups

    @property
    def group_rights(self) -> Rights:
        return Rights.of(self._grants)

    @property
    def rights_only_from_groups(self) -> Rights:
        return Rights.of(grant for grant in self._grants if not grant.is_also_own)

    @property
    def grants_have_lapsed(self) -> bool:
        return self.grants_lapse_at is not None and self.grants_lapse_at <= timezone.now()

    @property
    def lapsed_rights(self) -> Rights:
        return self.rights_only_from_groups if self.grants_have_lapsed else Rights()

    @property
    def _grants(self) -> Iterable["Grant"]:
        return self.grants.all() if self.grants_lapse_at else ()


class GrantQuerySet(models.QuerySet["Grant"]):
    def lapsed(self) -> Self:
        return self.filter(user__grants_lapse_at__lte=timezone.now(), is_also_own=False)


class Grant(models.Model):
    """A role, or else a team, that a group at the identity provider gave at a person's last single sign-on."""

    LASTS = timedelta(days=7)

    user = models.ForeignKey(User, models.PROTECT, related_name="grants")
    group = models.TextField()
    role = models.CharField(max_length=16, blank=True)
    team = models.CharField(max_length=64, blank=True)
    is_also_own = models.BooleanField(default=False, help_text="An admin gave it too, so it outlasts the group.")

    objects = GrantQuerySet.as_manager()

    class Meta:
        ordering = ["team", "role", "group"]

    def __str__(self) -> str:
        return f"the {self.role} role" if self.role else f"the team {self.team}"


class Identity(models.Model):
    """Who an account is at an identity provider. Emails change hands, and a subject never does."""

    user = models.ForeignKey(User, models.PROTECT, related_name="identities")
    issuer = models.TextField()
    subject = models.TextField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["issuer", "subject"], name="one_account_for_each_identity"),
            models.UniqueConstraint(fields=["issuer", "user"], name="one_identity_at_each_issuer"),
        ]

    def __str__(self) -> str:
        return f"{self.subject} at {self.issuer}"


class SlackIdentity(models.Model):
    """Who an account is in Slack. Anyone can take another's name there, so only the two ids count."""

    user = models.OneToOneField(User, models.PROTECT, primary_key=True, related_name="slack")
    workspace = models.CharField(max_length=32)
    member = models.CharField(max_length=32)
    linked_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "member"], name="one_account_for_each_member")]

    def __str__(self) -> str:
        return f"member {self.member} of workspace {self.workspace}"


class TokenQuerySet(models.QuerySet["Token"]):
    def unspent(self) -> Self:
        return self.filter(Q(expires_at=None) | Q(expires_at__gt=timezone.now()), revoked_at=None)

    def valid(self) -> Self:
        return self.unspent().filter(user__is_active=True)


class Token(models.Model):
    user = models.ForeignKey(User, models.PROTECT, related_name="tokens")
    name = models.CharField(max_length=100)
    hash = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True, blank=True)
    revoked_at = models.DateTimeField(null=True, blank=True)
    last_used_at = models.DateTimeField(null=True, blank=True)

    objects = TokenQuerySet.as_manager()

    def __str__(self) -> str:
        return self.name

    @property
    def has_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()


class Link(models.Model):
    """An address that works once."""

    class Purpose(models.TextChoices):
        SET_UP = "set_up"
        SIGN_IN = "sign_in"
        INVITATION = "invitation"
        RESET = "reset"
        FORGOTTEN = "forgotten"
        SLACK = "slack"  # a code to type there, and no address

    purpose = models.CharField(max_length=16, choices=Purpose)
    hash = models.CharField(max_length=64, unique=True)
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="links")
    made_by = models.ForeignKey(User, models.CASCADE, null=True, related_name="links_made")
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"{self.purpose} link"


class SentForm(models.Model):
    """A form that has been carried out, or is being. See hitl_project/web/repeats.py."""

    SECRET_LASTS = timedelta(minutes=10)

    key = models.CharField(primary_key=True, max_length=64)
    sent_at = models.DateTimeField(default=timezone.now, db_index=True)
    answer = models.TextField(blank=True, help_text="Encrypted. Empty until the view has finished.")
    secret_page = models.TextField(blank=True, help_text="Encrypted. A worker empties it after SECRET_LASTS.")

    class Meta:
        indexes = [models.Index(fields=["sent_at"], condition=~Q(secret_page=""), name="forms_with_a_secret")]

    def __str__(self) -> str:
        return f"form sent at {self.sent_at}"


class StandInQuerySet(models.QuerySet["StandIn"]):
    def unspent(self) -> Self:
        return self.filter(ends_at__gt=timezone.now(), revoked_at=None)

    def current(self) -> Self:
        return self.unspent().filter(starts_at__lte=timezone.now())

    def involving(self, user: User) -> Self:
        return self.filter(Q(away=user) | Q(deputy=user)).select_related("away", "deputy").order_by("starts_at")


class StandIn(models.Model):
    """For a time, `deputy` may decide whatever `away` could."""

    away = models.ForeignKey(User, models.PROTECT, related_name="absences")
    deputy = models.ForeignKey(User, models.PROTECT, related_name="standing_in")
    starts_at = models.DateTimeField()
    ends_at = models.DateTimeField()
    zone = models.CharField(max_length=64, default="UTC", help_text="The time zone in which its days were meant.")
    revoked_at = models.DateTimeField(null=True, blank=True)
    is_told = models.BooleanField(default=False, help_text="Whether `deputy` was told what waited when it began.")

    objects = StandInQuerySet.as_manager()

    class Meta:
        constraints = [
            models.CheckConstraint(condition=~Q(away=models.F("deputy")), name="stand_in_is_someone_else"),
            models.CheckConstraint(condition=Q(ends_at__gt=models.F("starts_at")), name="stand_in_ends_after_start"),
        ]

    def __str__(self) -> str:
        return f"{self.deputy} for {self.away}"

    @property
    def period(self) -> str:
        days = (each.astimezone(ZoneInfo(self.zone)) for each in (self.starts_at, self.ends_at - timedelta(seconds=1)))
        first, last = (f"{day.day} {day:%b %Y}" for day in days)
        return f"on {first} ({self.zone})" if first == last else f"from {first} to {last} ({self.zone})"


class Passkey(models.Model):
    """The public half of a WebAuthn credential. A removed one stays, because decisions name it."""

    user = models.ForeignKey(User, models.PROTECT, related_name="passkeys")
    name = models.CharField(max_length=100)
    credential = models.CharField(
        max_length=1400, unique=True, error_messages={"unique": "That passkey has been added before. Make a new one."}
    )
    public_key = models.TextField(help_text="A COSE key, in base64url.")
    rp_id = models.CharField(max_length=253, help_text="The host name that it was made for.")
    sign_count = models.PositiveBigIntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now)
    last_used_at = models.DateTimeField(null=True, blank=True)
    removed_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.name


class SpentNonce(models.Model):
    """The hash of the nonce of a challenge that a passkey has answered, so that no process accepts it again."""

    hash = models.CharField(primary_key=True, max_length=64)
    spent_at = models.DateTimeField(default=timezone.now, db_index=True)

    def __str__(self) -> str:
        return f"nonce spent at {self.spent_at}"
