"""How a value's origins are put into words, so that a page, a table, a chat and a terminal agree."""

from collections.abc import Mapping, Sequence
from typing import Any

Place = Mapping[str, Any]

_PLACE_NAMES = {"task": "the task", "context": "the context", "person": "a person's words"}


def name_of(place: Place) -> str:
    """The name of a place, worded to follow "in"."""
    return (
        _PLACE_NAMES.get(place["kind"]) or f"{'text from' if place.get('in_text') else 'the result of'} {place['tool']}"
    )


def is_only_in_text(places: Sequence[Place]) -> bool:
    """A field of a result is usually a record's. Whoever writes a page or an email can put anything inside its text."""
    return bool(places) and all(place.get("in_text") for place in places)


def doubt_about(places: Sequence[Place]) -> str:
    """A warning if the value was found nowhere, or only in text that could have misled the agent. Otherwise empty."""
    if is_only_in_text(places):
        return f"only in {' and '.join(sorted(set(map(name_of, places))))}"
    return "" if places else "not in the task or any result"
