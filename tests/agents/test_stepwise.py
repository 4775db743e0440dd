import subprocess
import sys

import pytest

from agents import ask_human, registry
from agents.llm.scripted import ScriptedModel, call
from agents.stepwise import Refusal, execute_stepwise, resume_from_checkpoint
from approvals.audit.models import Action, Entry
from approvals.calls.models import Request
from tests.support.ledger import solo
from tests.support.regions import regions


@pytest.fixture
def stops(reviewer, effects, monkeypatch):
    monkeypatch.setattr(registry, "registered", {})
    return lambda *replies: execute_stepwise(solo(ask_human, model=ScriptedModel(*replies)), "Do the task.")


def test_it_stops_at_each_request_and_audits_the_decision(stops, effects):
    (first,) = stops(call("budget", amount=1), call("budget", amount=2), call("budget", amount=3), "Done.")
    assert (first.status, first.pending.arguments["amount"], first.result, effects) == ("waiting", 1, None, [])
    (second,) = resume_from_checkpoint(first, approve=True, by="reviewer")
    (third,) = resume_from_checkpoint(second, approve=False, by="reviewer", reason="No")
    (last,) = resume_from_checkpoint(third, approve=True, by="reviewer", arguments={"amount": 30})
    assert (last.status, last.pending, last.result, effects) == ("completed", None, "Done.", [1, 30])
    assert set(Entry.objects.filter(action=Action.DECISION_MADE).values_list("actor", "via")) == {
        ("reviewer", "script")
    }


def test_resuming_twice_has_one_effect(stops, effects):
    (stop,) = stops(call("budget", amount=1), call("budget", amount=2))
    list(resume_from_checkpoint(stop, approve=True, by="reviewer"))
    with pytest.raises(Refusal, match="already approved by reviewer"):
        resume_from_checkpoint(stop, approve=True, by="reviewer")
    assert effects == [1]


@pytest.mark.parametrize(
    "options",
    [
        {"approve": "no", "by": "reviewer"},
        {"approve": True},
        {"approve": True, "by": "nobody"},
        {"approve": True, "by": "operator"},
        {"arguments": {"amount": 2}, "by": "reviewer"},
    ],
)
def test_an_unclear_decision_is_refused(stops, operator, options):
    (stop,) = stops(call("budget", amount=1))
    with pytest.raises(Refusal):
        resume_from_checkpoint(stop, **options)
    assert list(resume_from_checkpoint(stop)) == [stop]


def test_it_goes_on_after_a_decision_made_elsewhere(stops, reviewer):
    iterator = stops(call("ask_human", question="Which?"), call("budget", amount=1), "Done.")
    resume_from_checkpoint(next(iterator), answer="This one", by="reviewer")
    reviewer.approve(Request.objects.get(pk=next(iterator).pending.id))
    assert [stop.result for stop in iterator] == ["Done."]


def test_another_process_resumes_a_checkpoint(installation):
    def python(code, stdin=""):
        command = [sys.executable, "-c", f"from agents.stepwise import *\nprint({code})"]
        return subprocess.check_output(command, input=stdin, text=True, env=installation.env, cwd=installation.folder)

    task = "Allocate $20,000 from marketing to Spring."
    saved = python(f"next(execute_stepwise('project_manager', {task!r})).model_dump_json()")
    installation.command("adduser", "reviewer", "--role", "reviewer")
    assert "$180,000 left" in python("next(resume_from_checkpoint(input(), True, by='reviewer')).result", saved)


def test_it_can_ask_and_send_back(stops):
    (stop,) = stops(call("budget", amount=300), "It was lost.", call("budget", amount=150))
    with pytest.raises(Refusal, match="nothing else"):
        resume_from_checkpoint(stop, approve=True, ask="Why?", by="reviewer")
    (stop,) = resume_from_checkpoint(stop, ask="Why?", by="reviewer")
    assert [(each.by, each.text) for each in stop.pending.thread] == [("reviewer", "Why?"), (None, "It was lost.")]
    (stop,) = resume_from_checkpoint(stop.model_dump_json(), send_back="Half of it", by="reviewer")
    assert stop.pending.arguments["amount"] == 150


def test_each_request_of_parallel_members_is_a_stop(deploy, reviewer, effects):
    agent = deploy(regions(north=[call("budget", amount=1)], south=[call("budget", amount=2)]))
    checkpoint, approved = next(execute_stepwise(agent, "Pay.")), []
    while checkpoint.pending:
        approved.append(checkpoint.pending.arguments["amount"])
        checkpoint = next(resume_from_checkpoint(checkpoint.model_dump_json(), approve=True, by="reviewer"))
        assert effects == approved
    assert (checkpoint.result, sorted(effects)) == ("regions is done", [1, 2])
