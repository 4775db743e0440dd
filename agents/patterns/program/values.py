"""A plan's values, which are JSON data with decimal fractions, and the operations on them."""

import ast
import json
import operator
from dataclasses import dataclass
from decimal import ROUND_HALF_EVEN, Context, Decimal, DivisionByZero, Inexact, InvalidOperation, Overflow, localcontext
from typing import Any, TypeGuard

from agents.patterns.program.errors import PlanStopped
from agents.tools.arguments import MAX_DIGITS

KINDS = {str: "text", int: "a number", Decimal: "a number", bool: "True or False", list: "a list", dict: "a record"}


@dataclass(frozen=True)
class Unknown:
    """The result of a call that left none, or was not made. It can be assigned; any other use stops the plan."""

    reason: str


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


def count_items(value: object) -> int:
    """How many values it holds at every level, counting itself."""
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return 1 + sum(map(count_items, parts))


def as_key(key: object) -> str:
    if not isinstance(key, str) and type(key) is not int:
        raise PlanStopped(f"A key must be text or a whole number, not {kind_of(key)}.")
    return str(key)


def unpacked(value: object, count: int) -> list[Any]:
    if not isinstance(value, list) or len(value) != count:
        found = f"a list of {len(value)}" if isinstance(value, list) else kind_of(value)
        raise PlanStopped(f"Only a list of {count} can be unpacked into {count} names, and this is {found}.")
    return value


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


COMPARISONS = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.In: "in",
    ast.NotIn: "not in",
    ast.Is: "is",
    ast.IsNot: "is not",
}
ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def compare(left: Any, symbol: str, right: Any) -> bool:
    both_text = isinstance(left, str) and isinstance(right, str)
    match symbol:
        case "==" | "!=":
            return bool(left == right) == (symbol == "==")
        case "is" | "is not":
            return (left is right) == (symbol == "is")
        case "in" | "not in" if both_text or isinstance(right, list | dict):
            return ((as_key(left) if isinstance(right, dict) else left) in right) == (symbol == "in")
        case "<" | "<=" | ">" | ">=" if both_text or (is_number(left) and is_number(right)):
            return bool(ORDERINGS[symbol](left, right))
    raise PlanStopped(f"`{symbol}` cannot be used on {kind_of(left)} and {kind_of(right)}.")


SYMBOLS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "**"}
ROUNDED_DIGITS = 28
TOO_LARGE: int = 10**MAX_DIGITS
TOO_LONG = f"A number can have at most {MAX_DIGITS} digits."


def fits(number: int | Decimal) -> bool:
    if isinstance(number, int):
        return abs(number) < TOO_LARGE
    return number.is_finite() and max(abs(number.adjusted()) + 1, len(number.as_tuple().digits)) <= MAX_DIGITS


def combine(left: Any, symbol: str, right: Any) -> object:
    if symbol == "+" and {type(left), type(right)} in ({str}, {list}):
        return left + right
    return calculate(left, symbol, right)


def calculate(left: object, symbol: str, right: object) -> int | Decimal:
    """Decimal arithmetic, so 19.99 * 3 is 59.97. Only a result with endless digits, such as 1 / 3, is rounded."""
    if not (is_number(left) and is_number(right)):
        raise PlanStopped(f"`{symbol}` cannot be used on {kind_of(left)} and {kind_of(right)}.")
    if not (fits(left) and fits(right)):
        raise PlanStopped(TOO_LONG)
    if symbol in ("/", "//", "%") and not right:
        raise PlanStopped("It divides by zero.")
    result = _decimal(Decimal(left), symbol, Decimal(right))
    whole = isinstance(left, int) and isinstance(right, int) and symbol != "/" and result == int(result)
    return int(result) if whole else Decimal(f"{result or result.copy_abs():f}")


def _decimal(left: Decimal, symbol: str, right: Decimal) -> Decimal:
    # A context of our own: a tool can change the thread's, and a replay must not notice.
    context = Context(MAX_DIGITS, ROUND_HALF_EVEN, -999, 999, traps=[DivisionByZero, InvalidOperation, Overflow])
    try:
        result = _apply(context, left, symbol, right)
    except ArithmeticError:
        raise PlanStopped(f"{left} {symbol} {right} has no result of at most {MAX_DIGITS} digits.") from None
    if context.flags[Inexact]:
        context.prec = max(ROUNDED_DIGITS, min(result.adjusted() + 1, MAX_DIGITS))
        result = context.plus(result)
    if not fits(result):
        raise PlanStopped(TOO_LONG)
    return result


def _apply(context: Context, left: Decimal, symbol: str, right: Decimal) -> Decimal:
    if symbol not in ("//", "%"):
        plain = {"+": context.add, "-": context.subtract, "*": context.multiply, "/": context.divide}
        return plain[symbol](left, right) if symbol in plain else context.power(left, right)
    quotient, remainder = context.divmod(left, right)
    if remainder and (remainder < 0) != (right < 0):  # Decimal rounds towards zero, and Python's numbers round down.
        quotient, remainder = context.subtract(quotient, 1), context.add(remainder, right)
    return quotient if symbol == "//" else remainder
