"""A PostgreSQL of the benchmark's own, with its default durability, and what it says of the work done in it."""

import os
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import psycopg

from benchmarks.processes import cpu_seconds, free_port, running, wait_until

SETTINGS = {
    "fsync": "on",
    "synchronous_commit": "on",
    "wal_keep_size": "256MB",  # commits are counted in the log
    "shared_preload_libraries": "pg_stat_statements",
    "pg_stat_statements.track": "none",  # it costs CPU, so only a database whose queries are counted turns it on
}


class Database:
    """The benchmark's own connection, whose work counts toward no figure."""

    def __init__(self, port: int, name: str) -> None:
        self.name, self.url = name, f"postgres://bench@127.0.0.1:{port}/{name}"
        self.connection = psycopg.connect(self.url, autocommit=True, application_name="observer")

    def run(self, sql: str, *values: object) -> psycopg.Cursor[Any]:
        return self.connection.execute(sql, values or None)

    def value(self, sql: str, *values: object) -> Any:
        return self.run(sql, *values).fetchall()[0][0]

    def size(self) -> int:
        """Of every table, with its indexes and TOAST."""
        return int(self.value("SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"))


@dataclass(frozen=True)
class Postgres:
    process: psutil.Process
    port: int
    admin: Database

    @contextmanager
    def database(self, name: str, template: str = "template1") -> Iterator[Database]:
        self.admin.run(f"CREATE DATABASE {name} TEMPLATE {template}")
        database = Database(self.port, name)
        with database.connection:
            yield database
        self.admin.run(f"DROP DATABASE {name} WITH (FORCE)")

    def cpu(self, database: Database) -> float:
        """Seconds in the whole server, but for the observers and for those connected to other databases."""
        others = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'client backend' AND "
        others += "(datname <> %s OR application_name = 'observer')"
        left_out = {pid for (pid,) in self.admin.run(others, database.name)}
        total = cpu_seconds(self.process)
        for child in self.process.children():
            with suppress(psutil.NoSuchProcess):
                total += 0 if child.pid in left_out else cpu_seconds(child)
        return total

    def log_position(self) -> str:
        return str(self.admin.value("SELECT pg_current_wal_flush_lsn()"))

    def commits_since(self, position: str) -> int:
        """Only a transaction that wrote, or locked a row, leaves a commit in the write-ahead log."""
        records = "pg_get_wal_records_info(%s, pg_current_wal_flush_lsn())"
        return int(self.admin.value(f"SELECT count(*) FROM {records} WHERE record_type = 'COMMIT'", position))

    def track_queries(self, database: Database) -> None:
        """For connections that open from now on."""
        self.admin.run(f"ALTER DATABASE {database.name} SET pg_stat_statements.track = 'top'")

    def queries(self, database: Database) -> int:
        calls = "SELECT coalesce(sum(calls), 0) FROM pg_stat_statements JOIN pg_database ON dbid = oid"
        return int(self.admin.value(f"{calls} WHERE datname = %s", database.name))

    def statements(self, database: Database) -> int:
        """Its queries, without BEGIN and COMMIT, and without PostgreSQL's own checks of foreign keys."""
        calls = "SELECT coalesce(sum(calls), 0) FROM pg_stat_statements JOIN pg_database ON dbid = oid"
        sent = "query NOT IN ('BEGIN', 'COMMIT') AND query !~ 'FOR KEY SHARE OF x$'"
        return int(self.admin.value(f"{calls} WHERE datname = %s AND {sent}", database.name))


@contextmanager
def postgres(folder: Path) -> Iterator[Postgres]:
    tools, data, port = _tools(), folder / "postgres", free_port()
    data.mkdir()
    who: dict[str, Any] = {"cwd": data}
    if os.geteuid() == 0:  # it refuses to run as root
        folder.chmod(0o711)
        shutil.chown(data, "nobody")
        who["user"] = "nobody"
    initdb = [tools / "initdb", "--no-sync", "--auth=trust", "--username=bench", "--encoding=UTF8", data]
    subprocess.run([str(part) for part in initdb], check=True, stdout=subprocess.DEVNULL, **who)
    address = ["-h", "127.0.0.1", "-p", str(port)]
    settings = [f"--{name}={value}" for name, value in SETTINGS.items()]
    command = [tools / "postgres", "-D", data, "-k", "", *address, *settings]
    with running(command, folder / "postgres.log", signal.SIGQUIT, **who) as process:
        wait_until(lambda: not subprocess.call([tools / "pg_isready", "-q", *address]), "PostgreSQL", every=0.1)
        admin = Database(port, "postgres")
        with admin.connection:
            admin.run("CREATE EXTENSION pg_walinspect; CREATE EXTENSION pg_stat_statements")
            yield Postgres(process, port, admin)


def _tools() -> Path:
    debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    if not (initdb := shutil.which("initdb", path=os.pathsep.join([os.environ["PATH"], *debian]))):
        raise SystemExit("The benchmark needs PostgreSQL 15 or later: `apt install postgresql`.")
    return Path(initdb).resolve().parent
