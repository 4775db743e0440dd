from decimal import Decimal

import pytest

from agents import Agent, PlanExecute, ProgramAgent, tool
from agents.engine import store
from agents.engine.events import Address, Event
from agents.llm.interface import ModelError, ModelUnavailable, ProposedCall
from agents.llm.scripted import call
from agents.models import Run
from agents.views import run_page
from approvals.calls.deadlines import fire_deadlines
from approvals.core.transactions import writing
from tests.support.ledger import AFTER_THE_PAUSE, UP_TO_THE_PAUSE, budget, nested, note, solo
from tests.support.regions import regions
from tests.support.runs import Crash, Driven


def page_of(person, run, query=""):
    return person.client.get(f"/runs/{run.pk}?{query}").context["page"]


def outline(page):
    return [f"{'  ' * row.depth}{row.title}: {row.state}" for row in page.rows.all]


def test_a_waiting_run_shows_each_step_and_opens_at_the_call_that_waits(start, operator, read):
    run = start(nested(), *UP_TO_THE_PAUSE)
    page = page_of(operator, run)
    assert outline(page) == [
        "nested: waiting",
        "  Model: done",
        "  execution: waiting",
        "    Plan, 2 steps: done",
        "    Executor: done",
        "      Model: done",
        "      note: done",
        "      Model: done",
        "    Replan, 1 step left: done",
        "    Executor: waiting",
        "      Model: done",
        "      budget: waiting",
    ]
    assert page.detail.title == "budget"
    assert page.standing.request == run.request
    execution = page.hierarchy.below["execution"]
    assert [node.name for node in execution.members if node.is_here] == ["Executor"]
    assert "Output Not run yet." in read(operator, f"/runs/{run.pk}")


def test_the_page_and_the_list_count_the_other_open_requests(start, operator, reviewer, read):
    run = start(regions(north=[call("budget", amount=1)], south=[call("budget", amount=2)]))
    pages = ("/runs", f"/runs/{run.pk}")
    assert all("1 more request open" in read(operator, page) for page in pages)
    reviewer.approve(run.pending[0])
    assert run.advance().status == "waiting"
    assert not any("more request" in read(operator, page) for page in pages)


def test_a_waiting_run_says_when_changed_code_would_fail_it(start, deploy, operator, read):
    run = start(solo(), call("budget", amount=5), "Done.")
    assert "can no longer go on" not in read(operator, f"/runs/{run.pk}")
    deploy(Agent("solo", tools=[note]), run.model)
    assert "This run can no longer go on. The agent's structure has changed" in read(operator, f"/runs/{run.pk}")


def test_the_answer_stands_beside_what_really_happened(start, operator, reviewer, read):
    run = start(nested(), *UP_TO_THE_PAUSE, *AFTER_THE_PAUSE[:-1], "I allocated it all.")
    reviewer.deny(run.request, "Over the cap")
    text = read(operator, f"/runs/{run.advance().pk}")
    assert "I allocated it all." in text
    assert "note text: first Ran budget Denied by reviewer · Allocate $150,000 Denied" in text
    [(_, items)] = page_of(operator, run).checklists
    assert [item.state for item in items] == ["done", "denied"]


def test_a_call_that_was_sent_back_is_not_counted_as_denied(start, operator, reviewer, read):
    run = start(solo(), call("budget", amount=9), call("budget", amount=5), "Done.")
    reviewer.send_back(run.request, "At most 5")
    reviewer.approve(run.advance().request)
    text = read(operator, f"/runs/{run.advance().pk}")
    assert "Not every call succeeded: 1 sent back." in text
    assert "denied" not in text.lower()


def test_an_edited_call_shows_what_ran_and_what_was_proposed(start, operator, reviewer, read):
    run = start(solo(), call("budget", amount=150_000), "Done.")
    reviewer.edit(run.request, amount=120_000)
    text = read(operator, f"/runs/{run.advance().pk}?step=1.2")
    assert "Edited by reviewer, approved by reviewer · amount: 120,000" in text
    assert "Input amount 120,000" in text
    assert "Before reviewer edited it amount 150,000" in text
    assert "Output allocated 120000" in text


def test_the_plan_marks_a_step_whose_call_was_edited(start, operator, reviewer, read):
    run = start(nested(), *UP_TO_THE_PAUSE, *AFTER_THE_PAUSE)
    reviewer.edit(run.request, amount=120_000)
    [(_, items)] = page_of(operator, run.advance()).checklists
    assert [(item.state, item.was_edited) for item in items] == [("done", False), ("done", True)]
    assert f"{items[1].text} edited" in read(operator, f"/runs/{run.pk}")


def test_amounts_have_separators_and_order_numbers_do_not(start, operator, read):
    @tool(approval=False)
    def refund(order: str, amount: Decimal) -> dict[str, Decimal]:
        """Refund an order."""
        return {"balance_left": 500_000 - amount}

    run = start(Agent("shop", tools=[refund]), call("refund", order="100234", amount=150_000), "Done.")
    text = read(operator, f"/runs/{run.pk}?step=1.2")
    assert "amount: 150,000, order: 100234" in text
    assert 'Input amount 150,000 order "100234"' in text
    assert "Output balance_left 350,000" in text


def test_a_replan_shows_what_it_added_and_dropped(start, operator):
    plans = call("plan", steps=["A", "B", "C"]), "Did A.", call("plan", steps=["D", "C"]), call("note", text="d")
    page = page_of(operator, start(PlanExecute("p", tools=[note]), *plans, ModelUnavailable("Away.")))
    [(_, items)] = page.checklists
    assert [(item.text, item.change) for item in items] == [("A", ""), ("B", "dropped"), ("D", "added"), ("C", "")]
    assert "1 added, 1 dropped" in [row.note for row in page.rows.all]
    assert outline(page)[-1] == "  C: planned"
    assert page.standing.label == "No worker"


def test_a_written_plan_shows_its_refusal_and_the_line_that_makes_each_call(start, operator, read):
    run = start(ProgramAgent("writer", tools=[budget]), "import os", "```python\nx = budget(amount=5)\n```")
    page = page_of(operator, run)
    assert outline(page)[1:4] == ["  Written plan: done", "  Plan refused: invalid", "  Written plan: done"]
    assert page.rows.all[3].note == "x = budget(amount=5)"
    assert "Input x = budget(amount=5) amount 5" in read(operator, f"/runs/{run.pk}")
    assert "Reply written by the model import os" in read(operator, f"/runs/{run.pk}?step=1.1")


def test_a_step_shows_what_the_model_was_sent_and_what_a_supervisor_asked(start, operator, reviewer, read):
    run = start(nested(), *UP_TO_THE_PAUSE, *AFTER_THE_PAUSE)
    reviewer.approve(run.request)
    path = f"/runs/{run.advance().pk}"
    assert "Was asked Set the project up Answered The plan is over. Merged answer All done." in read(operator, path)
    assert "as written by nested Set the project up" in read(operator, f"{path}?step=1.2")
    assert "tool noted first" in read(operator, f"{path}?step=1.2.3.3")
    assert '"content": "noted first"' in read(operator, f"{path}?step=1.2.3.3&view=json")
    assert page_of(operator, run, "step=9.9").detail.title == "nested"


def test_every_kind_of_step_opens_and_its_text_stays_text(start, operator):
    markup = "<img src=x>\u202e"
    replies = call("transfer_to_agent", agent_name=markup, task="x"), UP_TO_THE_PAUSE[0], markup
    calls = [ProposedCall(markup, markup), call("note", text=markup), call("budget", amount=1, memo=markup)]
    run = start(nested(), *replies, call("plan", steps=[markup, markup]), calls, task=markup)
    with writing():
        unknown = [
            Event.new("from.the_future", where, said=markup) for where in (Address(), Address("1.9", ("nested",)))
        ]
        store.append(store.lock(run.pk), unknown)
    page = page_of(operator, run)
    assert {"Transfer refused", "Plan refused", "from.the_future"} <= {row.title for row in page.rows.all}
    for step in page.trace.steps:
        for view in ("", "json"):
            response = operator.client.get(f"/runs/{run.pk}", {"step": step.id, "view": view})
            assert response.context["page"].detail.step.id == step.id
            assert "<img src=x" not in response.text
            assert "\u202e" not in response.text


def test_an_interrupted_call_says_that_its_outcome_is_unknown(start, operator, read):
    @tool(approval=False)
    def pay() -> None:
        """Pay."""
        raise Crash

    run = start(solo(pay), call("pay"), advance=False)
    with pytest.raises(Crash):
        run.advance()
    text = read(operator, f"/runs/{run.take_back().advance().pk}")
    assert "Outcome unknown. The call was interrupted: the worker stopped during the call. It may have taken" in text
    assert page_of(operator, run).standing.request.kind == "recovery"


def test_a_failed_run_opens_at_the_failing_step_and_is_retried_once(start, operator, auditor, read):
    run = start(solo(), call("lookup"), ModelError("The key was refused."), "Done.")
    assert page_of(operator, run).detail.step.id == "1.3"
    assert "Retry" not in read(auditor, f"/runs/{run.pk}")
    assert auditor.client.post(f"/runs/{run.pk}/retry").status_code == 403
    first, second = (operator.client.post(f"/runs/{run.pk}/retry") for _ in range(2))
    assert first.url == second.url == run.retry.get_absolute_url()
    assert "Retry of Do the task." in read(operator, first.url)
    assert "Retried as" in read(operator, f"/runs/{run.pk}")
    assert not page_of(operator, run).retry


def test_a_failed_run_says_what_a_retry_repeats_and_the_retry_keeps_to_it(
    start, deploy, operator, reviewer, read, effects
):
    turn = [call("note", text="a"), call("note", text="b"), call("budget", amount=1), call("budget", amount=2)]
    run = start(solo(), turn, "Done.")
    first, second = run.pending
    reviewer.deny(first)
    run.advance()
    reviewer.approve(second)
    deploy(Agent("solo"), run.model)  # which fails the run, since it has lost the tool
    assert run.advance().status == "failed"
    deploy(solo(), run.model)
    text = read(operator, f"/runs/{run.pk}")
    assert "Not repeated note \N{MULTIPLICATION SIGN} 2" in text
    assert "Still refused budget Still to run budget · any approval is asked for again" in text
    operator.client.post(f"/runs/{run.pk}/retry")
    assert Driven(run.retry).advance().request.values["amount"] == 2
    assert effects == ["a", "b"]


def test_a_call_without_a_result_says_why_in_a_sentence(start, operator, reviewer, rule, read, clock):
    rule("block", tool="note", name="No notes")
    rule("review", tool="budget", expires_in=60)
    run = start(solo(), [call("note", text="a"), call("budget", amount=1), call("budget", amount=2)], "Done.")
    reviewer.deny(run.pending[0], "Over the cap")
    clock.advance(61)
    fire_deadlines()
    run.advance()
    blocked, denied, expired = (read(operator, f"/runs/{run.pk}?step=1.{number}") for number in (2, 3, 4))
    assert "Output It did not run. The rule" in blocked
    assert "Output reviewer denied it, so it did not run. What the model was told, word for word Denied:" in denied
    assert "Output Nobody decided in time, so it did not run." in expired


def test_markdown_is_drawn_in_a_handover_and_left_out_of_a_row(start, operator):
    replies = UP_TO_THE_PAUSE[0], call("plan", steps=["A"]), "- **Did** `A`", call("respond", response="**Over**"), "."
    run = start(nested(), *replies)
    assert "<strong>Over</strong>" in operator.client.get(f"/runs/{run.pk}").text
    assert "Did A" in [row.note for row in page_of(operator, run).rows.all]


def test_the_middle_of_a_long_prompt_is_one_link_away(start, operator, read):
    run = start(solo(), [call("note", text=f"n{number}") for number in range(50)], "Done.")
    text = read(operator, f"/runs/{run.pk}?step=1.52")
    assert "11 more messages are in the full record" in text
    assert ("noted n3 " in text, "noted n49" in text) == (False, True)
    assert '"noted n3"' in read(operator, f"/runs/{run.pk}?step=1.52&view=json")


def test_an_update_reads_only_the_events_that_are_new(start, reviewer):
    run = start(solo(), call("budget", amount=5), "Done.")
    waiting = Run.objects.get()
    before = run_page.journal_of(waiting)
    reviewer.approve(run.request)
    after = run_page.journal_of(Run.objects.get(pk=run.advance().pk))
    assert list(after) == run.journal
    assert after[len(before) - 1] is before[-1]
    assert run_page.journal_of(waiting) == before


def test_a_journal_larger_than_the_cache_is_kept_until_another_is_read(start, monkeypatch):
    monkeypatch.setattr(run_page, "EVENT_OVERHEAD", run_page.MAX_SIZE)
    waiting = Run.objects.get(pk=start(solo(), call("budget", amount=5)).pk)
    before = run_page.journal_of(waiting)
    assert run_page.journal_of(waiting)[0] is before[0]
    run_page.journal_of(Run.objects.get(pk=start(solo(), "Done.").pk))
    assert run_page.journal_of(waiting)[0] is not before[0]


def test_only_an_operators_post_cancels(start, operator, reviewer, read):
    run = start(solo(), call("budget", amount=5))
    assert operator.client.get(f"/runs/{run.pk}/cancel").status_code == 405
    assert reviewer.client.post(f"/runs/{run.pk}/cancel").status_code == 403
    assert run.status == "waiting"
    text = read(operator, operator.client.post(f"/runs/{run.pk}/cancel").url)
    assert "Cancelled by operator." in text
    assert run.outcomes == ["cancelled"]


def test_cancelling_too_late_says_so(start, operator, read):
    run = start(solo(), "Done.")
    assert "This run has already completed." in read(operator, operator.client.post(f"/runs/{run.pk}/cancel").url)


def test_a_follow_up_links_the_two_runs_for_those_who_may_see_both(start, operator, reviewer, read):
    run = start(solo(), call("budget", amount=5), "Done.", task="First")
    reviewer.approve(run.request)
    path = f"/runs/{run.advance().pk}"
    assert "Write the message first." in operator.client.post(path, {"task": " "}).text
    assert reviewer.client.post(path, {"task": "Second"}).status_code == 403
    following = operator.client.post(path, {"task": "Second"}).url
    assert Run.objects.get(follows=run.pk).get_absolute_url() == following
    assert "Follows First" in read(operator, following)
    assert "Followed by Second" in read(operator, path)
    assert "Second" not in read(reviewer, path)


def test_an_update_needs_the_number_of_an_event(start, operator):
    path = f"/runs/{start(solo(), 'Done.').pk}/update?after="
    assert [operator.client.get(path + after).status_code for after in ("x", "-1", "0", "999")] == [422, 422, 200, 200]
