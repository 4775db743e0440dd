"""What a plan works on: JSON data whose fractions are decimals. It never holds an object of a tool's own."""

import json
from decimal import ROUND_HALF_EVEN, Decimal, localcontext
from typing import Any, TypeGuard

from agents.patterns.program.errors import PlanStopped

MAX_SIZE = 2_000_000
"""Of all that one plan builds, in characters."""
ITEM_SIZE = 10
MAX_DEPTH = 40

KINDS = {str: "text", int: "a number", Decimal: "a number", bool: "True or False", list: "a list", dict: "a record"}


class Allowance:
    """What a plan may still build. A part that is shared counts each time, as it would when written out."""

    def __init__(self) -> None:
        self._left = MAX_SIZE

    def spend(self, value: object, depth: int = 0) -> None:
        self._left -= ITEM_SIZE + (len(text_of(value)) if isinstance(value, str | int | Decimal) else 0)
        if self._left < 0:
            raise PlanStopped(f"The plan's values have grown past {MAX_SIZE:,} characters in all.")
        if depth > MAX_DEPTH:
            raise PlanStopped(f"A value is nested more than {MAX_DEPTH} levels deep.")
        if isinstance(value, list | dict):
            for item in [*value, *value.values()] if isinstance(value, dict) else value:
                self.spend(item, depth + 1)


def is_number(value: object) -> TypeGuard[int | Decimal]:
    return isinstance(value, int | Decimal) and not isinstance(value, bool)


def kind_of(value: object) -> str:
    return KINDS.get(type(value), "None")


def part_of(value: object, key: object) -> Any:
    """`value.key` and `value[key]` alike."""
    if isinstance(value, dict) and (isinstance(key, str) or type(key) is int):
        if str(key) not in value:
            raise PlanStopped(f"There is no field {str(key)[:80]!r}. There are: {', '.join(value)[:500] or 'none'}.")
        return value[str(key)]
    if isinstance(value, list | str) and type(key) is int:
        if not -len(value) <= key < len(value):
            raise PlanStopped(f"There is no item {key} in {kind_of(value)} of length {len(value)}.")
        return value[key]
    raise PlanStopped(f"{text_of(key)[:80]!r} cannot be looked up in {kind_of(value)}.")


def text_of(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(quoted, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{quoted(key)}: {quoted(item)}' for key, item in value.items())}}}"
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


def quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else text_of(value)


def formatted(value: object, spec: str) -> str:
    if not spec:
        return text_of(value)
    if spec.endswith(("f", "%")) and is_number(value):
        value = Decimal(value)  # An int would go through a float.
    try:
        with localcontext(rounding=ROUND_HALF_EVEN):
            return format(value if is_number(value) else text_of(value), spec)
    except ValueError:
        raise PlanStopped(f"The format `:{spec}` does not fit {kind_of(value)}.") from None
