"""Making much data quickly: the rows of one real run, copied by SQL. It reads the tables' shape from the catalogue."""

from benchmarks.postgres import Database

RUNS, CALLS, REQUESTS, ENTRIES = "agents_run", "approvals_call", "approvals_request", "audit_entry"
COLUMNS = """
    SELECT column_name, data_type FROM information_schema.columns
    WHERE table_schema = 'public' AND table_name = %s AND is_identity = 'NO' AND is_generated = 'NEVER'
"""
HAVING = "SELECT table_name FROM information_schema.columns WHERE table_schema = 'public' AND column_name = %s"


def copy_waiting_run(database: Database, run: str, copies: int) -> None:
    """With its journal and its request."""
    journals = [table for (table,) in database.run(HAVING, "run_id") if table not in (CALLS, REQUESTS, ENTRIES)]
    _copy_run(database, run, copies, journals, minutes_apart=0)
    _settle(database)


def copy_history(database: Database, run: str, copies: int, entries: int) -> None:
    """Finished runs, a minute apart, without the journals that no list reads.

    The copied entries do not form a chain. They are marked as verified, as a real chain's would be by then.
    """
    _copy_run(database, run, copies, [], minutes_apart=1)
    head = database.value("SELECT seq FROM audit_head")
    first, each = database.run(f"SELECT min(seq), count(*) FROM {ENTRIES} WHERE run_id = %s", run).fetchall()[0]
    rounds = (entries - head) // each
    special = {
        "seq": f"{head} + (n - 1) * {each} + seq - {first} + 1",
        "run_id": _other("run_id", f"n %% {copies} + 1"),
    }
    _copy(database, ENTRIES, "run_id", run, rounds, copies / rounds, special)
    database.run("UPDATE audit_head SET seq = seq + %s", rounds * each)
    database.run(
        "INSERT INTO audit_mark (id, seq, hash, since, until) SELECT 1, seq, hash, now(), now() FROM audit_head"
    )
    _settle(database)


def copy_ended_run(database: Database, run: str, copies: int) -> None:
    """With its journal and its entries, and numbered by them. The copied entries do not form a chain."""
    head = database.value("SELECT seq FROM audit_head")
    first, each = database.run(f"SELECT min(seq), count(*) FROM {ENTRIES} WHERE run_id = %s", run).fetchall()[0]
    shift = f" + {head - first + 1} + (n - 1) * {each}"
    _copy_run(database, run, copies, ["agents_segment"], 0, number=f"number{shift}")
    # Erasing a run reads the entries that have its subject, so each copy needs a subject of its own.
    subject = f"replace(subject, run_id::text, {_other('run_id', 'n')}::text)"
    _copy(database, ENTRIES, "run_id", run, copies, 0, {"seq": f"seq{shift}", "subject": subject})
    database.run("UPDATE audit_head SET seq = seq + %s", copies * each)
    _settle(database)


def _copy_run(
    database: Database, run: str, copies: int, journals: list[str], minutes_apart: float, number: str = ""
) -> None:
    request = database.value(f"SELECT id FROM {REQUESTS} WHERE run_id = %s", run)
    parts = [(RUNS, "id", run), (REQUESTS, "id", request), *((table, "run_id", run) for table in journals)]
    parts += [(table, "request_id", request) for (table,) in database.run(HAVING, "request_id")]
    # Numbered below zero, copies come before the real rows and never meet them.
    special = {"number": number or f"n - {copies} - 1", "call_id": "md5(call_id || n)"}
    for table, key, original in parts:
        _copy(database, table, key, original, copies, minutes_apart, special)
    _copy(database, CALLS, "run_id", run, copies, minutes_apart, {"id": "md5(id || n)"})


def _copy(
    database: Database, table: str, key: str, original: str, copies: int, minutes_apart: float, special: dict[str, str]
) -> None:
    values = {}
    for name, kind in database.run(COLUMNS, table):
        column = f'"{name}"'
        by_kind = {
            "uuid": _other(column, "n"),
            "timestamp with time zone": f"{column} - ({copies} - n) * {minutes_apart} * interval '1 minute'",
        }
        values[column] = special.get(name) or by_kind.get(kind, column)
    with database.connection.transaction():
        database.run("SET LOCAL session_replication_role = replica")  # checking each foreign key would double the time
        # The lateral join keeps each copy's rows together on disk, as real ones are.
        database.run(
            f"WITH original AS MATERIALIZED (SELECT * FROM {table} WHERE {key} = %s) "
            f"INSERT INTO {table} ({', '.join(values)}) SELECT {', '.join(values.values())} "
            f"FROM generate_series(1, {copies}) AS n, LATERAL (SELECT * FROM original WHERE n > 0 OFFSET 0) AS its",
            original,
        )


def _other(column: str, copy: str) -> str:
    """The same in every table, so that a copy's rows point at one another."""
    return f"md5({column}::text || ({copy}))::uuid"


def _settle(database: Database) -> None:
    database.run("VACUUM ANALYZE")
    database.run("CHECKPOINT")
