"""The agents whose runs wait in the recorded databases. Their structure and tools must never change."""

import json
from decimal import Decimal
from pathlib import Path

import agents
from agents import Agent, PlanExecute, ProgramAgent, ProposedCall, Reply, Supervisor, ask_human, register, tool

PLAN = 'price = quote("A-1")\nreturn pay("program", price + 5)'


def note(effect):
    with Path("effects.txt").open("a") as file:
        file.write(f"{effect}\n")
    return effect


@tool(read_only=True)
def quote(item: str) -> Decimal:
    """The price of an item."""
    note(f"quoted {item}")
    return Decimal("120.50")


@tool(summary="Pay ${amount:,} to {payee}")
def pay(payee: str, amount: Decimal) -> str:
    """Send money."""
    return note(f"paid {amount} to {payee}")


@tool(approval=False)
def wire() -> None:
    """Its answer never arrives."""
    note("wired")
    raise agents.OutcomeUnknown("the bank did not answer")


def calling(name, /, **arguments):
    return Reply(calls=[ProposedCall(name, json.dumps(arguments))])


def transfer_to(member):
    return ProposedCall("transfer_to_agent", json.dumps({"agent_name": member, "task": "Pay."}))


class Model(agents.Model):
    def complete(self, prompt, on_text):
        top, role = prompt.path[0], prompt.path[-1]
        if any(message["role"] == "tool" for message in prompt.messages):
            return Reply("Done.")
        return {
            "supervisor": calling("transfer_to_agent", agent_name="planner", task="Pay."),
            "team": Reply(calls=[transfer_to("north"), transfer_to("south")]),
            "Planner": calling("plan", steps=["Pay."]),
            "Replanner": calling("respond", response="Done."),
            "program": Reply(PLAN),
            "asker": calling("ask_human", question="Which account?", options=["main", "reserve"]),
            "wirer": calling("wire"),
        }.get(role, calling("pay", payee=top, amount="100"))


model = Model()
planner = register(PlanExecute("planner", description="Pays", tools=[pay], model=model))
register(Supervisor("supervisor", agents=[planner], model=model))
register(Agent("agent", tools=[pay], model=model))
register(ProgramAgent("program", tools=[quote, pay], model=model))
register(Agent("asker", tools=[ask_human], model=model))
register(Agent("wirer", tools=[wire], model=model))
members = [Agent(name, description="Pays", tools=[pay]) for name in ("north", "south")]
register(Supervisor("team", agents=members, model=model, parallel=True))
