"""A shop's support agent. Its model goes by the first word of the task, so any number of runs can share it."""

import re
from datetime import date
from decimal import Decimal
from typing import Literal

from pydantic import BaseModel

from agents import Agent, OutcomeUnknown, ask_human, tool
from agents.llm.interface import Model, Reply
from agents.llm.scripted import call


class Line(BaseModel):
    product: str
    quantity: int
    unit_price: Decimal


class Address(BaseModel):
    street: str
    city: str
    floor: int | None = None


@tool(summary="Refund ${amount:,} on order {order}", details=lambda order: f"{order} was paid by card, 12 days ago.")
def refund(order: str, amount: Decimal, reason: Literal["damaged", "late", "unwanted"]) -> str:
    """Send money back to the customer."""
    return f"Refunded {amount} on {order}."


@tool(summary="Order stock from {supplier}, due {due}")
def purchase(
    supplier: str, lines: list[Line], deliver_to: Address, due: date, tags: list[str], express: bool = False
) -> str:
    """Order stock."""
    return f"Ordered {len(lines)} lines from {supplier}."


@tool(summary="Pay the courier ${amount:,} for order {order}")
def pay_courier(order: str, amount: Decimal) -> str:
    """Pay by bank transfer."""
    raise OutcomeUnknown("the bank did not answer")


def _proposals(order):
    amount = Decimal(int(order[2:]) * 3719 % 90_000 + 3000) / 100
    stock = {
        "supplier": "Nordic Timber",
        "lines": [
            {"product": "Oak desk", "quantity": 12, "unit_price": "1249.00"},
            {"product": "Desk lamp", "quantity": 40, "unit_price": "38.50"},
        ],
        "deliver_to": {"street": "12 Quai Perrache", "city": "Lyon"},
        "due": "2030-03-25",
        "tags": ["restock", "furniture"],
    }
    carriers = ["Post, 5 days, free", "Courier, 2 days, $18", "Express, next day, $45"]
    return {
        "Refund": ("The photos show a cracked top.", call("refund", order=order, amount=amount, reason="damaged")),
        "Restock": ("Both products are **below** their minimum stock.", call("purchase", **stock)),
        "Pay": ("The courier's invoice matches the order.", call("pay_courier", order=order, amount=amount)),
        "Find": ("", call("ask_human", question=f"The return slip of order {order} is unreadable. What does it say?")),
        "Reship": ("", call("ask_human", question=f"How should order {order} be sent again?", options=carriers)),
    }


class Clerk(Model):
    name = "clerk"

    def complete(self, prompt, on_text):
        last = prompt.messages[-1]
        if last["role"] == "tool":
            return Reply(f"That is dealt with. {last['content']}")
        words, proposed = _proposals(re.search(r"A-\d+", last["content"])[0])[last["content"].split()[0]]
        return Reply(words, [proposed])


support = Agent(
    "support",
    description="Looks after orders.",
    tools=[refund, purchase, pay_courier, ask_human],
    model=Clerk(),
)
