"""Tools whose effects a test can count: `budget` is gated, `note` is an ungated effect, `lookup` is read-only."""

from agents import Agent, PlanExecute, Supervisor, tool
from agents.llm.scripted import call

effects = []


@tool(read_only=True)
def lookup() -> str:
    """Read the balance."""
    return "The balance is 500000."


@tool(approval=False)
def note(text: str) -> str:
    """Write a note."""
    effects.append(text)
    return f"noted {text}"


@tool(summary="Allocate ${amount:,}")
def budget(amount: int, memo: str = "") -> str:
    """Allocate money."""
    effects.append(amount)
    return f"allocated {amount}"


def solo(*tools, **options):
    """One agent, with these tools as well as the three above."""
    return Agent("solo", tools={each.name: each for each in (lookup, note, budget, *tools)}.values(), **options)


def nested(**options):
    """Its calls are made three levels down."""
    return Supervisor("nested", agents=[PlanExecute("execution", tools=[lookup, note, budget], **options)])


UP_TO_THE_PAUSE = [
    call("transfer_to_agent", agent_name="execution", task="Set the project up"),
    call("plan", steps=["Write a note", "Allocate the budget"]),
    call("note", text="first"),
    "The note is written.",
    call("plan", steps=["Allocate the budget"]),
    call("budget", amount=150_000),
]
AFTER_THE_PAUSE = ["The step is over.", call("respond", response="The plan is over."), "All done."]
