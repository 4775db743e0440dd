"""The jsonschema library's validator, bounded in time and memory.

We replace a keyword where the library's cannot be stopped, takes quadratic time, or keeps every error that it meets.
"""

import time
from collections.abc import Callable, Hashable, Iterator
from itertools import islice
from typing import Any

import regex
from jsonschema import Draft202012Validator, FormatChecker, ValidationError, validators
from referencing import Registry

from approvals.calls import schema_patterns
from approvals.core.budget import Budget, Spent
from approvals.core.json_schema import Schema

Errors = Iterator[ValidationError]

SECONDS = 0.5
"""The limit for one validation. It counts this thread's CPU, so a busy machine refuses no more than an idle one."""
SECONDS_A_MATCH = 0.1
"""The limit for one match of a pattern. It is short, because a match can also take memory the whole time."""
PATTERN_STEPS = 100_000
REFERENCES = ("$ref", "$dynamicRef")


def first_errors(value: Any, schema: Schema, count: int, *, checks_formats: bool) -> list[ValidationError]:
    """The first `count` errors in `value`. Raises Spent if finding them takes too much time or memory."""
    check = _BoundedKeywords()
    validator = check.validator_class()(
        schema, registry=Registry(), format_checker=check.formats() if checks_formats else None
    )
    try:
        return list(islice(validator.iter_errors(value), count))
    except (TimeoutError, RecursionError) as error:
        raise Spent from error


class _BoundedKeywords:
    def __init__(self) -> None:
        self._deadline = time.thread_time() + SECONDS
        self._compiling = Budget(PATTERN_STEPS)
        self._patterns: dict[str, regex.Pattern[str]] = {}

    def validator_class(self) -> Any:
        ours = {
            "anyOf": self._any_of,
            "oneOf": self._one_of,
            "items": self._items,
            "uniqueItems": self._unique_items,
            "unevaluatedItems": self._unevaluated_items,
            "pattern": self._pattern,
            "patternProperties": self._pattern_properties,
            "additionalProperties": self._additional_properties,
            "unevaluatedProperties": self._unevaluated_properties,
        }
        bounded = validators.extend(Draft202012Validator, ours)  # type: ignore[no-untyped-call]
        # Every subschema is entered through one of these. The class is this check's own.
        bounded.descend, bounded.iter_errors = self._timed(bounded.descend), self._timed(bounded.iter_errors)
        return bounded

    def formats(self) -> FormatChecker:
        formats = FormatChecker(formats=())
        formats.checkers.update(Draft202012Validator.FORMAT_CHECKER.checkers)
        formats.checks("regex", regex.error)(lambda text: not isinstance(text, str) or bool(self._compiled(text)))
        return formats

    def _timed(self, method: Callable[..., Any]) -> Callable[..., Any]:
        def timed(*arguments: Any, **named: Any) -> Any:
            self._seconds_left()
            return method(*arguments, **named)

        return timed

    def _seconds_left(self) -> float:
        if (seconds := self._deadline - time.thread_time()) <= 0:
            raise Spent
        return seconds

    def _compiled(self, pattern: str) -> regex.Pattern[str]:
        if pattern not in self._patterns:
            schema_patterns.charge_for_compiling(pattern, self._compiling)
            self._patterns[pattern] = regex.compile(pattern, cache_pattern=False)
        return self._patterns[pattern]

    def _matches(self, pattern: str, text: str) -> bool:
        # The timeout of `regex` counts the CPU of every thread, so the match keeps the GIL.
        timeout = min(self._seconds_left(), SECONDS_A_MATCH)
        return bool(self._compiled(pattern).search(text, timeout=timeout, concurrent=False))

    def _any_of(self, validator: Any, options: list[Any], value: Any, schema: Schema) -> Errors:
        reasons: list[ValidationError] = []
        if not any(_fits_option(validator, value, option, reasons) for option in options):
            yield ValidationError("It fits none of its forms", context=reasons)

    def _one_of(self, validator: Any, options: list[Any], value: Any, schema: Schema) -> Errors:
        reasons: list[ValidationError] = []
        fitting = list(islice((option for option in options if _fits_option(validator, value, option, reasons)), 2))
        if len(fitting) != 1:
            yield ValidationError("It must fit just one of its forms", context=() if fitting else reasons)

    def _items(self, validator: Any, subschema: Any, value: Any, schema: Schema) -> Errors:
        if isinstance(value, list):
            yield from _check_items(validator, subschema, value, set(range(len(schema.get("prefixItems", ())))))

    def _unique_items(self, validator: Any, is_wanted: bool, value: Any, schema: Schema) -> Errors:
        if is_wanted and isinstance(value, list) and len(set(map(_identity, value))) < len(value):
            yield ValidationError("Two of its items are the same")

    def _unevaluated_items(self, validator: Any, subschema: Any, value: Any, schema: Schema) -> Errors:
        if not isinstance(value, list):
            return
        known: set[int] = set()
        for scope, each in self._applicable(validator, value, _without("unevaluatedItems", schema)):
            if "items" in each or "unevaluatedItems" in each:
                return
            known.update(range(len(each.get("prefixItems", ()))))
            if "contains" in each:
                contains = scope.evolve(schema=each["contains"])
                known.update(at for at, item in enumerate(value) if contains.is_valid(item))
        yield from _check_items(validator, subschema, value, known)

    def _pattern(self, validator: Any, pattern: str, text: Any, schema: Schema) -> Errors:
        if isinstance(text, str) and not self._matches(pattern, text):
            yield ValidationError(f"It must match {pattern}")

    def _pattern_properties(self, validator: Any, patterns: Schema, value: Any, schema: Schema) -> Errors:
        for name in value if isinstance(value, dict) else ():
            for pattern, subschema in patterns.items():
                if self._matches(pattern, name):
                    yield from validator.descend(value[name], subschema, path=name)

    def _additional_properties(self, validator: Any, subschema: Any, value: Any, schema: Schema) -> Errors:
        if isinstance(value, dict):
            yield from _check_other_properties(validator, subschema, value, self._declared(value, schema))

    def _unevaluated_properties(self, validator: Any, subschema: Any, value: Any, schema: Schema) -> Errors:
        if not isinstance(value, dict):
            return
        known: set[str] = set()
        for _, each in self._applicable(validator, value, _without("unevaluatedProperties", schema)):
            if "additionalProperties" in each or "unevaluatedProperties" in each:
                return
            known |= self._declared(value, each)
        yield from _check_other_properties(validator, subschema, value, known)

    def _declared(self, value: dict[str, Any], schema: Schema) -> set[str]:
        names, patterns = schema.get("properties", {}), schema.get("patternProperties", {})
        return {name for name in value if name in names or any(self._matches(each, name) for each in patterns)}

    def _applicable(self, validator: Any, value: Any, schema: Any) -> Iterator[tuple[Any, Schema]]:
        """A schema and its subschemas that apply to the same value, each with the validator for its references."""
        self._seconds_left()
        if not isinstance(schema, dict):
            return
        yield validator, schema

        def holds(subschema: Any) -> bool:
            return next(validator.descend(value, subschema), None) is None

        applying = [*schema.get("allOf", ()), *filter(holds, [*schema.get("anyOf", ()), *schema.get("oneOf", ())])]
        if isinstance(value, dict):
            applying += [each for name, each in schema.get("dependentSchemas", {}).items() if name in value]
        if "if" in schema:
            applying += [schema["if"], schema.get("then")] if holds(schema["if"]) else [schema.get("else")]
        for each in applying:
            yield from self._applicable(validator, value, each)
        for keyword in schema.keys() & REFERENCES:
            target = validator._resolver.lookup(schema[keyword])  # the library has no public way to follow one
            yield from self._applicable(validator.evolve(_resolver=target.resolver), value, target.contents)


def _fits_option(validator: Any, value: Any, option: Any, reasons: list[ValidationError]) -> bool:
    """Whether the value fits. If not, adds its errors to `reasons`, except that of type. Two of them are enough."""
    errors = list(islice(validator.descend(value, option), 3))
    reasons += [each for each in errors if each.validator != "type" or each.relative_path][: 2 - len(reasons)]
    return not errors


def _identity(value: Any) -> Hashable:
    """A key that is equal for values that JSON Schema calls equal. Numbers become text: their hashes can collide."""
    if isinstance(value, dict):
        return frozenset((key, _identity(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(map(_identity, value))
    return repr(int(value) if isinstance(value, float) and value.is_integer() else value)


def _without(keyword: str, schema: Schema) -> Schema:
    return {each: item for each, item in schema.items() if each != keyword}


def _check_items(validator: Any, subschema: Any, value: list[Any], known: set[int]) -> Errors:
    # A very long list must repeat its items, so each distinct item is checked once.
    others: dict[str, int] = {}
    for at, item in enumerate(value):
        if at not in known:
            others.setdefault(repr(item), at)
    if subschema is not False:
        for at in others.values():
            yield from validator.descend(value[at], subschema, path=at)
    elif others:
        yield ValidationError("It has too many items")


def _check_other_properties(validator: Any, subschema: Any, value: dict[str, Any], known: set[str]) -> Errors:
    others = [name for name in value if name not in known]
    if subschema is not False:
        for name in others:
            yield from validator.descend(value[name], subschema, path=name)
    elif others:
        yield ValidationError(f"The tool does not take {', '.join(map(repr, others))}")
