"""What a tool returned, in a form that can always be stored."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from functools import partial, reduce
from itertools import islice
from operator import getitem
from typing import Any

from pydantic import SecretBytes, SecretStr, TypeAdapter
from pydantic_core import to_jsonable_python

from approvals.core import canonical
from approvals.core.secret_values import masked, masked_data
from approvals.core.text import encodable, excerpt

MAX_RESULT = 1_000_000
MAX_ITEMS = MAX_RESULT // 2
"""No more can fit in a result, and an iterator may never end."""
MAX_EXCERPT = 20_000
_ANY: TypeAdapter[Any] = TypeAdapter(Any)

Path = list[Any]


@dataclass(frozen=True)
class Stored:
    value: Any
    exact: bool
    """False if `value` only describes the result, which was too large, was not data, or held a secret."""
    decimals: Sequence[Path] = ()
    """Where a string in `value` stands for a number, which an annotation such as `dict` does not tell."""


def store(
    result: object, adapter: TypeAdapter[Any] | None, fallback: Callable[[Any], Any], secrets: Mapping[str, str]
) -> Stored:
    """The effect has happened by now, so nothing about its result may raise. `fallback` makes data of other types."""
    try:
        if isinstance(result, Iterator):
            result, adapter = list(islice(result, MAX_ITEMS)), None
        dump = partial(
            (adapter or _ANY).dump_python, result, by_alias=True, round_trip=True, warnings=False, fallback=fallback
        )
        plain, typed = dump(mode="json"), dump()
        text = canonical.dumps(plain)
        canonical.loads(text)
    except Exception:
        return Stored(excerpt(encodable(masked(_describe(result, secrets), secrets)), MAX_EXCERPT), exact=False)
    shown = masked_data(plain, secrets)
    if len(text) > MAX_RESULT:
        return Stored(excerpt(as_text(shown), MAX_EXCERPT), exact=False)
    if shown is not plain:
        return Stored(shown, exact=False)
    leaves = list(_leaves(typed, plain, []))
    is_masked = any(isinstance(leaf, SecretStr | SecretBytes) for _, leaf in leaves)
    return Stored(plain, not is_masked, [path for path, leaf in leaves if isinstance(leaf, Decimal)])


def with_decimals(value: Any, paths: Sequence[Path]) -> Any:
    """A stored value in which the strings at `paths` are numbers again. It is changed in place."""
    holder = [value]
    for path in paths:
        *above, last = 0, *path
        parent = reduce(getitem, above, holder)
        if isinstance(parent[last], str):
            with suppress(InvalidOperation):  # a serialiser may have written it as something else
                parent[last] = number if (number := Decimal(parent[last])).is_finite() else parent[last]
    return holder[0]


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _leaves(typed: object, plain: object, path: Path) -> Iterator[tuple[Path, object]]:
    if isinstance(typed, dict) and isinstance(plain, dict) and len(typed) == len(plain):
        for key, item in zip(plain, typed.values(), strict=True):
            yield from _leaves(item, plain[key], [*path, key])
    elif isinstance(typed, Collection) and isinstance(plain, list):
        for index, pair in enumerate(zip(typed, plain, strict=False)):
            yield from _leaves(*pair, [*path, index])
    elif isinstance(plain, str):
        yield path, typed


def _describe(result: object, secrets: Mapping[str, str]) -> str:
    with suppress(Exception):
        data = result if isinstance(result, str) else to_jsonable_python(result, fallback=repr)
        return as_text(masked_data(data, secrets))
    with suppress(Exception):
        return repr(result)
    return f"<a {type(result).__name__} that cannot be shown>"
