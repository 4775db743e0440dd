"""Checking an edit against an agent's JSON Schema. The schema is input too: it may fetch nothing, and must end."""

import time
from collections.abc import Iterator
from itertools import islice
from typing import Any

import regex
from jsonschema import Draft202012Validator, FormatChecker, SchemaError, ValidationError, validators
from referencing import Registry

from approvals.errors import Invalid

SECONDS = 2
REFERENCES = ("$ref", "$dynamicRef")
# These would take matching out of our hands, and so past the time limit.
UNSUPPORTED = ("patternProperties",)


def check_schema(schema: dict[str, Any]) -> None:
    for keyword, value in _keywords(schema):
        if keyword in REFERENCES and isinstance(value, str) and not value.startswith("#"):
            raise Invalid.field("schema", f"The schema refers to {value[:100]!r}. Put it in $defs, and refer to that.")
        if keyword in UNSUPPORTED:
            raise Invalid.field("schema", f"The schema uses {keyword}, which is not supported. Leave it out.")
    try:
        Draft202012Validator.check_schema(schema, format_checker=FormatChecker(formats=()))
    except SchemaError as error:
        raise Invalid.field("schema", f"That is not a JSON Schema (2020-12): {error.message[:200]}") from None


def check_arguments(arguments: dict[str, Any], schema: dict[str, Any]) -> None:
    try:
        errors = list(islice(_validator(schema).iter_errors(arguments), 10))
    except Exception as error:
        raise Invalid("The agent's schema cannot check this edit. Approve or deny the request as it is.") from error
    if errors:
        raise Invalid.in_fields(
            {".".join(map(str, each.absolute_path)) or "arguments": each.message[:200] for each in errors}
        )


def _validator(schema: dict[str, Any]) -> Any:
    deadline = time.monotonic() + SECONDS

    def pattern(validator: Any, pattern: str, text: Any, schema: Any) -> Iterator[ValidationError]:
        if isinstance(text, str) and not regex.search(pattern, text, timeout=max(deadline - time.monotonic(), 0.001)):
            yield ValidationError(f"It must match {pattern}")

    def timed(keyword: str) -> Any:
        def follow(*arguments: Any) -> Any:
            if time.monotonic() > deadline:
                raise TimeoutError
            return Draft202012Validator.VALIDATORS[keyword](*arguments)

        return follow

    bounded = validators.extend(Draft202012Validator, {"pattern": pattern} | {each: timed(each) for each in REFERENCES})  # type: ignore[no-untyped-call]
    return bounded(_in_our_dialect(schema), registry=Registry(), format_checker=Draft202012Validator.FORMAT_CHECKER)


def _in_our_dialect(value: Any) -> Any:
    """A `$schema` anywhere would switch to one of the library's own validators."""
    if isinstance(value, dict):
        return {
            key: _in_our_dialect(item)
            for key, item in value.items()
            if not (key == "$schema" and isinstance(item, str))
        }
    return list(map(_in_our_dialect, value)) if isinstance(value, list) else value


def _keywords(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        yield from value.items()
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _keywords(item)
