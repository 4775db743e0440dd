"""Each folder here was recorded from a release. What it stored still opens, and what it offered is still there."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from hitl_project.api import api
from tests.releases import surface
from tests.support.waiting import eventually

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/database.sql"))
DECISIONS = {
    "approval": {"action": "approve"},
    "question": {"action": "answer", "answer": "main"},
    "recovery": {"action": "mark_done"},
}

pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)


def test_its_waiting_runs_finish_with_one_effect_each_and_its_chain_goes_on(release, installation):
    (data := installation.folder / "data").mkdir()
    with closing(sqlite3.connect(data / "sayso.sqlite3")) as database:
        database.executescript((release / "database.sql").read_text())
    installation.serve()
    token = installation.token("finance2", "reviewer", "operator")

    def listed(path):
        return installation.api(token, path)[1]["items"]

    for request in listed("/requests?status=pending"):
        decision = {"digest": request["digest"], **DECISIONS[request["kind"]]}
        assert installation.api(token, f"/requests/{request['id']}/decisions", decision)[0] == 200
    # Since 0.2.0 there is also an erased run, and one in which two parallel members wait.
    runs, by_members = (7, []) if release.name == "0.1.0" else (9, ["paid 100 to team"] * 2)
    eventually(lambda: [run["status"] for run in listed("/runs")] == ["completed"] * runs)

    paid = ["paid 100 to agent", "paid 100 to planner", "paid 100 to supervisor", *by_members, "paid 125.50 to program"]
    assert sorted((installation.folder / "effects.txt").read_text().splitlines()) == paid
    assert (listed("/requests")[-1]["tool"], listed("/requests")[-1]["status"]) == ("charge", "approved")
    installation.command("audit", "verify", "--checkpoint", release / "checkpoint.json")


def test_its_export_and_its_evidence_verify(release, installation):
    whole = installation.command(
        "audit", "verify", release / "export.jsonl", "--checkpoint", release / "checkpoint.json"
    )
    evidence = installation.command("audit", "verify", release / "evidence.jsonl", check=False)
    assert (whole.returncode, evidence.returncode) == (0, 0), evidence.stderr


def test_its_python_names_commands_and_settings_remain(release):
    assert set((release / "names.txt").read_text().splitlines()) - set(surface.names()) == set()


def test_its_routes_and_their_fields_remain(release):
    then, now = json.loads((release / "openapi.json").read_text()), json.loads(json.dumps(api.get_openapi_schema()))
    assert set(surface.routes(then)) - set(surface.routes(now)) == set()
