"""The pure functions that a plan may call besides its tools. Each charges the plan's budget before it works."""

from collections.abc import Callable
from decimal import ROUND_HALF_EVEN, Context, Decimal
from typing import Any

from agents.patterns.program import values
from agents.patterns.program.errors import PlanStopped
from agents.patterns.program.limits import Budget
from agents.tools.arguments import MAX_DIGITS


def items_of(budget: Budget, value: object) -> list[Any]:
    """The items of a list, or a record's keys. Text is refused, since a loop over it would make a call per letter."""
    if isinstance(value, dict):
        budget.take_steps(len(value))
        return list(value)
    if not isinstance(value, list):
        raise PlanStopped(f"Only a list or a record has items to go through, and this is {values.kind_of(value)}.")
    return value


def _range(budget: Budget, first: object, second: object = ..., step: object = 1, /) -> list[int]:
    start, stop = (0, _whole_number(first)) if second is ... else (_whole_number(first), _whole_number(second))
    if not (stride := _whole_number(step)):
        raise PlanStopped("The step of `range` cannot be zero.")
    budget.take_steps(max(0, -((start - stop) // stride)))
    numbers = list(range(start, stop, stride))
    budget.spend(numbers)
    return numbers


def _len(budget: Budget, value: object, /) -> int:
    if not isinstance(value, str | list | dict):
        raise PlanStopped(f"`len` cannot be used on {values.kind_of(value)}.")
    return len(value)


def _sum(budget: Budget, numbers: object, /, start: object = 0) -> object:
    items = items_of(budget, numbers)
    budget.take_steps(len(items))
    for item in items:
        start = values.calculate(start, "+", int(item) if isinstance(item, bool) else item)
    return start


def _extreme(symbol: str) -> Callable[..., object]:
    def extreme(budget: Budget, first: object, /, *others: object, default: object = ...) -> object:
        items = [first, *others] if others else items_of(budget, first)
        budget.take_steps(len(items))
        if not items and default is ...:
            raise PlanStopped("An empty list has no smallest or largest item. Give `default=`.")
        best = items[0] if items else default
        for item in items:
            best = item if values.compare(item, symbol, best) else best
        return best

    return extreme


def _round(budget: Budget, number: object, /, ndigits: object = None) -> int | Decimal:
    if not values.is_number(number):
        raise PlanStopped(f"`round` cannot be used on {values.kind_of(number)}.")
    places = 0 if ndigits is None else _whole_number(ndigits)
    if not values.fits(number) or abs(places) > MAX_DIGITS:
        raise PlanStopped(values.TOO_LONG)
    # A context of our own, as in arithmetic, and with room for any result.
    context = Context(3 * MAX_DIGITS, ROUND_HALF_EVEN, -999, 999, traps=[])
    rounded = context.quantize(Decimal(number), Decimal(f"1e{-places}"))
    if not values.fits(rounded):
        raise PlanStopped(values.TOO_LONG)
    return int(rounded) if ndigits is None or isinstance(number, int) else Decimal(f"{rounded or rounded.copy_abs():f}")


def _enumerate(budget: Budget, sequence: object, /, start: object = 0) -> list[list[Any]]:
    items, first = items_of(budget, sequence), _whole_number(start)
    return _zip(budget, _range(budget, first, first + len(items)), items)


def _zip(budget: Budget, /, *sequences: object) -> list[list[Any]]:
    columns = [items_of(budget, each) for each in sequences]
    budget.take_steps(len(columns) * min(map(len, columns), default=0))
    rows = [list(row) for row in zip(*columns, strict=False)]
    budget.spend(rows)
    return rows


def _whole_number(number: object) -> int:
    if values.is_number(number) and not values.fits(number):
        raise PlanStopped(values.TOO_LONG)
    if not values.is_number(number) or number != int(number):
        found = number if values.is_number(number) else values.kind_of(number)
        raise PlanStopped(f"A whole number is needed here, not {found}.")
    return int(number)


BUILT_INS: dict[str, Callable[..., object]] = {
    "range": _range,
    "len": _len,
    "sum": _sum,
    "min": _extreme("<"),
    "max": _extreme(">"),
    "round": _round,
    "enumerate": _enumerate,
    "zip": _zip,
}
USAGE = {
    "range": "range(stop) or range(start, stop, step)",
    "len": "len(value)",
    "sum": "sum(numbers, start=0)",
    "min": "min(a, b) or min(items, default=None)",
    "max": "max(a, b) or max(items, default=None)",
    "round": "round(number, ndigits=None)",
    "enumerate": "enumerate(items, start=0)",
    "zip": "zip(items, others)",
}
READ_ITEMS = ("sum", "min", "max")
"""The built-ins that need the values of their items. The others only count or arrange them."""
