"""The one workload: a supervisor hands a claim to a planner, whose executor checks each parcel and then refunds.

The model and the tools are these functions on every system, so the texts are the same. They differ from claim to claim.
"""

import json
import os
import re
import time
from dataclasses import dataclass, field
from typing import Any

from benchmarks import steps

PLAN_LENGTH = 4
INSTRUCTIONS = "You settle claims for damaged deliveries. Check every parcel before you refund anything."
GATED = "refund"
MODEL_SECONDS = float(os.environ.get("BENCH_MODEL_SECONDS", "0"))


@dataclass(frozen=True)
class Claim:
    number: int
    length: int = PLAN_LENGTH

    @property
    def task(self) -> str:
        return (
            f"Settle claim {self.number} in {self.length} steps. The customer says that the delivery arrived wet and "
            "crushed, and wants their money back. Check what the carrier recorded, then refund the order."
        )

    @property
    def plan(self) -> list[str]:
        checks = [f"Look up parcel {parcel} of claim {self.number}." for parcel in range(1, self.length)]
        return [*checks, f"Refund $240 on claim {self.number}."]

    @property
    def steps(self) -> list[str]:
        """Who acts, in order: 19 steps for a plan of four."""
        tools = ["find_parcel"] * (self.length - 1) + [GATED]
        rounds = [step for tool in tools for step in ("executor", tool, "executor", "replanner")]
        return ["supervisor", "planner", *rounds, "supervisor"]


@dataclass(frozen=True)
class Said:
    """Text, or else a call."""

    text: str = ""
    tool: str = ""
    arguments: dict[str, Any] = field(default_factory=dict)


def ask(role: str, question: str, result: str | None = None) -> Said:
    """`question` is the user's message, and `result` that of the call which the model has just made."""
    found = re.search(r"claim (\d+) in (\d+) steps", question)
    assert found, question
    claim = Claim(int(found[1]), int(found[2]))
    if MODEL_SECONDS:
        time.sleep(MODEL_SECONDS)
    said = _ROLES[role](claim, question, result)
    steps.note(claim.number, role, said.text or json.dumps(said.arguments))
    return said


def find_parcel(claim: int, parcel: int) -> str:
    """Look up what the carrier recorded about one parcel."""
    record = (
        f"Parcel {parcel} of claim {claim}: 4.2 kg, left the Leeds depot on 3 March and was signed for on 5 March. "
        "The driver noted a torn corner and water stains. Two photographs are on file, and it was insured."
    )
    steps.note(claim, "find_parcel", record)
    return record


def refund(claim: int, dollars: int) -> str:
    """Send money back to the customer."""
    receipt = f"Sent ${dollars} to the card on claim {claim}. The bank's reference is RF-{claim}-01."
    steps.note(claim, GATED, receipt)
    return receipt


def use(tool: str, arguments: dict[str, Any]) -> str:
    return refund(**arguments) if tool == GATED else find_parcel(**arguments)


def briefing(opening: str, task: str, reports: list[str]) -> str:
    """What the peers tell an executor or a replanner. Sayso's patterns write their own."""
    return "\n\n".join([opening, task, *reports])


def _supervise(claim: Claim, question: str, result: str | None) -> Said:
    if result:
        return Said(f"Claim {claim.number} is settled. The carrier confirmed the damage, and $240 is on its way back.")
    return Said(tool="transfer_to_agent", arguments={"agent_name": "claims", "task": claim.task})


def _plan(claim: Claim, question: str, result: str | None) -> Said:
    if remaining := claim.plan[question.count("Done: ") :]:
        return Said(tool="plan", arguments={"steps": remaining})
    response = f"Every parcel of claim {claim.number} was recorded as damaged, so the order was refunded in full."
    return Said(tool="respond", arguments={"response": response})


def _execute(claim: Claim, question: str, result: str | None) -> Said:
    parcel = re.match(r"Look up parcel (\d+)", question)
    if result and parcel:
        return Said(f"Done: the carrier recorded water damage to parcel {parcel[1]} of claim {claim.number}.")
    if result:
        return Said(f"Done: $240 was refunded, with the reference RF-{claim.number}-01.")
    if parcel:
        return Said(tool="find_parcel", arguments={"claim": claim.number, "parcel": int(parcel[1])})
    return Said(tool=GATED, arguments={"claim": claim.number, "dollars": 240})


_ROLES = {"supervisor": _supervise, "planner": _plan, "executor": _execute, "replanner": _plan}
