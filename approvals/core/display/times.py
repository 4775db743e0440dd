from datetime import UTC, datetime, timedelta

from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString


def duration(length: float | timedelta) -> str:
    seconds = max(length.total_seconds() if isinstance(length, timedelta) else length, 0)
    if seconds < 1:
        return f"{int(seconds * 1000)} ms"
    if seconds < 60:
        return f"{seconds:.1f} s".replace(".0", "") if seconds < 10 else f"{int(seconds)} s"
    minutes, hours = int(seconds // 60), int(seconds // 3600)
    if hours >= 48:
        return f"{hours // 24} days"
    if hours:
        return f"{hours} h {minutes % 60} min" if hours < 3 and minutes % 60 else f"{hours} h"
    return f"{minutes} min"


def _relative(moment: datetime) -> str:
    seconds = (moment - timezone.now()).total_seconds()
    if abs(seconds) < 60:
        return "in under a minute" if seconds > 1 else "just now"
    return f"in {duration(seconds)}" if seconds > 0 else f"{duration(-seconds)} ago"


def time(moment: datetime, style: str = "short") -> SafeString:
    """Written in UTC, and moved to the viewer's zone by times.js. Styles: short, exact, relative and left."""
    moment = moment.astimezone(UTC)
    exact = f"{moment.day} {moment:%b %Y, %H:%M:%S} UTC"
    text = {
        "short": f"{moment.day} {moment:%b, %H:%M} UTC",
        "exact": exact,
        "relative": _relative(moment),
        "left": f"{_relative(moment).removeprefix('in ')} left",
    }[style]
    stamp = moment.isoformat(timespec="milliseconds")
    return format_html('<time datetime="{}" data-style="{}" title="{}">{}</time>', stamp, style, exact, text)
