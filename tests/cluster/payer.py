"""The cluster's one agent. Each run has a ledger file of its own."""

import time
from pathlib import Path

from agents import Agent, ToolCall, register, tool


@tool
def pay(call: ToolCall, amount: int) -> str:
    """Pay, and linger while the test holds it."""
    with Path(f"ledger-{call.run_id}").open("a") as ledger:
        print(amount, file=ledger)
    while Path(f"hold-{call.run_id}").exists():
        time.sleep(0.02)
    return "paid"


register(Agent("payer", tools=[pay]))
