"""The agents that the chaos run drives. Each effect is a line in a ledger file, of which Sayso knows nothing."""

import json
import os
import random
import time
from pathlib import Path

import sabotage

from agents import Agent, PlanExecute, Supervisor, ToolCall, register, tool

sabotage.remove(os.environ["CHAOS_WITHOUT"])


def act(call: ToolCall, name: str, **arguments: int) -> str:
    """It dawdles on both sides of the effect, so that faults land before it and after it."""
    line = {"tool": name, "arguments": arguments, "key": call.key, "request": call.request_id, "pid": os.getpid()}
    pace = random.Random(repr((name, arguments)))
    time.sleep(pace.uniform(0, 0.2))
    with Path("ledger").open("a") as ledger:
        ledger.write(json.dumps(line) + "\n")
    time.sleep(pace.uniform(0.1, 0.3))
    return "Done."


@tool(approval=False)
def note(call: ToolCall, claim: int) -> str:
    """Write to the claimant."""
    return act(call, "note", claim=claim)


@tool(approval=False)
def tip(call: ToolCall, claim: int, amount: int) -> str:
    """Pay a little extra, unasked. Only a rule's limit holds it back."""
    return act(call, "tip", claim=claim, amount=amount)


@tool
def pay(call: ToolCall, claim: int, part: int, amount: int) -> str:
    """Pay, through a bank that does whatever it is told, however often."""
    return act(call, "pay", claim=claim, part=part, amount=amount)


@tool(idempotent=True)
def reserve(call: ToolCall, claim: int, amount: int) -> str:
    """Set money aside, through a bank that does it once for each key."""
    return act(call, "reserve", claim=claim, amount=amount)


members = [PlanExecute("settlement", tools=[note, tip, pay, reserve]), Agent("costs", tools=[pay])]
register(Supervisor("claims", agents=members, parallel=True))
