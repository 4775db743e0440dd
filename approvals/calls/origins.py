"""How a value's origins are put into words, so that a page, a table, a chat and a terminal agree."""

from collections.abc import Mapping, Sequence
from typing import Any

Place = Mapping[str, Any]

_TOLD = {"task": "the task", "context": "the context", "person": "a person's words"}


def name_of(place: Place) -> str:
    """To follow "in"."""
    return _TOLD.get(place["kind"]) or f"{'text from' if place.get('in_text') else 'the result of'} {place['tool']}"


def is_only_in_text(places: Sequence[Place]) -> bool:
    """A field of a result is usually a record's. Whoever writes a page or an email can put anything inside its text."""
    return bool(places) and all(place.get("in_text") for place in places)


def doubt_about(places: Sequence[Place]) -> str:
    """Empty unless the value is where a misled agent's would be."""
    if is_only_in_text(places):
        return f"only in {' and '.join(sorted(set(map(name_of, places))))}"
    return "" if places else "not in the task or any result"
