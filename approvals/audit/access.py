import uuid
from contextlib import suppress

from approvals.accounts.actor import SHELL, Actor
from approvals.accounts.models import User
from approvals.audit.models import Entry
from approvals.errors import Forbidden, NotFound
from approvals.models import Request


def require_auditor(user: object) -> None:
    if not (isinstance(user, User) and user.can_audit):
        raise Forbidden("Only an auditor or an admin may read the audit log. Ask an admin if you need to.")


def get_entry(user: object, seq: int) -> Entry:
    require_auditor(user)
    if not (entry := Entry.objects.filter(seq=seq).first()):
        raise NotFound(f"There is no audit entry {seq:,}. Check the link.")
    return entry


def require_exporter(by: Actor) -> Actor:
    """The actor with their roles as they are now."""
    if by == SHELL:
        return by
    user = by.current_user()
    require_auditor(user)
    return Actor(user, by.via)


def get_request(by: Actor, request_id: uuid.UUID | str) -> Request:
    require_exporter(by)
    with suppress(ValueError, Request.DoesNotExist):
        return Request.objects.get(pk=uuid.UUID(str(request_id).strip()))
    raise NotFound(f"There is no request {str(request_id)[:60]!r}. Its id is at the end of its page's address.")
