"""JSON values, formatted here because JavaScript would round their numbers."""

import json
import re
from decimal import Decimal
from typing import Any

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from approvals.display.hidden import has_hidden
from approvals.display.markup import visible

LONG = 200
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")


def label(name: str) -> str:
    words = name.replace("_", " ").strip() or name
    return words[:1].upper() + words[1:]


def grouped(number: int | float | Decimal | str) -> str:
    """Every digit, with separators. Four digits get one only in a decimal: an integer may be a year or a port."""
    text, least = str(number), 1000 if isinstance(number, Decimal) else 10_000
    return f"{Decimal(text):,f}" if _DECIMAL.fullmatch(text) and abs(Decimal(text)) >= least else text


def plain(value: Any) -> str:
    """On one line, for a sentence."""
    if isinstance(value, str):
        return value
    if isinstance(value, int | float) and not isinstance(value, bool):
        return grouped(value)
    return json.dumps(value, ensure_ascii=False, default=str)


def formatted(value: Any) -> SafeString:
    """The whole value: an object as names and values, a list as numbered items."""
    if isinstance(value, dict) and value:
        rows = ((visible(name), formatted(item)) for name, item in value.items())
        return format_html('<dl class="value">{}</dl>', format_html_join("", "<dt>{}</dt><dd>{}</dd>", rows))
    if isinstance(value, list) and value:
        items = format_html_join("", "<li>{}</li>", ((formatted(item),) for item in value))
        return format_html('<ol class="value">{}</ol>', items)
    if isinstance(value, str) and value.strip():
        length = format_html('<small class="length">{} characters</small>', f"{len(value):,}")
        return format_html('<span class="text">{}</span>{}', visible(value), length if len(value) > LONG else "")
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        return format_html('<span class="number">{}</span>', grouped(value))
    return format_html('<code class="literal">{}</code>', visible(json.dumps(value, ensure_ascii=False)))


def indented(value: Any) -> str:
    """JSON in which hidden characters are JSON's own escapes, so that they show in a text box too."""
    text = json.dumps(value, indent=2, ensure_ascii=False, default=str)
    return re.sub(r"[^\n -~]", lambda found: json.dumps(found[0])[1:-1] if has_hidden(found[0]) else found[0], text)


def as_json(value: Any) -> SafeString:
    return format_html('<pre class="code" dir="ltr">{}</pre>', indented(value))
