"""`sayso movedata`, between a real SQLite file and a real PostgreSQL."""

import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import psycopg
import pytest

from agents import registry
from tests.support import servers
from tests.support.ports import free_port
from tests.support.waiting import eventually


@pytest.fixture
def postgresql():
    with servers.PostgreSQL(free_port()) as server:
        yield server


@pytest.fixture
def url(postgresql):
    return postgresql.url


@pytest.fixture
def pooler(postgresql):
    with servers.PgBouncer(free_port(), postgresql.port) as server:
        yield server


def on_sqlite(path, script):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        return [database.execute(statement).fetchall() for statement in script.split(";")][-1]


def on_postgresql(url, query):
    with psycopg.connect(url) as database:
        return database.execute(query).fetchall()


def test_a_run_that_waits_on_sqlite_finishes_once_on_postgresql(installation, url, pooler):
    data = installation.folder / "data"
    source, spare = data / "sayso.sqlite3", installation.folder / "spare.sqlite3"

    def refusal(*arguments, **env):
        done = installation.command("movedata", *arguments, check=False, SAYSO_DATABASE_URL=url, **env)
        assert done.returncode == 1
        assert source.exists() or arguments
        return done.stderr

    def api(path, body=None):
        status, answer = installation.api(token, path, body)
        assert status < 300, answer
        return answer

    installation.serve()
    token = installation.token("person", "operator", "reviewer", "admin")
    run = api("/runs", {"agent": "project_manager", "task": registry.registered["project_manager"].samples[0]})["id"]
    eventually(lambda: api(f"/runs/{run}")["status"] == "waiting")
    (request,) = api("/requests?status=pending")["items"]
    (installation.folder / "checkpoint.json").write_text(installation.command("audit", "checkpoint").stdout)
    assert "in use" in refusal()
    erased = api("/runs", {"agent": "project_manager", "task": "Pay Zelda Quist."})["id"]
    installation.api(token, f"/runs/{erased}/cancel", {})
    eventually(lambda: api(f"/runs/{erased}")["finished_at"])
    installation.command("erase", "--run", erased, "--as", "person", "--reason", "Ticket 12")

    installation.kill()
    # In place of the 15 seconds' wait; and a counter that is ahead of its rows, as after a deletion.
    on_sqlite(source, "DELETE FROM agents_worker; UPDATE sqlite_sequence SET seq = 40 WHERE name = 'accounts_user'")
    with closing(sqlite3.connect(source)) as reader:
        reader.execute("SELECT * FROM agents_run").fetchall()
        assert "in use" in refusal()
    shutil.copy(source, spare)
    on_sqlite(spare, "DROP TRIGGER audit_no_update; UPDATE audit_entry SET actor = 'another' WHERE seq = 2")
    assert "Entry 2 was changed" in refusal(spare)
    assert "SAYSO_SIGNING_KEY" in refusal(SAYSO_SIGNING_KEY="another installation's key")
    ((opened_at,),) = on_sqlite(source, "SELECT opened_at FROM approvals_request")

    installation.env["SAYSO_DATABASE_URL"] = pooler.url  # the refusals above have copied everything without one
    assert "The audit log verifies" in installation.command("movedata").stdout
    assert [path.name for path in data.glob("sayso.*")] == ["sayso.sqlite3.moved"]
    assert "already has rows" in refusal(spare)
    exact = datetime.fromisoformat(opened_at).replace(tzinfo=UTC)
    assert on_postgresql(url, "SELECT opened_at FROM approvals_request") == [(exact,)]
    assert on_postgresql(url, "SELECT nextval(pg_get_serial_sequence('accounts_user', 'id'))") == [(41,)]

    installation.serve()
    assert (api(f"/runs/{erased}")["task"], bool(api(f"/runs/{erased}")["erased_at"])) == ("", True)
    api(f"/requests/{request['id']}/decisions", {"action": "approve", "digest": request["digest"]})
    eventually(lambda: api(f"/runs/{run}")["status"] == "completed")
    assert on_postgresql(url, "SELECT count(*) FROM audit_entry WHERE action = 'call.claimed'") == [(1,)]
    assert on_sqlite(data / "examples/company.sqlite3", "SELECT count(*) FROM allocations") == [(1,)]
    assert "No fault was found" in installation.command("audit", "verify", "--checkpoint", "checkpoint.json").stdout
