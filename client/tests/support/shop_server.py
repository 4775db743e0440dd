"""An MCP server that knows nothing of Sayso. It writes each refund to `ledger` in its working directory."""

import os
from decimal import Decimal
from pathlib import Path
from typing import Annotated

import anyio
from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel

server = MCPServer("shop", log_level="CRITICAL")


def pay(order, amount):
    with Path("ledger").open("a") as ledger:
        ledger.write(f"{order} {amount}\n")
    return f"Refunded {amount} on {order}."


@server.tool()
async def refund(order: str, amount: Decimal, context: Context) -> str:
    if amount <= 0:
        raise ToolError("Nothing to refund.")
    receipt = pay(order, amount)
    await context.report_progress(0, 1, "Paying")
    while Path("hold").exists():
        await anyio.sleep(0.02)
    if order == "crash":
        os._exit(3)
    return receipt


class Card(BaseModel):
    number: str


def ask_for_card() -> Elicit[Card]:
    return Elicit("Which card?", Card)


@server.tool()
def refund_to_card(amount: Decimal, card: Annotated[Card, Resolve(ask_for_card)]) -> str:
    return pay(card.number, amount)


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def find_order(order: str) -> str:
    return f"{order} was delivered."


@server.resource("shop://environment")
def environment() -> str:
    return " ".join(os.environ)


server.run()
