"""`make record-release` keeps what this version stores and offers, for the tests of every later one."""

import json
import sqlite3
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from tests.releases import surface
from tests.support.waiting import eventually

AGENTS = ["agent", "supervisor", "planner", "program", "asker", "wirer"]


def test_record(installation):
    folder = Path(__file__).with_name(version("sayso"))
    folder.mkdir()  # a release that is on record is never recorded again
    installation.serve()
    api, person = installation.api, installation.token("finance1", "reviewer", "operator", "admin")
    service = installation.token("billing", "service")
    large = {"field": "args.amount", "op": "gt", "value": 110}
    api(person, "/rules", {"name": "Large", "tool": "pay", "effect": "review", "conditions": [large]})

    def waiting(agent):
        run = api(person, "/runs", {"agent": agent, "task": "Pay the invoice."})[1]
        return eventually(lambda: api(person, f"/requests?run={run['id']}")[1]["items"])[0]

    def finished():
        request = waiting("agent")
        api(person, f"/requests/{request['id']}/decisions", {"action": "approve", "digest": request["digest"]})
        eventually(lambda: api(person, f"/runs/{request['run']}")[1]["status"] == "completed")
        return request

    done = finished()
    installation.command("erase", "--run", finished()["run"], "--as", "finance1", "--reason", "Ticket 7")
    assert [waiting(agent)["status"] for agent in AGENTS] == ["pending"] * len(AGENTS)
    team = waiting("team")["run"]
    eventually(lambda: api(person, f"/runs/{team}")[1]["status"] == "waiting")
    assert api(person, f"/runs/{team}/messages", {"text": "Pay today."})[0] < 300
    assert api(service, "/requests", {"key": "invoice-7", "tool": "charge", "arguments": {"cents": 700}})[0] == 201
    (folder / "openapi.json").write_text(json.dumps(api(person, "/openapi.json")[1], separators=(",", ":")) + "\n")
    installation.kill()

    for name, command in {
        "checkpoint.json": ["checkpoint"],
        "export.jsonl": ["export"],
        "evidence.jsonl": ["export", "--request", done["id"]],
    }.items():
        (folder / name).write_text(installation.command("audit", *command).stdout)
    with closing(sqlite3.connect(installation.folder / "data" / "sayso.sqlite3")) as database:
        database.execute("DELETE FROM agents_worker")  # it names this computer
        (folder / "database.sql").write_text("\n".join(database.iterdump()) + "\n")
    (folder / "names.txt").write_text("\n".join(surface.names()) + "\n")
