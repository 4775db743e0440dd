"""Runs that 0.1.0 left waiting go on as it judged their replies, whatever this release would make of those."""

import sqlite3
from contextlib import closing

from tests.releases.verdicts.record import ENVIRONMENT, HERE
from tests.support.servers import require_usd
from tests.support.waiting import eventually


def test_they_finish_as_they_began_and_so_does_every_sample_of_the_examples(installation):
    require_usd()
    (data := installation.folder / "data").mkdir()
    with closing(sqlite3.connect(data / "sayso.sqlite3")) as database:
        database.executescript((HERE / "0.1.0.sql").read_text())
        waiting = {agent for (agent,) in database.execute("SELECT agent FROM agents_run WHERE status = 'waiting'")}
    assert waiting >= {"wrapped", "long", "leaky", "program", "project_manager", "email_agent", "chat_usd"}
    installation.env |= ENVIRONMENT
    installation.serve()
    token = installation.token("approver", "reviewer", "operator")

    def listed(path):
        return installation.api(token, path)[1]["items"]

    def approve_until_all_have_ended():
        statuses = {run["status"] for run in listed("/runs")}
        if not statuses & {"queued", "running"}:
            # One for each agent: the samples of Chat USD share a stage, and each change makes the others ask again.
            for request in {each["path"][0]: each for each in listed("/requests?status=pending")}.values():
                approval = {"action": "approve", "digest": request["digest"]}
                installation.api(token, f"/requests/{request['id']}/decisions", approval)
        return statuses <= {"completed", "failed"}

    eventually(approve_until_all_have_ended, 120)

    runs = listed("/runs")
    assert [(run["agent"], run["error"]) for run in runs if run["status"] != "completed"] == []
    answers = {run["agent"]: run["answer"] for run in runs}
    assert [answers[name] for name in ("wrapped", "long", "leaky")] == [
        "2 steps are done.",
        "25 steps are done.",
        "Done.",
    ]
    assert answers["program"].startswith("The plan's result is a tool call written as text. That call did not run.")
    assert [answer for run in runs if "cannot handle" in (answer := run["answer"])] == []
    paid = sorted((installation.folder / "effects.txt").read_text().splitlines())
    assert paid == ["leaky", "long: Step number 2", "program", "wrapped: Pay"]
