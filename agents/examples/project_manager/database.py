"""The SQLite file that stands for the company's systems. It is apart from Sayso's database, as real ones would be."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

OPENING_BALANCES = {"engineering": 500_000, "marketing": 200_000, "operations": 300_000}

# `call_key` is unique, so a call that is repeated after a crash cannot take effect twice.
TABLES = {
    "departments": "name TEXT PRIMARY KEY COLLATE NOCASE, cents INTEGER CHECK (cents >= 0)",
    "allocations": "id INTEGER PRIMARY KEY, call_key TEXT UNIQUE, project, department, cents, cents_left",
    "designs": "id INTEGER PRIMARY KEY, call_key TEXT UNIQUE, project, architecture, components",
    "assignments": "id INTEGER PRIMARY KEY, call_key TEXT UNIQUE, project, members, start_date",
}


@contextmanager
def transaction() -> Iterator[sqlite3.Connection]:
    """Commit all of the block or none of it, while other threads and processes wait their turn."""
    path = Path(os.environ["SAYSO_DATA_DIR"], "examples", "company.sqlite3")
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as db, db:
        db.row_factory = sqlite3.Row
        # The write lock comes first, so that a balance cannot change between its check and its debit.
        db.execute("BEGIN IMMEDIATE")
        if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
            start_afresh(db)
        yield db


def start_afresh(db: sqlite3.Connection) -> None:
    for table, columns in TABLES.items():
        db.execute(f"DROP TABLE IF EXISTS {table}")
        db.execute(f"CREATE TABLE {table} ({columns})")
    db.executemany("INSERT INTO departments VALUES (?, ? * 100)", OPENING_BALANCES.items())
