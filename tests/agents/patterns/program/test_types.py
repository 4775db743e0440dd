from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from fractions import Fraction
from typing import Any, Literal

import pytest
from pydantic import BaseModel, ConfigDict, Field, computed_field, field_validator

from agents import register, register_serializer, tool
from agents.tools.errors import DefinitionError


class Token:
    def __init__(self, share):
        self.share = share


register_serializer(
    Token, lambda token: [token.share.numerator, token.share.denominator], lambda d: Token(Fraction(*d))
)


@dataclass
class Line:
    price: Decimal
    weight: float


class Order(BaseModel):
    """One purchase."""

    number: str = Field(description="As printed on the receipt.")
    state: Literal["open", "paid"] = "open"
    due: date
    lines: list[Line]
    fees: dict[str, Decimal | None] = {}
    margin: int = Field(default=7, exclude=True)

    @property
    def secret(self):
        raise AssertionError("A plan ran a property")

    @computed_field
    def shouted(self) -> str:
        return self.number.upper()


ORDER = Order(number="007", due=date(2025, 2, 1), lines=[Line(Decimal("19.90"), 0.1)], fees={"post": Decimal("0.10")})


@tool(read_only=True)
def find() -> Order:
    """Find the order."""
    return ORDER


@pytest.fixture
def echo(effects):
    """A gated tool that takes one value of a type, and returns it."""

    def echo(kind):
        @tool
        def echo(value: kind) -> kind:
            effects.append(value)
            return value

        return echo

    return echo


@pytest.mark.parametrize(
    ("kind", "expression", "shown", "received"),
    [
        (Decimal, "19.99 * 3", "59.97", Decimal("59.97")),
        (Decimal, "12345678901234567890.123456789", "12345678901234567890.123456789", None),
        (Decimal, "order.lines[0].price + order.fees.post", "20.00", Decimal("20.00")),
        (Decimal, "f'{100 / 3:.2f}'", "33.33", Decimal("33.33")),
        (float, "order.lines[0].weight * 3", 0.3, 0.3),
        (int, "10 ** 30 / 2", 5 * 10**29, 5 * 10**29),
        (str, "order.number", "007", "007"),
        (date, "order.due", "2025-02-01", date(2025, 2, 1)),
        (Line, "{'price': 1.10, 'weight': 2}", {"price": "1.10", "weight": 2.0}, Line(Decimal("1.10"), 2)),
        (dict[str, Any], "{'a': 1.5}", {"a": 1.5}, {"a": 1.5}),
    ],
)
def test_a_value_reaches_the_reviewer_and_the_tool_whole(
    start, planner, reviewer, effects, echo, kind, expression, shown, received
):
    run = start(planner(find, echo(kind)), f"order = find()\necho({expression})")
    assert run.request.values == {"value": shown}
    reviewer.approve(run.request)
    assert (run.advance().status, effects) == ("completed", [received or Decimal(shown)])


def test_a_model_crosses_the_pause_and_its_fields_stay_numbers(start, planner, reviewer, effects, echo):
    run = start(planner(find, echo(Order)), "again = echo(find())\nreturn again.lines[0].price * 2")
    reviewer.approve(run.request)
    assert (run.advance().answer, effects) == ("39.80", [ORDER])


def test_a_registered_type_passes_from_one_tool_to_the_next(start, planner, reviewer, effects, echo):
    @tool(read_only=True)
    def mint() -> list[Token]:
        return [Token(Fraction(1, 3))]

    run = start(planner(mint, echo(Token)), "echo(mint()[0])")
    reviewer.approve(run.request)
    assert (run.advance().status, effects[0].share) == ("completed", Fraction(1, 3))
    assert "def mint() -> list[Token]" in run.last_prompt("planner")


def test_a_result_reads_the_same_after_its_validator_would_refuse_it(start, planner, reviewer, effects):
    class Quote(BaseModel):
        price: Decimal

        @field_validator("price")
        @classmethod
        def still_valid(cls, price):
            assert not effects
            return price

    @tool(read_only=True)
    def quote() -> Quote:
        return Quote(price=Decimal("2.5"))

    run = start(planner(quote), "price = quote().price\nnote('stale')\nbudget(price * 2)\nreturn price + 1")
    reviewer.approve(run.request)
    assert (run.advance().answer, effects) == ("3.5", ["stale", 5])


@pytest.mark.parametrize("name", ["secret", "margin", "shouted", "model_dump", "model_fields"])
def test_a_plan_reaches_only_stored_fields(start, planner, name):
    assert f"There is no field '{name}'" in start(planner(find), f"return find().{name}").answer


def test_a_result_too_large_to_keep_is_not_passed_on_in_part(start, planner, effects):
    @tool(read_only=True)
    def dump() -> str:
        return "x" * 1_100_000

    assert ("too large" in start(planner(dump), "note(dump())").answer, effects) == (True, [])


def test_the_model_reads_the_tools_and_their_types(start, planner):
    system = start(planner(find), "return 1").model.prompts[0].messages[0]["content"]
    for part in (
        'def budget(\n    amount: int,\n    memo: str = \'\',\n) -> str:\n    """Allocate money."""',
        "def find() -> Order:",
        "class Line:\n    price: Decimal\n    weight: float",
        'class Order:\n    """One purchase."""\n    number: str  # As printed on the receipt.',
        "state: Literal['open', 'paid'] = 'open'",
        "fees: dict[str, Decimal | None]",
    ):
        assert part in system
    assert ("shouted" in system, "margin" in system) == (False, False)


class Socket:
    pass


class Holder(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True)
    socket: Socket


@pytest.mark.parametrize(("takes", "gives"), [(Socket, str), (str, Socket), (str, list[Socket]), (str, Holder)])
def test_a_type_that_nothing_covers_is_an_error_at_registration(planner, takes, gives):
    @tool
    def connect(to: takes) -> gives: ...

    with pytest.raises(DefinitionError, match=r"'connect'.*register_serializer"):
        register(planner(connect))
