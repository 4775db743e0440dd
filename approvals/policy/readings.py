"""The values of a call as conditions compare them. Each is read once, however many rules ask about it."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple, Self

from approvals.core.text import has_piled_accents, normalised

# Decimals travel as strings. Leading zeros mark a name, such as an account number, and not a quantity.
NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?(E[+-][0-9]{1,4})?")
DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}([T ].+)?")
OPAQUE = object()
"""Stands for what cannot be compared: an object, or a text that cannot be normalised."""


class Reading(NamedTuple):
    value: Any
    number: Decimal | None
    loose: str | None
    """For a text: its form without case, the space at its ends, or the variant forms of its letters."""

    @classmethod
    def of(cls, value: Any) -> Self:
        if not isinstance(value, str):
            return cls(value, as_number(value), None)
        if has_piled_accents(value):
            return cls(OPAQUE, None, None)
        value = normalised(value)
        return cls(value, as_number(value), normalised(value.strip().casefold(), "NFKC"))


class Readings:
    """Distinct values, indexed. Two that share neither a number nor a loose text compare as their kinds do."""

    def __init__(self, values: Iterable[Any]) -> None:
        # The type keeps True apart from 1.
        distinct = dict.fromkeys((type(each), OPAQUE if isinstance(each, dict) else each) for each in values)
        self.all = [Reading.of(value) for _, value in distinct]
        self.by_key: dict[Hashable, list[Reading]] = defaultdict(list)
        self.by_kind: dict[Hashable, list[Reading]] = defaultdict(list)
        for each in self.all:
            if each.number is not None:
                self.by_key[each.number].append(each)
            if each.loose is not None:
                self.by_key[each.loose].append(each)
            kind = each.number is None, each.loose is None
            self.by_kind[each.value if all(kind) else kind].append(each)

    def like(self, other: Reading) -> list[Reading]:
        """The values that may be equal to `other`."""
        return [*self.by_key.get(other.number, ()), *self.by_key.get(other.loose, ())]

    def one_of_each_kind(self) -> list[Reading]:
        return [each[0] for each in self.by_kind.values()]

    @cached_property
    def extremes(self) -> list[Any]:
        """The least and greatest of each scale, and a value that is on none. The others lie between them."""
        scales = defaultdict(list)
        for each in self.all:
            if each.number is not None:
                scales["number"].append((each.number, each.value))
            elif moment := as_time(each.value):
                scales["zoned" if moment.tzinfo else "local"].append((moment, each.value))  # type: ignore[arg-type]
            else:
                scales["none"] = [(Decimal(), each.value)]
        return [end(scale, key=lambda pair: pair[0])[1] for scale in scales.values() for end in (min, max)]

    @cached_property
    def texts(self) -> list[Reading]:
        return [each for each in self.all if each.loose is not None]

    @cached_property
    def joined(self) -> tuple[str, str]:
        """All the texts in one, and all their loose forms in another."""
        return "\n".join(each.value for each in self.texts), "\n".join(each.loose or "" for each in self.texts)


class Found:
    """The values at one field: several if its path runs through lists, none if they are empty."""

    def __init__(self, value: Any, *, is_missing: bool = False) -> None:
        self._values = list(_flattened([value]))
        self.is_missing = is_missing
        """Whether the path ends early, for any item on the way."""
        self._below: dict[str, Found] = {}

    def at(self, key: str) -> "Found":
        if key not in self._below:
            members = self._members.get(key, {})
            is_missing = self.is_missing or len(members) < len(self._values)
            self._below[key] = Found(list(members.values()), is_missing=is_missing)
        return self._below[key]

    @cached_property
    def readings(self) -> Readings:
        return Readings(self._values)

    @cached_property
    def _members(self) -> dict[str, dict[int, list[Any]]]:
        """By key, then by the object that has it. One object may have it in two spellings."""
        members: dict[str, dict[int, list[Any]]] = defaultdict(dict)
        for at, value in enumerate(self._values):
            for key, item in value.items() if isinstance(value, dict) else ():
                members[normalised(key)].setdefault(at, []).append(item)
        return members


def as_number(value: object) -> Decimal | None:
    if isinstance(value, bool):
        return None
    if isinstance(value, int | float | Decimal) or (isinstance(value, str) and NUMBER.fullmatch(value)):
        return Decimal(str(value))
    return None


def as_time(value: object) -> datetime | None:
    try:
        return datetime.fromisoformat(value) if isinstance(value, str) and DATE.fullmatch(value) else None
    except ValueError:
        return None


def _flattened(values: list[Any]) -> Iterator[Any]:
    lists = [values]
    while lists:
        for item in lists.pop():
            if isinstance(item, list):
                lists.append(item)
            else:
                yield item
