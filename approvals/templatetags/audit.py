"""Template filters for audit entries."""

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString

from approvals.audit import hashes, sentences
from approvals.audit.models import Action, Entry
from approvals.audit.sentences import variant
from approvals.audit.verify import database
from approvals.core.display.badges import icon

# A tone and an icon for an action, or for an action and its variant.
_MARKS: dict[str | tuple[str, str], tuple[str, str]] = {
    Action.RUN_STARTED: ("", "running"),
    Action.RUN_MESSAGE: ("", "edit"),
    Action.RUN_CANCELLED: ("", "ban"),
    (Action.RUN_FINISHED, "completed"): ("", "check"),
    (Action.RUN_FINISHED, "failed"): ("bad", "alert"),
    Action.REQUEST_OPENED: ("waiting", "clock"),
    Action.REQUEST_ESCALATED: ("waiting", "arrow"),
    Action.STAGE_OPENED: ("waiting", "arrow"),
    Action.REQUEST_EXPIRED: ("", "clock"),
    Action.REQUEST_WITHDRAWN: ("", "ban"),
    Action.REQUEST_SUPERSEDED: ("", "arrow"),
    Action.THREAD_ASKED: ("", "question"),
    Action.THREAD_ANSWERED: ("", "info"),
    Action.THREAD_UNANSWERED: ("", "alert"),
    Action.DECISION_MADE: ("good", "check"),
    (Action.DECISION_MADE, "edit"): ("good", "edit"),
    (Action.DECISION_MADE, "deny"): ("bad", "cross"),
    (Action.DECISION_MADE, "revise"): ("bad", "back"),
    (Action.DECISION_MADE, "mark_failed"): ("bad", "cross"),
    Action.DECISION_REFUSED: ("bad", "ban"),
    Action.CALL_CLAIMED: ("", "arrow"),
    Action.CALL_ALLOWED: ("", "arrow"),
    Action.CALL_BLOCKED: ("bad", "ban"),
    (Action.CALL_FINISHED, "executed"): ("", "check"),
    (Action.CALL_FINISHED, "failed"): ("bad", "alert"),
    (Action.CALL_FINISHED, "unknown"): ("waiting", "alert"),
    Action.SIGN_IN_FAILED: ("bad", "ban"),
    Action.SIGN_IN_REFUSED: ("bad", "ban"),
}


def mark(entry: Entry) -> SafeString:
    """The icon before an entry, so that decisions and trouble stand out in a long list."""
    tone, name = _MARKS.get((entry.action, variant(entry))) or _MARKS.get(entry.action, ("", "info"))
    return format_html('<span class="audit-mark {}">{}</span>', tone, icon(name))


register = template.Library()

register.filter("sentence", sentences.sentence)
register.filter("gist", sentences.gist)
register.filter("mark", mark)
register.filter("is_intact", database.is_intact)
register.filter("timestamp", hashes.timestamp)
