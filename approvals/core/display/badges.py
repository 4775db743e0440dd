"""Colour marks state only, and always comes with a word and an icon."""

from django.utils.html import format_html
from django.utils.safestring import SafeString

from approvals.core.display.values import label

# Each state's tone and icon. The icons are drawn in templates/icons.html.
_LOOKS = {
    **dict.fromkeys(["pending", "waiting", "unread"], ("waiting", "clock")),
    **dict.fromkeys(["unknown", "recovery"], ("waiting", "alert")),
    **dict.fromkeys(["approved", "answered", "completed", "executed", "done", "verified"], ("good", "check")),
    **dict.fromkeys(["denied", "sent_back", "failed", "invalid"], ("bad", "cross")),
    "question": ("waiting", "question"),
    "blocked": ("bad", "ban"),
    "running": ("active", "running"),
    "expired": ("neutral", "clock"),
    "cancelled": ("neutral", "ban"),
    "superseded": ("neutral", "arrow"),
}


def icon(name: str) -> SafeString:
    return format_html('<svg class="icon" aria-hidden="true"><use href="#icon-{}"></use></svg>', name)


def badge(state: str, word: str = "") -> SafeString:
    tone, shape = _LOOKS.get(state, ("neutral", "circle"))
    word = word or ("Waiting" if state == "pending" else label(state))
    return format_html('<span class="badge {}">{}{}</span>', tone, icon(shape), word)
