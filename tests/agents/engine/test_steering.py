"""A message reaches every later model request, and decides nothing."""

import pytest
from django.utils.html import strip_tags

from agents import ProgramAgent, actions
from agents.engine import store
from agents.engine.events import EventType
from agents.engine.prompt_store import PromptStore
from agents.erasure.actions import erase
from agents.examples.demo import CANNOT_FOLLOW
from agents.llm.interface import ModelError, ModelUnavailable
from agents.llm.scripted import call
from agents.models import Run
from approvals.audit.models import Action, Entry
from approvals.audit.sentences import sentence
from approvals.core.errors import Forbidden
from tests.support.ledger import AFTER_THE_PAUSE, UP_TO_THE_PAUSE, budget, nested, solo
from tests.support.people import Person
from tests.support.regions import Gate, regions
from tests.support.runs import Driven
from tests.support.waiting import eventually

TEXT = "Answer in Dutch"
PAY = call("budget", amount=5)


def send(person, run, text=TEXT):
    return person.api("POST", f"/runs/{run.pk}/messages", {"text": text})


def heard(run):
    return [str(prompt.messages).count(TEXT) for prompt in run.model.prompts]


def test_it_reaches_every_level_and_leaves_the_request_open(start, operator, reviewer):
    run = start(nested(), *UP_TO_THE_PAUSE, "Because.", *AFTER_THE_PAUSE)
    request = run.request
    assert send(operator, run).json()["data"] == {"by": "operator", "text": TEXT}
    assert (run.status, run.request.digest) == ("waiting", request.digest)
    reviewer.ask(request, "Why?")
    run.answer_questions()
    reviewer.approve(request)
    assert (run.advance().status, heard(run)) == ("completed", [0] * 6 + [1] * 4)
    assert send(operator, run).status_code == 409


def test_it_keeps_its_place_and_is_stored_once(start, operator, reviewer):
    run = start(solo(), [PAY, call("lookup")], call("lookup"), call("budget", amount=6), "Done.")
    for text in (TEXT, "Be brief"):
        send(operator, run, text)
        reviewer.approve(run.request)
        run.advance()
    *_, before, last = (prompt.messages for prompt in run.model.prompts)
    assert last[: len(before)] == before
    assert "".join(turn["role"][0] for turn in last) == "suattauatatau"
    assert sum(event.payload.count(TEXT) for event in run.journal) == 2


def test_one_that_overtakes_a_prepared_request_is_in_it(start, operator):
    late = [TEXT + " 4111"]

    def redact(messages):
        if late:
            actions.send_message(Run.objects.get().pk, late.pop(), by=operator.actor)
        return [{**each, "content": each["content"].replace("4111", "[card]")} for each in messages]

    run = start(solo(prepare_messages=redact), call("lookup"), "Done.")
    assert (heard(run), "4111" in run.last_prompt("solo")) == ([1, 1], False)
    stored = [PromptStore(run.journal).unpack(each) for each in run.journal if each.type == EventType.MODEL_STARTED]
    assert stored == [prompt.messages for prompt in run.model.prompts]


def test_one_that_overtakes_a_request_of_one_branch_leaves_every_stored_prompt_readable(start, operator):
    gate = Gate()

    def redact(messages):
        if not gate.reached.is_set():
            gate.wait()
        return [{**each, "content": each["content"].replace("4111", "[card]")} for each in messages]

    def reply(prompt):
        assert gate.reached.wait(30)
        actions.send_message(run.pk, f"{TEXT} 4111", by=operator.actor)
        return call("lookup")

    agent = regions(north=[call("lookup")], south=[reply])
    agent.members["north"].prepare_messages = redact
    run = start(agent, advance=False)
    with gate.holding(run):  # and meanwhile south stores pieces that north's first request has too
        eventually(lambda: any(event.type == EventType.AGENT_FINISHED for event in run.journal))
    told = [str(prompt.messages) for prompt in run.model.asked("north")]
    assert (run.status, [f"{TEXT} [card]" in each for each in told]) == ("completed", [True, True])
    for name in ("regions", "north", "south"):
        own = (each for each in run.journal if each.type == EventType.MODEL_STARTED and each.address.path[-1] == name)
        assert list(map(PromptStore(run.journal).unpack, own)) == [prompt.messages for prompt in run.model.asked(name)]


def test_it_is_in_a_try_after_an_outage_in_a_retry_and_in_a_follow_up(start, operator):
    run = start(solo(), ModelUnavailable("It is overloaded."), ModelError("No."), "Done.")
    send(operator, run)
    assert store.latest([run.pk])[run.pk].type == EventType.MODEL_FAILED  # from which pages say why it waits
    assert run.skip_the_wait().advance().status == "failed"
    retry = Driven(actions.retry_run(run.pk, by=operator.actor)).advance()
    assert (retry.status, retry.senders, heard(run)) == ("completed", ["operator"], [0, 1, 1])
    assert heard(start(solo(), "Done.", follows=retry.pk)) == [1]


def test_a_written_plan_goes_on_without_it_and_a_new_plan_has_it(start, operator, reviewer):
    plans = [f"```python\nbudget(amount={amount})\n```" for amount in (5, 4)]
    run = start(ProgramAgent("writer", tools=[budget], max_replans=1), *plans)
    send(operator, run)
    reviewer.deny(run.request, "Less")
    send(operator, run.advance(), "Too late")
    assert "not read yet" in operator.client.get(f"/runs/{run.pk}").text
    reviewer.approve(run.request)
    page = operator.client.get(f"/runs/{run.advance().pk}?step=m2").text
    assert (heard(run), page.count("never read"), "No model read it." in page) == ([0, 1], 1, True)


def test_who_may_send_and_what(start, operator, bot, reviewer, finance1, auditor, monkeypatch):
    given = {"by": bot, "on_behalf_of": "finance1", "secrets": {"key": "hunter2-hunter2"}, "key": "nightly"}
    run = start(solo(), PAY, **given)
    people = (operator, bot, finance1, reviewer, auditor, Person("other", "service"))
    assert [send(each, run).status_code for each in people] == [201, 201, 201, 403, 403, 404]
    bad = (" ", "a\0", "x" * 4001, "Use hunter2-hunter2")
    assert [send(operator, run, text).status_code for text in bad] == [422, 422, 413, 422]
    monkeypatch.setattr(actions, "MAX_MESSAGES", 3)
    assert (send(operator, run).status_code, Entry.objects.filter(action=Action.RUN_MESSAGE).count()) == (409, 3)
    assert start(solo(), **given, advance=False).pk == run.pk
    assert run.request.facts.values["requester"] == "finance1"  # whose totals a limit charges


@pytest.mark.parametrize("approvals", [1, 2])
def test_the_sender_counts_as_a_starter_from_then_on(start, rule, starter, reviewer, finance1, effects, approvals):
    rule("review", allow_starter=False, approvals=approvals)
    run = start(solo(), PAY, call("budget", amount=6))
    starter.approve(run.request)
    send(starter, run)
    assert (run.advance().status, effects) == ("waiting", [])
    assert Entry.objects.filter(action=Action.APPROVAL_UNCOUNTED).count() == 1
    for _ in ("the open request", "a later one"):
        with pytest.raises(Forbidden, match="sent this run a message"):
            starter.approve(run.request)
        assert starter.user in run.request.barred.all()
        for person in [reviewer, finance1][:approvals]:
            person.approve(run.request)
        run.advance()
    assert effects == [5, 6]


def test_an_approval_stands_where_starters_may_approve(start, starter, effects):
    run = start(solo(), PAY, "Done.")
    starter.approve(run.request)
    send(starter, run)
    assert (run.advance().status, effects) == ("completed", [5])


def test_its_values_are_a_persons_words(start, operator):
    run = start(solo(), call("budget", amount=7250), advance=False)
    send(operator, run, "Make it 7250")
    assert [place["kind"] for place in run.advance().request.origins["amount"]] == ["person"]


@pytest.mark.parametrize("name", ["project_manager", "email_agent", "refund_agent"])
def test_a_demo_model_goes_on_and_says_that_it_cannot_follow(start_sample, operator, name):
    plain, run = start_sample(name), start_sample(name, advance=False)
    send(operator, run)
    assert [each.arguments for each in run.advance().pending] == [each.arguments for each in plain.pending] != []
    assert any(CANNOT_FOLLOW in event.data.get("text", "") for event in run.journal)


def test_a_transcript_has_what_the_viewer_may_see_and_erasure_takes_messages(start, operator, reviewer, admin):
    first = start(solo(), "First answer.", task="First task", advance=False)
    send(operator, first)
    second = start(solo(), "Second answer.", task="Second task", follows=first.advance().pk)
    third = start(solo(), PAY, "Done.", follows=second.pk)

    def transcript(person):
        return person.client.get(f"/runs/{third.pk}").text.partition("Conversation so far")[2].partition("</details")[0]

    in_order = ["First task", TEXT, "First answer.", "Second task", "Second answer."]
    assert (sorted(in_order, key=transcript(operator).index), transcript(reviewer)) == (in_order, "")
    assert TEXT in sentence(Entry.objects.get(action=Action.RUN_MESSAGE))
    reviewer.approve(third.request)
    third.advance()
    erase([first.number], by=admin.actor, reason="Asked to", follow_ups=False)
    assert ["has been erased" in transcript(operator), TEXT in transcript(operator)] == [True, False]
    erased = Entry.objects.get(action=Action.RUN_MESSAGE)
    assert (strip_tags(sentence(erased)), "text" in erased.data) == ("operator sent a message to a run of solo.", False)
