"""Validated arguments as values: their stable order, their bounds, and when two of them mean the same."""

import enum
import unicodedata
from datetime import UTC, datetime
from decimal import Context, Decimal
from typing import Any

from agents.tools.errors import InvalidArguments
from approvals import canonical

MAX_DIGITS = 100


def identity(typed: object, plain: object) -> object:
    """A form of `plain`, the JSON of `typed`, that is equal for 5 and 5.00, or for one instant in two zones."""
    if isinstance(typed, bool | enum.Enum):
        return plain
    if isinstance(typed, int | float | Decimal):
        return str((_bounded(Decimal(str(typed))) or Decimal(0)).normalize(Context(prec=MAX_DIGITS)))
    if isinstance(typed, datetime) and typed.tzinfo:
        return typed.astimezone(UTC).isoformat()
    if isinstance(typed, str):
        return unicodedata.normalize("NFC", typed)
    if isinstance(typed, dict) and isinstance(plain, dict) and len(typed) == len(plain):
        return {key: identity(value, plain[key]) for key, value in zip(plain, typed.values(), strict=True)}
    if isinstance(typed, list | tuple) and isinstance(plain, list):
        return [identity(*pair) for pair in zip(typed, plain, strict=False)]
    return plain


def ordered(typed: object, plain: Any) -> Any:
    """`plain` with its sets sorted, since their order differs from process to process, and no exponent in a decimal."""
    if isinstance(typed, Decimal) and plain == str(typed):
        return f"{_bounded(typed):f}"
    if isinstance(typed, dict) and isinstance(plain, dict) and len(typed) == len(plain):
        return {key: ordered(value, plain[key]) for key, value in zip(plain, typed.values(), strict=True)}
    if isinstance(typed, set | frozenset) and isinstance(plain, list):
        return sorted(plain, key=canonical.dumps)
    if isinstance(typed, list | tuple) and isinstance(plain, list):
        return [ordered(*pair) for pair in zip(typed, plain, strict=False)]
    return plain


def refuse_booleans_as_numbers(given: object, plain: object, path: str = "") -> None:
    """pydantic reads `true` as 1, which nobody means by an amount."""
    if isinstance(given, bool) and isinstance(plain, int | float) and not isinstance(plain, bool):
        raise InvalidArguments(f"{path}: expected a number, not true or false", {path: "Enter a number."})
    if isinstance(given, dict) and isinstance(plain, dict):
        for key in given.keys() & plain.keys():
            refuse_booleans_as_numbers(given[key], plain[key], f"{path}.{key}".lstrip("."))
    elif isinstance(given, list) and isinstance(plain, list):
        for index, pair in enumerate(zip(given, plain, strict=False)):
            refuse_booleans_as_numbers(*pair, f"{path}.{index}")


def _bounded(number: Decimal) -> Decimal:
    # 1e999999999 is eleven characters to send, and a gigabyte to print.
    if not number.is_finite() or max(abs(number.adjusted()), len(number.as_tuple().digits)) > MAX_DIGITS:
        raise InvalidArguments(f"a number must be finite and have at most {MAX_DIGITS} digits")
    return number
