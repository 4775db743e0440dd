"""Who does an action, and by which route."""

from dataclasses import dataclass

from django.db import models

from approvals.accounts.models import User
from approvals.core import rows
from approvals.core.errors import Forbidden


class Via(models.TextChoices):
    BROWSER = "browser"
    TOKEN = "token"
    TERMINAL = "terminal"
    SCRIPT = "script"
    SLACK = "slack"
    SYSTEM = "system"


@dataclass(frozen=True)
class Actor:
    """Who acts, and by which route. With no user it is Sayso itself, or whoever has a shell on the server."""

    user: User | None
    via: Via

    @property
    def name(self) -> str:
        return self.user.username if self.user else ""

    def current_user(self) -> User:
        """The account as it is now. Read under the audit lock, it cannot lose a role before the action commits."""
        if not (self.user and (found := rows.select(User, id=self.user.pk, is_active=True))):
            raise Forbidden("This needs an active account. Ask an admin.")
        return found[0]


SYSTEM = Actor(None, Via.SYSTEM)
SHELL = Actor(None, Via.TERMINAL)
