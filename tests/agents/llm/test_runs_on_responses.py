"""Runs on the Responses API, through the engine and across a pause."""

import json

import pytest

from agents import Agent, actions
from agents.llm.openai_model import default_model
from tests.support.ledger import budget, solo
from tests.support.provider import Stream, call, chunk
from tests.support.responses_provider import Output, function_call, message, reasoning

CARD = "4111111111111111"


@pytest.fixture
def provider(both_apis, settings_are):
    settings_are(OPENAI_API="responses")
    return both_apis


@pytest.fixture
def restart_on(settings_are):
    def restart_on(api):
        settings_are(OPENAI_API=api)
        default_model.cache_clear()

    return restart_on


def last_input(provider):
    return provider.requests[-1].body["input"]


def test_reasoning_goes_back_after_a_pause_though_the_server_repeats_its_call_ids(
    provider, start, reviewer, effects, restart_on
):
    provider.will(call("note", text="once"), [call("budget", amount=5), call("lookup")], "Done.")
    run = start(solo())
    restart_on("responses")
    reviewer.approve(run.request)
    assert (run.advance().answer, effects[0], effects.count(5), run.input_tokens) == ("Done.", "once", 1, 33)
    assert [item["id"] for item in last_input(provider) if "id" in item] == [
        "rs_1",
        "fc_1_0",
        "rs_2",
        "fc_2_0",
        "fc_2_1",
    ]


def test_a_run_that_began_on_chat_completions_resumes_on_responses(provider, start, reviewer, effects, restart_on):
    restart_on("chat")
    signed = {**call("budget", amount=5), "id": "call__thought__" + "A" * 200, "extra_content": {"signature": "opaque"}}
    thinking = [{"type": "thinking", "thinking": [{"type": "text", "text": "opaque"}]}]
    first = [chunk(reasoning_content="opaque", content=thinking), chunk(content="Paying.", tool_calls=[signed])]
    provider.will(Stream(*first), "Done.")
    run = start(solo())
    restart_on("responses")
    reviewer.approve(run.request)
    assert (run.advance().answer, effects) == ("Done.", [5])
    said, called, result = last_input(provider)[2:]
    assert (said["content"], called["name"], result["output"]) == ("Paying.", "budget", "allocated 5")
    assert "opaque" not in json.dumps(last_input(provider))


def test_a_run_that_began_on_responses_resumes_on_chat_completions(provider, start, reviewer, effects, restart_on):
    paying = call("budget", amount=5)
    provider.will(Output(reasoning(1), message("Paying.", phase="commentary"), function_call(paying)), "Done.")
    run = start(solo())
    restart_on("chat")
    reviewer.approve(run.request)
    assert (run.advance().answer, effects) == ("Done.", [5])
    assert provider.requests[-1].messages[2] == {"role": "assistant", "content": "Paying.", "tool_calls": [paying]}


def test_a_message_follows_the_results_and_keeps_its_place_among_the_reasoning(provider, start, operator, reviewer):
    provider.will(call("budget", amount=5), call("lookup"), "Klaar.")
    run = start(solo())
    actions.send_message(run.pk, "Answer in Dutch", by=operator.actor)
    reviewer.approve(run.request)
    assert (run.advance().answer, len(provider.requests)) == ("Klaar.", 3)
    before, last = (request.body["input"] for request in provider.requests[1:])
    turn = ["reasoning", "function_call", "function_call_output"]
    assert [item.get("role", item["type"]) for item in last[2:]] == [*turn, "assistant", "user", *turn]
    assert before[-1]["content"].endswith("operator says:\nAnswer in Dutch")
    assert last[: len(before)] == before


def test_commentary_alone_is_no_answer_and_the_model_goes_on_from_it(provider, start, effects):
    aside = reasoning(1), message("I will note that.", phase="commentary")
    provider.will(Output(*aside), call("note", text="once"), "Done.")
    assert (start(solo()).answer, effects) == ("Done.", ["once"])
    assert last_input(provider)[2:4] == list(aside)


def test_a_reply_of_reasoning_alone_is_corrected(provider, start):
    provider.will(Output(reasoning(1)), "Done.")
    assert (start(solo()).answer, len(provider.requests)) == ("Done.", 2)


def edit_text(messages):
    return [{**each, "content": each["content"].replace(CARD, "[card]")} for each in messages]


def edit_calls(messages):
    for each in messages:
        for one in each.get("tool_calls", []):
            one["function"]["arguments"] = one["function"]["arguments"].replace(CARD, "0")
    return messages


def drop_the_first_turn(messages):
    return messages[:2] + messages[4:]


@pytest.mark.parametrize(
    ("prepare", "text", "amount"),
    [(edit_text, f"Paying {CARD}.", 5), (edit_calls, "Paying.", int(CARD)), (drop_the_first_turn, CARD, int(CARD))],
)
def test_what_prepare_messages_took_out_does_not_come_back_with_the_items(
    provider, start, reviewer, prepare, text, amount
):
    thought = {**reasoning(1), "summary": [{"type": "summary_text", "text": f"The card is {CARD}"}]}
    first = Output(thought, message(text, phase="commentary"), function_call(call("budget", amount=amount)))
    provider.will(first, call("budget", amount=6), "Done.")
    run = start(Agent("payer", tools=[budget], prepare_messages=prepare))
    for _ in range(2):
        reviewer.deny(run.request)
        run.advance()
    assert run.answer == "Done."
    from_the_model = [item for item in last_input(provider) if item["type"] != "function_call_output"]
    assert CARD not in json.dumps(from_the_model)
    assert [item for item in from_the_model if item["type"] == "reasoning"] == [reasoning(2)]
