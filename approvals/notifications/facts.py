"""The fields that a notification may carry. Summaries, tasks and errors can quote arguments, so they are left out."""

import uuid
from datetime import datetime
from typing import Any, Protocol

from django.conf import settings
from django.template.loader import render_to_string
from django.urls import reverse

from approvals.accounts.models import Passkey
from approvals.audit.hashes import timestamp
from approvals.calls.models import Request


class FinishedRun(Protocol):
    """A run, whose model is in a layer above."""

    id: uuid.UUID
    agent: str
    status: str
    started_at: datetime
    finished_at: datetime | None
    starters: list[str]
    senders: list[str]

    def get_absolute_url(self) -> str: ...


def of_request(request: Request) -> dict[str, Any]:
    return {
        "id": str(request.pk),
        "path": request.get_absolute_url(),
        "kind": request.kind,
        "status": request.status,
        "tool": request.tool,
        "agent": request.agent,
        "run": str(request.run_id) if request.run_id else None,
        **_times(opened_at=request.opened_at, expires_at=request.expires_at, closed_at=request.closed_at),
    }


def of_run(run: FinishedRun) -> dict[str, Any]:
    times = _times(started_at=run.started_at, finished_at=run.finished_at)
    return {"id": str(run.id), "path": run.get_absolute_url(), "status": run.status, "agent": run.agent, **times}


def of_passkey(passkey: Passkey, by: str) -> dict[str, Any]:
    """The mail's text is written now, since the passkey may be gone later. The log names a delivery by its `agent`."""
    change = "removed from" if passkey.removed_at else "added to"
    context = {"passkey": passkey, "change": change, "by": by, "url": settings.SAYSO_URL}
    text = render_to_string("account/passkeys/mail.txt", context).strip()
    return {"path": passkey.user.get_absolute_url(), "agent": passkey.user.username, "text": text}


def of_test() -> dict[str, Any]:
    return {"path": reverse("notifications")}


def _times(**moments: datetime | None) -> dict[str, str | None]:
    return {name: timestamp(moment) if moment else None for name, moment in moments.items()}
