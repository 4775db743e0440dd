"""What replies and runs cost. An unknown price is never zero."""

from decimal import Decimal

import pytest

from agents import OpenAIModel, actions
from agents.llm.interface import ModelError, Reply
from agents.llm.prices import at_list_price
from agents.llm.scripted import ScriptedModel, call
from approvals.core.display.values import dollars
from tests.support.ledger import nested, solo
from tests.support.pages import words
from tests.support.provider import Stream, chunk
from tests.support.runs import Driven


def counted(text="", *calls):
    return Reply(text, calls, input_tokens=1000, output_tokens=100)


def priced(*replies, price=(2.5, 10)):
    model = ScriptedModel(*replies)
    model.price = price
    return model


def test_the_list_price_takes_the_discount_for_cached_input(start, provider):
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 500}}
    provider.will(*[Stream({**chunk("stop", content="ok"), "usage": usage})] * 3)
    models = OpenAIModel("gpt-4o-2024-08-06"), OpenAIModel("gpt-4o", price=(0.1, 0.2)), OpenAIModel("our-own")
    assert [start(solo(model=model)).cost for model in models] == ["0.002875", "0.00012", None]
    assert "price" not in provider.requests[1].body


def test_a_local_model_is_not_priced_as_its_makers_service():
    local = "http://127.0.0.1:11434/v1"
    assert at_list_price("deepseek-r1:8b", local, 1000, 100, 0) is None
    assert at_list_price("deepseek-r1", local, 1000, 100, 5000) > 0


@pytest.mark.parametrize("price", [2.5, (1,), ("1", "2"), (-1, 1), (float("nan"), 1), (Decimal("NaN"), 1), (True, 1)])
def test_a_price_that_is_not_two_numbers_is_refused(price):
    with pytest.raises(ValueError, match="two numbers"):
        OpenAIModel(price=price)


def test_steps_questions_and_retries_add_up_once(start, reviewer, operator):
    model = priced(counted("", call("budget", amount=5)), counted("It is due."), ModelError("no"), counted("Done."))
    run = start(solo(model=model))
    reviewer.decide(run.request, "ask", reason="Why?")
    run.answer_questions()
    reviewer.approve(run.request)
    assert (run.advance().status, run.cost) == ("failed", "0.007")
    retry = Driven(actions.retry_run(run.pk, by=operator.actor)).advance()
    assert operator.api("GET", f"/runs/{retry.pk}").json()["cost"] == "0.0105"
    page = words(operator.client.get(f"/runs/{retry.pk}?step=1.1"))
    assert ("3,300 tokens Cost $0.010" in page, "100 out Cost $0.0035" in page) == (True, True)
    assert "solo · $0.010" in words(operator.client.get("/runs"))
    assert "Cost in 7 days: $0.010 " in words(operator.client.get("/status"))


def test_one_model_without_a_price_makes_the_whole_run_unknown(start, operator):
    agent = nested(model=ScriptedModel(call("plan", steps=["Go"]), "Done.", call("respond", response="Done.")))
    agent.model = priced(counted("", call("transfer_to_agent", agent_name="execution", task="Go")), counted("Done."))
    run = start(agent)
    assert (run.status, operator.api("GET", f"/runs/{run.pk}").json()["cost"]) == ("completed", None)
    assert "nested · cost unknown" in words(operator.client.get("/runs"))
    assert "Cost in 7 days: unknown" in words(operator.client.get("/status"))
    assert start(nested(), advance=False).cost == "0"
    free = nested()
    free.model = priced("Nothing to do.", price=(0, 0))
    start(free)
    assert "Cost in 7 days: $0.00, and unknown for 1 run" in words(operator.client.get("/status"))


def test_a_small_cost_never_reads_as_none():
    shown = [dollars(cost) for cost in ("0", "0.000000421", "0.25", "1234.567", None)]
    assert shown == ["$0.00", "$0.00000042", "$0.25", "$1,234.57", "unknown"]
