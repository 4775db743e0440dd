"""A tool with one argument of every kind that the edit form has a field for."""

from datetime import date
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from agents import tool
from agents.llm.scripted import call
from tests.support.ledger import effects

LETTER = "\nDear Ana,\r\n\r\nyour order\u202e is\0 on its way.\rYours,\n  Shop \n\n"


class Line(BaseModel):
    product: str
    quantity: Annotated[int, Field(gt=0)]


class Address(BaseModel):
    city: str
    floor: int | None = None


@tool(
    summary="Order for ${total:,}",
    guard=lambda total: "Orders end at a million." if total > 1_000_000 else None,
    preview=lambda total: f"The card is charged {total}.",
)
def order(
    total: Annotated[Decimal, Field(description="With tax.")],
    due: date,
    speed: Literal["normal", "express"],
    lines: list[Line],
    address: Address,
    letter: str,
    gift: bool = False,
    weight: float = 1.125,
    serial: int = 2**63 + 1,
) -> str:
    """Place an order."""
    effects.append({"total": total, "due": due, "letter": letter, "serial": serial})
    return "ordered"


ORDER = call(
    "order",
    total="12500.50",
    due="2030-03-25",
    speed="normal",
    lines=[{"product": "Desk", "quantity": 2}, {"product": "مصباح", "quantity": 1}],
    address={"city": "北京"},
    letter=LETTER,
)
