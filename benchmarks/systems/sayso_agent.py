"""The workload as a user of Sayso writes it. SAYSO_AGENTS names this module."""

import json
import time
from collections.abc import Callable

from agents import Agent, Model, PlanExecute, Prompt, ProposedCall, Reply, Supervisor, register, tool
from benchmarks import workload


class WorkloadModel(Model):
    name = "workload"

    def complete(self, prompt: Prompt, on_text: Callable[[str], None]) -> Reply:
        role = prompt.path[-1].lower()
        question, last = prompt.messages[1], prompt.messages[-1]
        said = workload.ask(role, question["content"], last["content"] if last["role"] == "tool" else None)
        return Reply(said.text, [ProposedCall(said.tool, json.dumps(said.arguments))] if said.tool else [])


model = WorkloadModel()
claims = PlanExecute(
    "claims",
    description="Settles claims",
    instructions=workload.INSTRUCTIONS,
    tools=[tool(read_only=True)(workload.find_parcel), tool(workload.refund)],
    model=model,
    max_replans=100,
)
supervisor = register(Supervisor("supervisor", agents=[claims], model=model))


class InstalmentsModel(Model):
    """It pays as many instalments as the task says, one in each turn."""

    name = "instalments"

    def complete(self, prompt: Prompt, on_text: Callable[[str], None]) -> Reply:
        paid, wanted = len(prompt.messages) // 2 - 1, int(prompt.messages[1]["content"])
        calls = [ProposedCall("pay_instalment", json.dumps({"number": paid + 1}))] if paid < wanted else []
        return Reply("" if calls else "All are paid.", calls, input_tokens=1, output_tokens=1)


@tool
def pay_instalment(number: int) -> str:
    """Pay one instalment."""
    return f"Instalment {number} is paid."


register(Agent("instalments", tools=[pay_instalment], model=InstalmentsModel(), max_turns=1000))


REGIONS = ("north", "south", "west")


class RegionsModel(Model):
    """The supervisor asks every region in one turn. Each takes as many seconds to answer as the task says."""

    name = "regions"

    def complete(self, prompt: Prompt, on_text: Callable[[str], None]) -> Reply:
        task = prompt.messages[1]["content"]
        if prompt.path[-1] in REGIONS:
            time.sleep(float(task))
        elif prompt.messages[-1]["role"] != "tool":
            transfers = (json.dumps({"agent_name": name, "task": task}) for name in REGIONS)
            return Reply(calls=[ProposedCall("transfer_to_agent", each) for each in transfers])
        return Reply("Done.")


for name, parallel in {"in_sequence": False, "in_parallel": True}.items():
    register(Supervisor(name, agents=[Agent(each) for each in REGIONS], model=RegionsModel(), parallel=parallel))
