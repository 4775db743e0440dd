import asyncio
import json

from agents import ToolOutputImage
from pydantic import BaseModel

from support.frameworks import OpenAIAgents
from support.models import REFUND
from support.waiting import meanwhile


def test_the_sdks_own_approval_lets_a_call_only_as_far_as_the_gate(sayso, refund, person, paid):
    run = OpenAIAgents(sayso, refund, REFUND)
    run.start()
    answers = [meanwhile(run.force) for _ in range(2)]
    person.edit(amount="1")
    assert sorted("was not repeated" in answer() for answer in answers) == [False, True]
    assert paid == [1]


def test_a_tool_that_runs_past_its_time_limit_goes_to_an_operator(sayso, person):
    async def refund():
        await asyncio.Event().wait()

    answer = meanwhile(OpenAIAgents(sayso, refund, {}, suspend=False, timeout=0.001).start)
    person.approve()
    assert "timed out after 0.001 seconds" in answer()
    assert person.next()["kind"] == "recovery"


def test_the_tool_still_words_its_own_errors(sayso, refund, person):
    person.add_rule("allow")
    run = OpenAIAgents(sayso, refund, REFUND | {"amount": "0"}, failure_error_function=lambda _, error: f"No: {error}")
    assert run.start() == "No: Nothing to refund."


def test_unreadable_arguments_go_back_to_the_model(sayso, refund, person):
    run = OpenAIAgents(sayso, refund, "{broken")
    assert "not one JSON object" in (run.start() or run.resume())
    assert person.pending() == []


def test_an_image_stays_an_image_beside_the_news_of_an_edit(sayso, person):
    def refund(amount: int):
        return ToolOutputImage(image_url="data:image/png;base64,")

    run = OpenAIAgents(sayso, refund, {"amount": 2})
    run.start()
    person.edit(amount=1)
    assert [part["type"] for part in json.loads(run.resume())] == ["input_text", "input_image"]


def test_a_tool_with_an_output_schema_gives_json_and_can_be_denied(sayso, person):
    class Receipt(BaseModel):
        amount: int

    def refund(amount: int) -> Receipt:
        return Receipt(amount=amount)

    run = OpenAIAgents(sayso, refund, {"amount": 2}, output_type=Receipt)
    run.start()
    person.deny()
    assert "Over the limit" in run.resume()
    person.add_rule("allow")
    assert json.loads(run.start()) == {"amount": 2}
