"""A run's secrets in memory, and how they are kept out of text that is stored, shown or logged. Needs no Django."""

import json
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote, quote_plus
from weakref import WeakValueDictionary

from approvals.core import canonical

MARK = "[secret]"
MIN_LENGTH = 8
"""A shorter secret would turn up by chance, and its marks would show what it is."""
PREVIEW_WARNING = "Part of this preview is hidden, because it is one of the run's secrets."

_alive: WeakValueDictionary[int, "Secrets"] = WeakValueDictionary()


class Secrets(dict[str, str]):
    """A run's secrets. The logs mask them while any thread holds this object, even that of a tool that timed out."""

    def __init__(self, values: Mapping[str, str]) -> None:
        super().__init__(values)
        _alive[id(self)] = self

    def __repr__(self) -> str:
        return repr(dict.fromkeys(self, MARK))


def spellings_in_use() -> list[str]:
    held = (reference() for reference in _alive.valuerefs())
    return _spellings(value for secrets in held if secrets for value in secrets.copy().values())


def masked(text: str, secrets: Mapping[str, str]) -> str:
    """Replaces each secret with a mark. Call it before shortening a text, which could cut a secret in two."""
    return _replaced(text, _spellings(secrets.values()))


def masked_data(data: Any, secrets: Mapping[str, str]) -> Any:
    """Masks secrets in JSON data, keys and numbers included. Returns the very same object if it holds none."""
    if not secrets:
        return data
    text = canonical.dumps(data)
    found = [each for each in _spellings(secrets.values()) if canonical.dumps(each)[1:-1] in text]

    def mask(value: Any) -> Any:
        if isinstance(value, dict):
            return {mask(key): mask(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(mask, value))
        return value if (shown := _replaced(str(value), found)) == str(value) else shown

    return mask(data) if found else data


def _replaced(text: str, spellings: Iterable[str]) -> str:
    for spelling in spellings:
        text = text.replace(spelling, MARK)
    return text


def _spellings(values: Iterable[str]) -> list[str]:
    """The secrets as they are, and as JSON, `repr` and URLs write them. Longest first, since one may hold another."""
    spellings = set()
    # A key of several lines may be shown with something before each, as in a diff.
    for part in {part for value in values for part in (value, value.strip(), *value.splitlines())}:
        quoted = json.dumps(part), json.dumps(part, ensure_ascii=False), repr(part), repr(part.encode())[1:]
        if len(part.strip()) >= MIN_LENGTH:
            spellings |= {part, quote(part), quote(part, safe=""), quote_plus(part), *(each[1:-1] for each in quoted)}
    return sorted(spellings, key=lambda each: (-len(each), each))
