"""Settings, outages and long prompts, through the engine and over HTTP."""

import json
import os
from unittest import mock

import pytest

from agents import Agent, OpenAIModel, Supervisor, actions, tool
from hitl_project.environment import load_dotenv
from tests.support.ledger import solo
from tests.support.ports import free_port
from tests.support.provider import USAGE, Provider, Status, call
from tests.support.runs import Driven

TASK = "Read the reports, then allocate the budget."


@tool(read_only=True)
def report(number: int) -> str:
    """Read a report of 2 MB."""
    return f"Report {number} begins. {'words ' * 350_000}Report {number} ends."


def test_outages_hold_no_worker_and_repeat_no_effect(provider, start, reviewer, effects):
    outages = [Status(503), Status(429, headers={"Retry-After": "40"}), Status(500)]
    provider.will([call("note", text="once"), call("budget", amount=5)], *outages, "Done.")
    run = start(solo())
    reviewer.approve(run.request)
    for _ in outages:
        assert (run.advance().waiting_on, run.leased_until) == ("model", None)
        run.skip_the_wait()
    assert (run.advance().answer, effects, len(provider.requests)) == ("Done.", ["once", 5], 5)
    assert [entry.data["retry_in"] for entry in run.journal if entry.type == "model.failed"] == [1, 40, 8]


def test_a_refused_connection_is_tried_for_an_hour_and_then_names_the_setting(provider, start, settings_are, clock):
    settings_are(OPENAI_BASE_URL=f"http://127.0.0.1:{free_port()}/v1")
    run = start(solo())
    assert run.waiting_on == "model"
    clock.advance(3601)
    assert "Check OPENAI_BASE_URL" in run.skip_the_wait().advance().error


def test_a_refused_key_is_named_and_a_retry_repeats_no_effect(provider, start, operator, effects):
    provider.will(call("note", text="once"), Status(401, "Incorrect API key provided: sk-scripted"), "Done.")
    run = start(solo())
    assert (run.status, "Check OPENAI_API_KEY" in run.error) == ("failed", True)
    assert not any("sk-scripted" in entry.payload for entry in run.journal)
    retried = Driven(actions.retry_run(run.pk, by=operator.actor)).advance()
    assert (retried.answer, effects) == ("Done.", ["once"])


def test_a_half_configured_model_fails_the_run_with_the_missing_setting(start, settings_are):
    settings_are(OPENAI_MODEL="scripted")
    assert start(solo()).error.startswith("OPENAI_API_KEY is not set.")


def test_a_huge_result_becomes_a_marked_excerpt(provider, start):
    provider.will(call("report", number=1), "Done.")
    assert start(solo(report), task=TASK).answer == "Done."
    [result] = provider.requests[-1].results
    assert (result[:16], result[-14:], "[… excerpt:" in result) == ("Report 1 begins.", "Report 1 ends.", True)
    assert len(result) < 21_000
    assert provider.requests[-1].messages[1] == {"role": "user", "content": TASK}


def test_when_large_results_pile_up_the_older_ones_shrink_and_the_task_stays(provider, start, reviewer):
    turns = [[call("report", number=turn * 4 + n) for n in range(4)] for turn in range(3)]
    provider.will(*turns, call("budget", amount=5), "Done.")
    run = start(solo(report), task=TASK)
    reviewer.approve(run.request)
    assert run.advance().answer == "Done."
    last = provider.requests[-1]
    *reports, allocated = last.results
    assert (last.messages[1]["content"], allocated) == (TASK, "allocated 5")
    assert all(text.startswith(f"Report {n} begins.") and "[… excerpt:" in text for n, text in enumerate(reports))
    assert len(reports[0]) < 1100 < 20_000 < len(reports[-1])
    assert len(json.dumps(last.messages)) < 135_000


def test_the_servers_token_counts_add_up_on_the_run_across_a_pause(provider, start, reviewer):
    provider.will(call("lookup"), call("budget", amount=5), "Done.")
    run = start(solo())
    reviewer.approve(run.request)
    run.advance()
    assert (run.input_tokens, run.output_tokens) == (3 * USAGE["prompt_tokens"], 3 * USAGE["completion_tokens"])


def test_each_agent_asks_its_own_model_or_else_its_supervisors(provider, start):
    with Provider() as other:
        private = Agent("private", model=OpenAIModel("local", base_url=other.url))
        members = [Agent("plain"), Agent("named", model="small"), private]
        provider.will([call("transfer_to_agent", agent_name=each.name, task="Go") for each in members], "A", "B", "D")
        other.will("C")
        assert start(Supervisor("top", agents=members, model="large")).answer == "D"
    assert [request.body["model"] for request in provider.requests] == ["large", "large", "small", "large"]
    assert [(request.body["model"], request.headers["Authorization"]) for request in other.requests] == [
        ("local", None)
    ]


@pytest.mark.parametrize(
    ("lines", "path", "header"),
    [
        (
            "OPENAI_BY_AZURE=true OPENAI_BASE_URL={} OPENAI_API_KEY=k-1 OPENAI_MODEL=m OPENAI_API_VERSION=2024-10-21",
            "/openai/deployments/m/chat/completions?api-version=2024-10-21",
            ("api-key", "k-1"),
        ),
        (
            "MODEL_TYPE=ark ARK_BASE_URL={}/api/v3 ARK_API_KEY=k-2 ARK_MODEL=m",
            "/api/v3/chat/completions",
            ("Authorization", "Bearer k-2"),
        ),
    ],
    ids=["azure", "ark"],
)
def test_a_dotenv_file_connects_azure_and_ark(start, reviewer, effects, tmp_path, lines, path, header):
    with Provider() as provider, mock.patch.dict(os.environ):
        (tmp_path / ".env").write_text(lines.format(provider.url.removesuffix("/v1")).replace(" ", "\n"))
        load_dotenv(tmp_path / ".env")
        provider.will(call("budget", amount=5), "Done.")
        run = start(solo())
        reviewer.approve(run.request)
        assert (run.advance().answer, effects) == ("Done.", [5])
    name, key = header
    assert {(each.path, each.headers[name], each.body["model"]) for each in provider.requests} == {(path, key, "m")}
