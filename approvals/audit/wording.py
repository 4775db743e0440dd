"""The parts of a sentence, as HTML in which what people and models wrote stays text."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from django.utils.html import conditional_escape, format_html
from django.utils.safestring import SafeString, mark_safe

from approvals import canonical
from approvals.display.markup import visible
from approvals.display.values import plain

MAX_CHANGES = 3
MAX_VALUE = 60
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")


def clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}…"


def name(text: str) -> SafeString:
    return format_html("<b>{}</b>", visible(text))


def code(text: str) -> SafeString:
    return format_html("<code>{}</code>", visible(text))


def quoted(text: object) -> SafeString:
    return format_html("“{}”", visible(clipped(str(text), 160)))


def listed(items: Iterable[str]) -> SafeString:
    *others, last = map(conditional_escape, items)
    return mark_safe(f"{', '.join(others)} and {last}") if others else last


def changes(old: dict[str, Any], new: dict[str, Any]) -> SafeString:
    found = list(_changes(old, new))
    if len(found) > MAX_CHANGES + 1:
        found[MAX_CHANGES:] = [f"{len(found) - MAX_CHANGES} more values"]
    return format_html("changing {}", listed(found))


def _changes(old: dict[str, Any], new: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key in sorted(old.keys() | new.keys()):
        before, after, field = old.get(key), new.get(key), prefix + key
        if isinstance(before, dict) and isinstance(after, dict):
            yield from _changes(before, after, f"{field}.")
        # Compared as text, since Python holds 1 and true to be equal.
        elif key not in old or key not in new or canonical.dumps(before) != canonical.dumps(after):
            yield _change(field, *(_value(side[key]) if key in side else "nothing" for side in (old, new)))


def _change(field: str, before: str, after: str) -> SafeString:
    """Long values are only named: their first words may be the same on both sides."""
    if max(len(before), len(after)) > MAX_VALUE:
        return visible(field)
    return format_html("{} from {} to {}", visible(field), visible(before), visible(after))


def _value(value: Any) -> str:
    return f"“{value}”" if isinstance(value, str) and not _NUMBER.fullmatch(value) else plain(value)
