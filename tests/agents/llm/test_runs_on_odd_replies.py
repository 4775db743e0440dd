"""What servers send, from the wire through the engine to the effect. The server refuses an invalid history."""

import json
from itertools import repeat
from pathlib import Path

import pytest

from agents import Agent, OpenAIModel, tool
from agents.examples import reset
from agents.examples.project_manager import balance
from agents.examples.project_manager.tools import allocate_budget
from tests.support.ledger import nested, solo
from tests.support.provider import DROP, HOLD, Raw, Status, Stream, call, chunk

STREAMS = Path(__file__).parent / "streams"


def part(name=None, arguments=None, **fields):
    return chunk(tool_calls=[{**fields, "function": {"name": name, "arguments": arguments}}])


def approve_all(run, reviewer):
    for request in run.pending:
        reviewer.approve(request)
    return run.advance()


def replayed(provider):
    return [message for message in provider.requests[-1].messages if message["role"] == "assistant"]


@pytest.mark.parametrize("server", ["llama-server", "ollama"])
def test_a_recorded_call_moves_the_balance_once_approved(provider, start, reviewer, server):
    reset()
    provider.will(Raw([(STREAMS / f"{server}-allocate_budget.sse").read_bytes()]), "Done.")
    run = start(Agent("treasurer", tools=[allocate_budget]))
    assert balance("engineering") == 500_000
    assert (approve_all(run, reviewer).answer, balance("engineering")) == ("Done.", 350_000)


@pytest.mark.parametrize("marks", [{}, {"index": 0}, {"index": 0, "id": "same"}])
def test_calls_in_badly_marked_fragments_stay_apart(provider, start, reviewer, effects, marks):
    parts = [part("budget", text, **marks) for amount in (1, 2) for text in ('{"amount"', f": {amount}}}")]
    provider.will(Stream({"choices": []}, *parts, {"choices": [{"index": 0}]}), "Done.")
    assert (approve_all(start(solo()), reviewer).answer, effects) == ("Done.", [1, 2])


@pytest.mark.parametrize("id", ["call_0", "", " ", None, 7, "call00001", "a\x00"])
def test_calls_with_one_id_or_none_each_get_a_request_and_a_result(provider, start, reviewer, effects, id):
    one, two, three = (call("budget", amount=amount) | {"id": id} for amount in (1, 2, 3))
    provider.will([one, two], three, "Done.")
    run = start(solo())
    reviewer.deny(run.pending[0])
    approve_all(approve_all(run, reviewer), reviewer)
    assert (run.answer, len(run.requests), effects) == ("Done.", 3, [2, 3])
    denied, *others = provider.requests[-1].results
    assert (denied[:7], others) == ("Denied:", ["allocated 2", "allocated 3"])


@pytest.mark.parametrize("arguments", [{"amount": 10**20 + 1}, '```json\n{"amount": 100000000000000000001}\n```'])
def test_arguments_in_other_shapes_reach_the_tool_exactly(provider, start, reviewer, effects, arguments):
    provider.will([call("lookup", ""), call("budget", arguments)], "Done.")
    run = approve_all(start(solo()), reviewer)
    assert (run.answer, run.outcomes, effects) == ("Done.", ["executed"] * 2, [10**20 + 1])


def test_cut_off_arguments_open_no_request_and_the_model_can_try_again(provider, start):
    provider.will(Stream(part("budget", '{"amount": 15'), chunk("length")), call("budget", amount=150))
    run = start(solo())
    assert (run.outcomes, [request.values["amount"] for request in run.requests]) == (["invalid", "pending"], [150])


def test_a_malformed_call_and_an_empty_result_go_back_in_a_form_that_servers_take(provider, start):
    @tool(read_only=True)
    def nothing() -> str:
        """Return nothing."""
        return ""

    provider.will([call("no such.tool", "[1"), call("nothing")], "", "Done.")
    run = start(solo(nothing))
    assert (run.answer, run.outcomes) == ("Done.", ["invalid", "executed"])


def test_a_wrong_finish_reason_neither_hides_a_call_nor_invents_one(provider, start, effects):
    provider.will(Stream(part("note", '{"text": "a"}'), chunk("stop")), Stream(chunk("tool_calls", content="Done.")))
    assert (start(solo()).answer, effects) == ("Done.", ["a"])


@pytest.mark.parametrize("ending", [[{"error": {"message": "Oops"}}], [DROP], [], [HOLD], repeat(b": alive\n\n")])
def test_a_call_in_a_reply_that_never_ends_well_does_not_run(provider, start, effects, ending):
    def pieces():
        yield part("note", '{"text": "broken"}')
        yield from ending

    provider.otherwise = lambda request: Raw(pieces())
    run = start(solo(model=OpenAIModel(timeout=0.5)))
    assert (run.waiting_on, effects) == ("model", [])
    provider.will(call("note", text="whole"), "Done.")
    run.model.timeout = 30
    assert (run.skip_the_wait().advance().answer, effects) == ("Done.", ["whole"])


def test_broken_replies_end_the_run_after_three_tries(provider, start):
    provider.otherwise = Stream(chunk("length", content="I have allo"))
    run = start(solo()).skip_the_wait().advance().skip_the_wait().advance()
    assert (run.status, run.answer, len(provider.requests)) == ("failed", "", 3)
    assert "max_tokens" in run.error


def test_opaque_fields_go_back_unchanged_after_a_pause(provider, start, reviewer):
    fields = {"reasoning_content": "Hm.\n\nYes é", "provider_specific_fields": {"score": 0.1, "more": [1, None]}}
    signature = {"google": {"thought_signature": "Cq+/=="}}
    provider.will(Stream(chunk(**fields), part("budget", '{"amount": 5}', extra_content=signature)), "Done.")
    assert approve_all(start(solo()), reviewer).answer == "Done."
    [message] = replayed(provider)
    assert {name: message[name] for name in fields} == fields
    assert message["tool_calls"][0]["extra_content"] == signature


def test_a_signature_that_is_tied_to_its_calls_id_still_is_after_a_pause(provider, start, reviewer):
    details = [{"type": "reasoning.encrypted", "id": "tool_budget_mL716", "data": "Cq+/==", "index": 0}]
    signed = Stream(chunk(reasoning_details=details), part("budget", '{"amount": 5}', id="tool_budget_mL716"))
    provider.will(signed, "Done.")
    assert approve_all(start(solo()), reviewer).answer == "Done."
    [message] = replayed(provider)
    assert (message["reasoning_details"], message["tool_calls"][0]["id"]) == (details, "tool_budget_mL716")


def test_a_server_that_refuses_options_and_a_model_that_plans_in_prose_still_finish(provider, start):
    replies = iter(["First I will think.", json.dumps({"steps": ["Think"]}), "Thought.", '{"response": "Done."}'])

    def fussy(request):
        refused = request.body.keys() & {"tool_choice", "max_tokens", "stream_options"}
        return Status(400, f"Unsupported parameter: {min(refused)}") if refused else next(replies)

    provider.otherwise = fussy
    run = start(nested(model=OpenAIModel(max_tokens=99)).members["execution"])
    assert (run.answer, provider.requests[-1].body["max_completion_tokens"]) == ("Done.", 99)
    assert all(entry.data["estimated"] for entry in run.journal if entry.type == "model.finished")
    assert min(run.input_tokens, run.output_tokens) > 0
