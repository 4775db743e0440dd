from dataclasses import replace
from datetime import timedelta
from itertools import combinations_with_replacement

import pytest
from django.utils import timezone

from agents import ModelError
from agents.engine.events import EventType
from agents.llm.scripted import call
from agents.views.timeline import Rows
from agents.views.trace import Trace
from tests.support.ledger import AFTER_THE_PAUSE, UP_TO_THE_PAUSE, nested, solo
from tests.support.regions import Gate, regions, waiting_in
from tests.support.waiting import eventually

NOW = timezone.now()


def rows_of(journal):
    ending = journal[-1].data["status"] if journal[-1].type == EventType.RUN_FINISHED else None
    return Rows(Trace(journal, ending), NOW, worked=timedelta(), messages={})


def paced(journal, wait):
    """Each reply and each call takes two seconds, each decision takes `wait`, and nothing else takes any time."""
    takes = {EventType.MODEL_FINISHED: 2, EventType.TOOL_FINISHED: 2, EventType.REQUEST_CLOSED: wait.total_seconds()}
    at = NOW
    return [replace(entry, at=(at := at + timedelta(seconds=takes.get(entry.type, 0)))) for entry in journal]


@pytest.mark.parametrize("late", [0, 5], ids=["in order", "some written late"])
@pytest.mark.parametrize("lanes", [False, True], ids=["in sequence", "in lanes"])
def test_the_rows_at_any_event_and_the_update_from_there_are_the_rows_at_any_later_one(start, reviewer, late, lanes):
    scripts = {"north": [call("budget", amount=1)], "west": [], "south": [call("lookup")]}
    team = regions(options={"requires": {"west": ["north"]}}, **scripts)
    run = start(team) if lanes else start(nested(), *UP_TO_THE_PAUSE, *AFTER_THE_PAUSE)
    reviewer.approve(run.request)
    journal = paced(run.advance().journal, timedelta(hours=1))
    if late:
        journal[-late] = replace(journal[-late], at=journal[-late].at - timedelta(minutes=30))
    moments = [(count, rows_of(journal[:count])) for count in range(1, len(journal) + 1)]
    for (seq, earlier), (_, later) in combinations_with_replacement(moments, 2):
        shown = [row for row in earlier.all if row.state != "planned"]
        for before, row in later.changed_after(seq):
            ids = [each.id for each in shown]
            if row.id in ids:
                shown[ids.index(row.id)] = row
            else:
                shown.insert(ids.index(before) + 1 if before else 0, row)
        assert shown == later.all


def test_an_update_to_a_long_trace_is_a_few_rows(start):
    journal = paced(start(solo(max_turns=50), *[call("lookup")] * 40, "Done.").journal, timedelta())
    sizes = [len(rows_of(journal[: end + 1]).changed_after(end)) for end in range(150, 200)]
    assert sorted(sizes)[-2] <= 4  # all but the one at which the axis grows


def test_a_long_wait_is_a_short_break_and_is_not_work(start, reviewer):
    run = start(solo(), call("budget", amount=5), "Done.")
    reviewer.approve(run.request)
    rows = rows_of(paced(run.advance().journal, timedelta(days=3)))
    whole = rows.timeline.start, rows.timeline.end
    assert (rows.timeline.worked(*whole), rows.times()[1]) == (timedelta(seconds=6), timedelta(days=3))
    _, model, budget, answer = rows.all
    wait, work = budget.bars
    assert (wait.waiting, work.waiting, budget.timing) == (True, False, "2 s")
    assert wait.width < 10 < work.width == model.bars[0].width
    assert round(answer.bars[0].x + answer.bars[0].width) == 100


def test_a_lane_that_waits_is_hatched_while_the_one_beside_it_works(start, reviewer, clock):
    gate = Gate()
    run = start(regions(north=[call("budget", amount=1)], south=[lambda _: gate.wait() or "Ok."]), advance=False)
    with gate.holding(run):
        request = eventually(lambda: waiting_in(run, "north"))
        states = {row.title: row.state for row in rows_of(run.journal).all if row.kind == "agent"}
        assert states == {"regions": "running", "north": "waiting", "south": "running"}
        clock.advance(60)
        reviewer.approve(request)
        eventually(lambda: run.journal[-1].type == EventType.AGENT_FINISHED)
        clock.advance(60)
    north, south = (row for row in rows_of(run.journal).all if row.is_lane)
    assert [round(bar.width, -1) for bar in north.bars if bar.waiting] == [50]
    assert [(bar.waiting, round(bar.width, -1)) for bar in south.bars] == [(False, 100)]


def test_only_the_lane_that_failed_is_shown_as_failed(start):
    gate = Gate()
    run = start(
        regions(north=[call("budget", amount=1)], south=[lambda _: gate.wait() or ModelError("No.")]), advance=False
    )
    with gate.holding(run):
        eventually(lambda: run.pending)
    assert [row.state for row in rows_of(run.journal).all if row.is_lane] == ["cancelled", "failed"]
    assert Trace(run.journal, "failed").current.id == "1.4.1"
