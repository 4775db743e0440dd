"""Template tags and filters that format values, times and badges."""

import json
from datetime import datetime

from django import template

from approvals.core.display import badges, details, hidden, markup, times, values

register = template.Library()

register.simple_tag(badges.badge)
register.simple_tag(badges.icon)
register.simple_tag(details.details)
register.simple_tag(markup.highlighted)
register.filter("duration", times.duration)
register.filter("reveal", hidden.reveal)
register.filter("has_hidden", hidden.has_hidden)
register.filter("visible", markup.visible)
register.filter("diff", markup.diff)
register.filter("markdown", markup.markdown)
register.filter("formatted", values.formatted)
register.filter("dollars", values.dollars)
register.filter("as_json", values.as_json)
register.filter("pairs", lambda mapping: dict(mapping).items())  # `.items` would find a key of that name first
register.filter("parsed", lambda text: json.loads(text))


@register.simple_tag
def time(moment: datetime | str | None, style: str = "short") -> str:
    if not moment:
        return ""
    return times.time(datetime.fromisoformat(moment) if isinstance(moment, str) else moment, style)
