"""What a tool returned, in a form that can always be stored."""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from approvals import canonical
from approvals.text import encodable, excerpt

MAX_RESULT = 1_000_000
MAX_EXCERPT = 20_000


@dataclass(frozen=True)
class Stored:
    value: Any
    exact: bool
    """False if `value` only describes the result, which was too large or not data."""


def store(result: object, adapter: TypeAdapter[Any] | None) -> Stored:
    """The effect has happened by now, so nothing about its result may raise."""
    try:
        plain = (adapter or TypeAdapter(Any)).dump_python(
            result, mode="json", by_alias=True, round_trip=True, warnings=False
        )
        text = canonical.dumps(plain)
        canonical.loads(text)
    except Exception:
        return Stored(excerpt(encodable(_describe(result)), MAX_EXCERPT), exact=False)
    if len(text) > MAX_RESULT:
        return Stored(excerpt(as_text(plain), MAX_EXCERPT), exact=False)
    return Stored(plain, exact=True)


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _describe(result: object) -> str:
    with suppress(Exception):
        return as_text(result if isinstance(result, str) else to_jsonable_python(result, fallback=repr))
    with suppress(Exception):
        return repr(result)
    return f"<a {type(result).__name__} that cannot be shown>"
