import hashlib
import re
from typing import ClassVar, Self

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.core.validators import RegexValidator
from django.db import models
from django.db.models import Q
from django.db.models.functions import Lower
from django.utils import timezone

validate_username = RegexValidator(
    r"\A[A-Za-z0-9][\w.@+-]*\Z", "Use only letters, digits and . @ + - _.", flags=re.ASCII
)
validate_team_name = RegexValidator(r"\A\w([\w &.-]*\w)?\Z", "Use only letters, digits, spaces and & . - _.")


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


class User(AbstractBaseUser):
    """A person, or a program if its role is `service`. History holds the name, so it is never changed or reused."""

    username = models.CharField(max_length=150, unique=True, validators=[validate_username])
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

    objects: ClassVar[BaseUserManager[Self]] = BaseUserManager()

    USERNAME_FIELD = "username"
    EMAIL_FIELD = "email"

    class Meta:
        ordering = ["username"]
        constraints = [
            models.UniqueConstraint(
                Lower("username"),
                name="username_unique_in_any_case",
                violation_error_message="An account with that name exists. Choose another.",
            ),
            models.CheckConstraint(
                condition=Q(is_service=False)
                | Q(is_reviewer=False, is_operator=False, is_auditor=False, is_admin=False),
                name="service_has_no_other_role",
                violation_error_message="The service role combines with no other. Make two accounts.",
            ),
        ]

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
        return {team.name for team in self.teams.all()}


class TokenQuerySet(models.QuerySet["Token"]):
    def valid(self) -> Self:
        unexpired = Q(expires_at=None) | Q(expires_at__gt=timezone.now())
        return self.filter(unexpired, revoked_at=None, user__is_active=True)


class Token(models.Model):
    user = models.ForeignKey(User, models.PROTECT, related_name="tokens")
    name = models.CharField(max_length=100)
    hash = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True, blank=True)
    revoked_at = models.DateTimeField(null=True, blank=True)

    objects = TokenQuerySet.as_manager()

    def __str__(self) -> str:
        return self.name


class Link(models.Model):
    """An address that works once."""

    class Purpose(models.TextChoices):
        SET_UP = "set_up"
        SIGN_IN = "sign_in"

    purpose = models.CharField(max_length=16, choices=Purpose)
    hash = models.CharField(max_length=64, unique=True)
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="links")
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"{self.purpose} link"


class StandInQuerySet(models.QuerySet["StandIn"]):
    def current(self) -> Self:
        now = timezone.now()
        return self.filter(starts_at__lte=now, ends_at__gt=now, revoked_at=None)


class StandIn(models.Model):
    """For a time, `deputy` may decide whatever `away` could."""

    away = models.ForeignKey(User, models.PROTECT, related_name="absences")
    deputy = models.ForeignKey(User, models.PROTECT, related_name="standing_in")
    starts_at = models.DateTimeField()
    ends_at = models.DateTimeField()
    revoked_at = models.DateTimeField(null=True, blank=True)

    objects = StandInQuerySet.as_manager()

    class Meta:
        constraints = [
            models.CheckConstraint(condition=~Q(away=models.F("deputy")), name="stand_in_is_someone_else"),
            models.CheckConstraint(condition=Q(ends_at__gt=models.F("starts_at")), name="stand_in_ends_after_start"),
        ]

    def __str__(self) -> str:
        return f"{self.deputy} for {self.away}"
