"""Evaluates a rule's condition against a call, as True, False, or None if it cannot be evaluated."""

import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import translate
from functools import reduce
from itertools import filterfalse, islice
from typing import Any

from approvals.core.budget import Budget
from approvals.core.text import normalised
from approvals.policy.readings import Found, Reading, Readings, as_number, as_time

ORDERINGS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}

Answers = set[bool | None]


@dataclass(frozen=True)
class Condition:
    field: str
    op: str
    value: Any

    def answers(self, facts: Found, schema: Mapping[str, Any], budget: Budget) -> Answers:
        """The answers that the values at the field give. `schema` is the JSON Schema of the arguments.

        The budget pays for work that grows with both the call and the rules, at about a step for each value.
        """
        path = normalised(self.field).split(".")
        found = reduce(Found.at, path, facts)
        match self.op:
            case "eq" | "ne" | "in":
                options = Readings(self.value if self.op == "in" else [self.value])
                answers = _is_among(found.readings, options, schema if path[0] == "args" else {}, path[1:], budget)
                if self.op == "ne":
                    answers = {None if equal is None else not equal for equal in answers}
            case "glob":
                answers = _glob(found.readings, Reading.of(self.value), budget)
            case _:
                answers = {_ordered(self.op, value, self.value) for value in found.readings.extremes}
        return answers | {None} if found.is_missing else answers


def _is_among(
    found: Readings, options: Readings, schema: Mapping[str, Any], path: list[str], budget: Budget
) -> Answers:
    """Compares the values that are like an option, and one of each kind for all the rest."""
    shared = [key for key in options.by_key if key in found.by_key]
    budget.spend(sum(len(found.by_key[key]) * (len(options.by_key[key]) + 4) for key in shared))
    alike = [each for key in shared for each in found.by_key[key]]
    others = [each for kind in found.by_kind.values() for each in islice(filterfalse(options.like, kind), 1)]
    is_numeric = any(each.number is not None for each in alike) and _declares_number(schema, path, budget)
    kinds, answers = options.one_of_each_kind(), Answers()
    for each in alike + others:
        equal = {_equal(each, option, is_numeric) for option in options.like(each) + kinds}
        answers.add(True if True in equal else None if None in equal else False)
    return answers


def _declares_number(root: Mapping[str, Any], path: list[str], budget: Budget) -> bool:
    """Whether the schema says that the value at `path` is a number or a decimal, which travels as text."""
    definitions = {**root.get("definitions", {}), **root.get("$defs", {})}
    to_visit: list[tuple[Any, int]] = [(root, 0)]
    visited = set()
    while to_visit:
        schema, depth = to_visit.pop()
        budget.spend(2)
        if not isinstance(schema, Mapping) or (id(schema), depth) in visited:
            continue
        visited.add((id(schema), depth))
        # Not "integer": beside "string" it is an id that may be either, and a decimal is a "number" or a "string".
        if depth == len(path) and ("number" in schema.get("type", ()) or schema.get("format") == "decimal"):
            return True
        same_value = [definitions.get(str(schema.get("$ref")).rpartition("/")[2]), schema.get("items")]
        same_value += [
            each for keyword in ("anyOf", "oneOf", "allOf", "prefixItems") for each in schema.get(keyword, ())
        ]
        to_visit += [(each, depth) for each in same_value]
        if depth < len(path):
            to_visit.append(
                (schema.get("properties", {}).get(path[depth], schema.get("additionalProperties")), depth + 1)
            )
    return False


def _equal(found: Reading, expected: Reading, is_numeric: bool) -> bool | None:
    if found.number is not None and expected.number is not None:
        # As texts, "1.1" and "1.10" may be two versions or two accounts.
        is_another_text = found.loose is not None and not is_numeric and found.value != str(expected.value)
        return None if found.number == expected.number and is_another_text else found.number == expected.number
    if found.loose is not None and expected.loose is not None:
        # The tool may or may not treat "Legal " as "legal", so the result is None.
        return found.value == expected.value or (None if found.loose == expected.loose else False)
    if expected.value is None:
        return found.value is None
    return found.value == expected.value if isinstance(found.value, bool) and isinstance(expected.value, bool) else None


def _glob(found: Readings, pattern: Reading, budget: Budget) -> Answers:
    if pattern.loose is None:
        return {None}
    answers: Answers = {None} if len(found.texts) < len(found.all) else set()
    forms, size = (pattern.value, pattern.loose), sum(map(len, found.joined))
    budget.spend(size // 2000)
    if not any(_longest_literal(form) in text for form, text in zip(forms, found.joined, strict=True)):
        return answers | {False} if found.texts else answers
    # At the worst, what follows a star is tried at every character.
    budget.spend(len(found.texts) + size * (max(map(len, pattern.loose.split("*")[1:]), default=0) + 4) // 500)
    exactly, loosely = (re.compile(translate(form)).match for form in forms)
    for each in found.texts:
        answers.add(True if exactly(each.value) else None if loosely(each.loose or "") else False)
    return answers


def _longest_literal(pattern: str) -> str:
    """A text that everything which matches the glob must hold."""
    return max(re.split(r"[*?]", pattern.partition("[")[0]), key=len)


def _ordered(op: str, found: Any, bound: Any) -> bool | None:
    for read in (as_number, as_time):
        left, right = read(found), read(bound)
        if left is not None and right is not None:
            try:
                return bool(ORDERINGS[op](left, right))
            except TypeError:  # one time has a zone, and the other has none
                return None
    return None
