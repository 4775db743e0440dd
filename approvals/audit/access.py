from approvals.accounts.models import User
from approvals.audit.models import Entry
from approvals.errors import Forbidden, NotFound


def require_auditor(user: object) -> None:
    if not (isinstance(user, User) and user.can_audit):
        raise Forbidden("Only an auditor or an admin may read the audit log. Ask an admin if you need to.")


def get_entry(user: object, seq: int) -> Entry:
    require_auditor(user)
    if not (entry := Entry.objects.filter(seq=seq).first()):
        raise NotFound(f"There is no audit entry {seq:,}. Check the link.")
    return entry
