"""Tests commit for real, as the product does: use `database`, never pytest-django's `db`."""

import sqlite3
from contextlib import ExitStack, closing
from datetime import timedelta

import pytest
from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.utils import timezone

from approvals.audit.models import Head
from tests.settings import BEHIND_PGBOUNCER
from tests.support import servers
from tests.support.ports import free_port


@pytest.fixture(scope="session")
def _migrated(django_db_blocker, tmp_path_factory):
    """On SQLite, the path of a copy of the database that is migrated and empty."""
    empty = None
    with ExitStack() as stack:
        if connection.vendor == "postgresql":
            port = settings.DATABASES["default"]["PORT"]
            server = stack.enter_context(servers.PostgreSQL(free_port() if BEHIND_PGBOUNCER else port))
            if BEHIND_PGBOUNCER:
                stack.enter_context(servers.PgBouncer(port, server.port))
            stack.callback(connection.close_pool)
        with django_db_blocker.unblock():
            call_command("migrate", verbosity=0)
            if connection.vendor == "sqlite":
                empty = tmp_path_factory.mktemp("empty") / "sayso.sqlite3"
                connection.cursor().execute("VACUUM INTO %s", [str(empty)])
        yield empty


@pytest.fixture
def database(_migrated, django_db_blocker):
    # Threads of the site may outlive a test by a moment, so the database is not blocked again.
    django_db_blocker.unblock()
    if _migrated:
        connection.ensure_connection()
        with closing(sqlite3.connect(_migrated)) as empty:
            empty.backup(connection.connection)
        return
    tables = [table for table in connection.introspection.table_names() if table != "django_migrations"]
    deletes = "".join(f'DELETE FROM "{table}"; ' for table in tables)  # on empty tables, much quicker than TRUNCATE
    no_triggers = "SET LOCAL session_replication_role = replica"
    connection.ops.execute_sql_flush([no_triggers, f"DO $$ BEGIN {deletes} END $$"])
    Head.objects.create(id=1)


@pytest.fixture
def clock(monkeypatch):
    """`clock.advance(seconds)` moves Python's time on. Leases follow the database's, which it leaves alone."""

    class Clock:
        ahead = timedelta()

        def advance(self, seconds):
            self.ahead += timedelta(seconds=seconds)

    clock, real = Clock(), timezone.datetime

    class Later(real):
        @classmethod
        def now(cls, tz=None):
            return real.now(tz) + clock.ahead

    monkeypatch.setattr(timezone, "datetime", Later)
    return clock
