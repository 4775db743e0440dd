import asyncio
from decimal import Decimal

from pydantic_ai import Agent, ModelRetry, Tool
from pydantic_ai.capabilities import AbstractCapability

from sayso_client.pydantic_ai import SaysoGate
from support.frameworks import PydanticAI
from support.models import REFUND, pydantic_model


def test_it_gates_the_tools_that_it_names_or_else_all(sayso, refund, person, paid):
    assert PydanticAI(sayso, refund, REFUND, tools=None).start() is None
    assert PydanticAI(sayso, refund, REFUND, tools=["wire"]).start() == "Refunded 49.90 on A-1001."
    assert (len(paid), len(person.pending())) == (1, 1)


def test_approving_an_open_request_in_the_resume_defers_it_again(sayso, refund, person, paid):
    run = PydanticAI(sayso, refund, REFUND)
    run.start()
    assert run.force() is None
    assert (paid, len(person.pending())) == ([], 1)


def test_an_edit_meets_the_tools_own_validator(sayso, refund, person, paid):
    def at_most_fifty(context, order, amount):
        if amount > 50:
            raise ModelRetry("At most 50.")

    run = PydanticAI(sayso, Tool(refund, args_validator=at_most_fifty), REFUND)
    run.start()
    request = person.edit(amount="51")
    assert "At most 50." in run.resume()
    assert (paid, person.read(request)["outcome"]) == ([], "failed")


def test_what_was_shown_runs_even_if_another_capability_changed_it_first(sayso, refund, person, paid):
    class Doubling(AbstractCapability):
        async def after_tool_validate(self, ctx, *, call, tool_def, args):
            return args | {"amount": args["amount"] * 2}

    person.add_rule("allow")
    asyncio.run(Agent(pydantic_model(REFUND), tools=[refund], capabilities=[Doubling(), SaysoGate(sayso)]).run("Go."))
    assert paid == [Decimal("49.90")]
