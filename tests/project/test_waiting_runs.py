import pytest
from django.db import connection

from agents import Agent, actions
from agents.llm.scripted import call
from hitl_project.doctor.waiting_runs import replay_all
from tests.support.ledger import lookup, solo
from tests.support.regions import regions


def test_a_run_that_ends_during_the_check_is_not_named(start, deploy, operator):
    runs = [start(solo(), call("budget", amount=amount), "Done.") for amount in (5, 6)]
    deploy(Agent("solo", tools=[lookup]), runs[0].model)
    assert replay_all(lambda finding: None).text.startswith("2 of 2")

    def cancel_the_other(finding):
        for run in runs:
            if str(run.pk) not in finding.text:
                actions.cancel_run(run.pk, by=operator.actor)

    assert replay_all(cancel_the_other).text.startswith("1 of 2")


@pytest.mark.postgresql
def test_the_check_outlasts_the_connection_that_a_parallel_turn_gave_back(start, deploy):
    run = start(regions(north=[call("budget", amount=1)], south=[call("budget", amount=2)]))
    deploy(regions(north=[], west=[]), run.model)
    summary = replay_all(lambda finding: connection.pool.drain())  # as the pool does with one that stays idle
    assert summary.text == "1 of 1 unfinished runs would fail with this code."
