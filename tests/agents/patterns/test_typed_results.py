import io
import json
from decimal import Decimal

import pytest
from django.core.management import call_command
from pydantic import BaseModel, RootModel, field_validator

from agents import Agent, PlanExecute, ProgramAgent, Supervisor, actions, tool
from agents.llm.interface import ProposedCall
from agents.llm.scripted import ScriptedModel, call
from agents.tools.errors import DefinitionError
from approvals.audit.models import Action, Entry
from tests.support.ledger import budget, nested, solo
from tests.support.runs import Crash, Driven


class Report(BaseModel):
    total: int
    risks: list[str] = []


class Other(BaseModel):
    name: str


GOOD, BAD, RESULT = call("final_answer", total=3), call("final_answer", total="lots"), {"total": 3, "risks": []}


def test_a_result_is_sent_back_twice_and_then_is_data_everywhere(start, operator):
    run = start(solo(output=Report), BAD, "It is 3.", GOOD)
    state = operator.api("GET", f"/runs/{run.pk}").json()
    assert (state["output"], json.loads(state["answer"]), state["calls"]) == (RESULT, RESULT, [])
    assert "total: Input should be a valid integer" in run.results[0]
    assert [prompt.must_call for prompt in run.model.prompts] == [False, False, True]
    assert "reply in text" not in run.last_prompt("solo")
    assert run.journal[-1].view()["data"]["output"] == RESULT
    assert json.loads(Entry.objects.get(action=Action.RUN_FINISHED).data["output"]) == RESULT
    assert '</dt><dd><span class="number">3<' in operator.client.get(f"/runs/{run.pk}").text
    follow_up = start(solo(), '{"total": 4}', follows=run.pk)
    assert (json.loads(follow_up.model.prompts[0].messages[2]["content"]), follow_up.output_data) == (RESULT, None)


@pytest.mark.parametrize(
    "reply",
    [BAD, "Three.", call("final_answer", total=True), ProposedCall("final_answer", "{"), [GOOD, BAD]],
    ids=["type", "text", "boolean", "json", "two"],
)
@pytest.mark.parametrize("pattern", [Agent, PlanExecute])
def test_a_third_bad_result_fails_the_run_and_a_retry_tries_again(start, operator, pattern, reply):
    run = start(pattern("typed", output=Report), reply, reply, reply, GOOD)
    assert (run.status, run.output_data, run.answer) == ("failed", None, "")
    assert "final_answer in 3 tries" in run.error
    assert Driven(actions.retry_run(run.pk, by=operator.actor)).advance().output_data == RESULT


def test_a_result_that_comes_with_calls_is_sent_back_and_they_pass_the_gate(start, reviewer, effects):
    run = start(solo(output=Report), [call("final_answer", total=9), call("budget", amount=5)], GOOD)
    reviewer.deny(run.request)
    assert (run.advance().output_data, effects) == (RESULT, [])
    assert ["before their results" in run.results[0], run.results[1].startswith("Denied")] == [True, True]


def test_a_supervisor_gets_a_planners_result_as_json_and_has_none_of_its_own(start):
    down = [call("transfer_to_agent", agent_name="execution", task="Go"), call("plan", steps=["Look"]), "Looked."]
    run = start(nested(output=Report), *down, call("respond", response="3"), GOOD, "It is 3.")
    assert (json.loads(run.results[0]), run.answer, run.output_data) == (RESULT, "It is 3.", None)
    offered = [[each["name"] for each in prompt.tools] for prompt in run.model.prompts[1:3]]
    assert offered == [["plan", "final_answer"], ["lookup", "note", "budget"]]
    assert "`respond`" not in run.model.prompts[1].messages[0]["content"]


def test_decimals_are_exact_and_a_number_is_finite(start):
    class Money(BaseModel):
        amount: Decimal
        rate: float = 0

    exact = ProposedCall("final_answer", '{"amount": 12345678901234567890.123456789}')
    run = start(Supervisor("s", agents=[solo()], output=Money), call("final_answer", amount=1, rate="NaN"), exact)
    assert run.output_data == {"amount": "12345678901234567890.123456789", "rate": 0}


@pytest.mark.parametrize(
    ("before", "after", "last", "output"),
    [
        (Other, None, "Done.", None),
        (Other, Report, GOOD, RESULT),
        (None, Report, GOOD, RESULT),
    ],
)
def test_what_was_refused_stays_refused_when_output_changes_during_a_wait(
    start, deploy, reviewer, effects, before, after, last, output
):
    run = start(solo(output=before), GOOD, [GOOD, call("budget", amount=5)], last)
    deploy(solo(output=after), run.model)
    reviewer.approve(run.request)
    assert (run.advance().status, run.output_data, effects) == ("completed", output, [5])


def test_a_validator_is_the_authors_code(start):
    faults = [KeyError("oops"), Crash()]

    class Checked(Report):
        @field_validator("total")
        @classmethod
        def check(cls, total):
            if faults:
                raise faults.pop(0)
            return total

    run = start(solo(output=Checked), GOOD, GOOD, advance=False)
    with pytest.raises(Crash):
        run.advance()
    assert run.user_code == "the validation of Checked"
    assert (run.take_back().advance().output_data, len(run.model.prompts)) == (RESULT, 2)
    assert "KeyError" in run.results[0]


def test_mistakes_in_the_definition_stop_start_up():
    @tool
    def final_answer() -> None: ...

    assert Agent("a", tools=[final_answer]).tools
    for define, said in [
        (lambda: Agent("a", tools=[final_answer], output=Report), "Rename that tool"),
        (lambda: Agent("a", output=dict), "BaseModel"),
        (lambda: Agent("a", output=RootModel[list[int]]), "must have fields"),
        (lambda: ProgramAgent("a", tools=[budget], output=Report), "no option 'output'"),
        (lambda: Supervisor("a", agents=[solo()], output=Report, attach_code=True), "field for code"),
    ]:
        with pytest.raises(DefinitionError, match=said):
            define()


def test_the_terminal_prints_its_fields(deploy, operator):
    deploy(solo(output=Report), ScriptedModel(BAD, GOOD))
    call_command("run", "solo", "Report.", "--as", "operator", stdout=(printed := io.StringIO()))
    assert "refused: total" in printed.getvalue()
    assert printed.getvalue().endswith("Completed:\n  total: 3\n  risks: []\n")
