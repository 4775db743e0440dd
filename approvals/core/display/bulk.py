"""Values with too many parts to format one by one. They are shown as JSON, and nothing is left out. Needs no Django."""

from dataclasses import dataclass
from typing import Any

from approvals.core.display import hidden

MAX_PARTS = 2000
MAX_FIELDS_TO_SPLIT = 100
"""An object with more fields than this is shown whole as JSON, and not field by field."""


@dataclass(frozen=True)
class NotGiven:
    """The default of a field that a call left out. A tool that updates only what it is given leaves it alone."""

    default: Any


@dataclass(frozen=True)
class Noted:
    """A value with a note of Sayso's own, in HTML, to show beside it."""

    value: Any
    note: str


@dataclass(frozen=True)
class Bulk:
    value: Any


def parts(value: Any, limit: int = MAX_PARTS) -> int:
    """How many values and marks of hidden text it takes to show. Counting stops once it is past `limit`."""
    count, to_count = 1, [value]
    while to_count and count <= limit:
        each = to_count.pop()
        if isinstance(each, str):
            count += hidden.count(each)
        elif isinstance(each, NotGiven):
            to_count.append(each.default)
        elif isinstance(each, dict | list) and (count := count + len(each)) <= limit:
            to_count += [*each, *each.values()] if isinstance(each, dict) else each
    return count


def folded(value: Any, limit: int = MAX_PARTS) -> Any:
    """The value in about `limit` parts at most. The largest fields of an object become a Bulk first."""
    if parts(value, limit) <= max(limit, 1):
        return value
    if isinstance(value, NotGiven):
        return NotGiven(folded(value.default, limit))
    if (
        not isinstance(value, dict)
        or len(value) > MAX_FIELDS_TO_SPLIT
        or (names := parts(list(value), limit)) > limit // 2
    ):
        return Bulk(value)
    left, fields = limit - names, dict(value)
    sizes = {key: parts(item, left) for key, item in value.items()}
    for done, key in enumerate(sorted(value, key=sizes.__getitem__)):
        share = left // (len(value) - done)
        fields[key] = folded(value[key], share)
        left -= min(sizes[key], share)
    return fields
