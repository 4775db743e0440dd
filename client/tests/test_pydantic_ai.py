from pydantic_ai import ModelRetry, Tool

from support.frameworks import PydanticAI
from support.models import REFUND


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
