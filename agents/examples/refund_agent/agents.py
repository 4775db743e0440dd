"""It proposes all its refunds in one turn, so their requests wait side by side."""

from agents import Agent, ask_human, model_is_configured, register

from .demo import RefundDemo
from .tools import issue_refund, list_claims, read_messages

refund_agent = Agent(
    "refund_agent",
    description="Settles a shop's refund claims. A person approves the refunds, many at once.",
    instructions=(
        "You settle refund claims. List the claims and read the customers' messages. "
        "Then propose every refund in one turn, and say what was paid and what was not."
    ),
    tools=[list_claims, read_messages, issue_refund, ask_human],
    # None stands for the model set in .env.
    model=None if model_is_configured() else RefundDemo(),
    samples=["Refund all the open claims."],
)

register(refund_agent)
