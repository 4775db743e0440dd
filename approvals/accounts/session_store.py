"""Ends the sessions that the settings no longer allow, or whose passkey is gone. Pages and sockets load theirs here."""

from typing import Any

from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.backends import db
from django.http import HttpRequest
from django.utils import timezone

from approvals.accounts.models import Passkey

SIGNED_IN_AT = "signed_in_at"
OUTLIVES_PASSWORDS = "outlives_passwords"
BEGUN_WITH_PASSKEY = "begun_with_passkey"


class SessionStore(db.SessionStore):
    """Django signs sessions with this class's name, so another name would sign everyone out."""

    def load(self) -> dict[str, Any]:
        data = super().load()
        if SESSION_KEY in data and _has_ended(data):
            self.delete()
            return super().load()
        return data


def stamp(request: HttpRequest, **_: Any) -> None:
    """Receives `user_logged_in`. Django's own expiry would not do: it starts again whenever a session is saved."""
    request.session[SIGNED_IN_AT] = timezone.now().timestamp()
    request.session[OUTLIVES_PASSWORDS] = not settings.SAYSO_PASSWORDS
    request.session.pop(BEGUN_WITH_PASSKEY, None)


def _has_ended(session: dict[str, Any]) -> bool:
    """A session of release 0.1.0 does not say how or when it began, so either setting ends it."""
    if not (settings.SAYSO_PASSWORDS or session.get(OUTLIVES_PASSWORDS)):
        return True
    if (passkey := session.get(BEGUN_WITH_PASSKEY)) and not Passkey.objects.filter(pk=passkey, removed_at=None):
        return True
    hours = settings.SAYSO_SESSION_HOURS
    return bool(hours and timezone.now().timestamp() - session.get(SIGNED_IN_AT, 0) >= hours * 3600)
