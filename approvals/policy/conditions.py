"""Whether a condition holds of a call. There are three answers: True, False, and None for "cannot tell"."""

import operator
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from fnmatch import fnmatchcase
from typing import Any

ORDERINGS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
# Decimals travel as strings. Leading zeros mark a name, such as an account number, and not a quantity.
NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?(E[+-][0-9]{1,4})?")
DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}([T ].+)?")
MISSING = object()


@dataclass(frozen=True)
class Condition:
    field: str
    op: str
    value: Any

    def answers(self, facts: Mapping[str, Any]) -> list[bool | None]:
        """One answer for each value at the field: several if the path runs through lists, none if they are empty."""
        return [None if found is MISSING else self._test(found) for found in _reach(facts, self.field.split("."))]

    def _test(self, found: Any) -> bool | None:
        match self.op:
            case "eq":
                return _equal(found, self.value)
            case "ne":
                return None if (equal := _equal(found, self.value)) is None else not equal
            case "in":
                answers = {_equal(found, option) for option in self.value}
                return True if True in answers else None if None in answers else False
            case "glob":
                return _glob(found, self.value)
            case _:
                return _ordered(self.op, found, self.value)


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


def _reach(value: Any, path: list[str]) -> Iterator[Any]:
    if isinstance(value, list):
        for item in value:
            yield from _reach(item, path)
    elif not path:
        yield value
    elif isinstance(value, Mapping) and path[0] in value:
        yield from _reach(value[path[0]], path[1:])
    else:
        yield MISSING


def _equal(found: Any, expected: Any) -> bool | None:
    left, right = as_number(found), as_number(expected)
    if left is not None and right is not None:
        return left == right
    if isinstance(found, str) and isinstance(expected, str):
        # The tool may or may not tell "Legal " from "legal", so neither can we.
        return found == expected or (None if _loosely(found) == _loosely(expected) else False)
    if expected is None:
        return found is None
    return found == expected if isinstance(found, bool) and isinstance(expected, bool) else None


def _glob(found: Any, pattern: str) -> bool | None:
    if not isinstance(found, str):
        return None
    return fnmatchcase(found, pattern) or (None if fnmatchcase(_loosely(found), _loosely(pattern)) else False)


def _ordered(op: str, found: Any, bound: Any) -> bool | None:
    for read in (as_number, as_time):
        left, right = read(found), read(bound)
        if left is not None and right is not None:
            try:
                return bool(ORDERINGS[op](left, right))
            except TypeError:  # one time has a zone, and the other has none
                return None
    return None


def _loosely(text: str) -> str:
    return text.strip().casefold()
