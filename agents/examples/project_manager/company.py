"""The company's budgets, designs and teams, in a SQLite file. A write with a repeated key takes effect once."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import Path
from sqlite3 import Connection, Row

OPENING_BALANCES = {"engineering": 500_000, "marketing": 200_000, "operations": 300_000}

# `call_key` is unique, so a call that is repeated after a crash cannot take effect twice.
TABLES = {
    "departments": "name TEXT PRIMARY KEY COLLATE NOCASE, cents INTEGER CHECK (cents >= 0)",
    "allocations": "id INTEGER PRIMARY KEY, call_key TEXT UNIQUE, project, department, cents, cents_left",
    "designs": "id INTEGER PRIMARY KEY, call_key TEXT UNIQUE, project, architecture, components",
    "assignments": "id INTEGER PRIMARY KEY, call_key TEXT UNIQUE, project, members, start_date",
}


@dataclass(frozen=True)
class Allocation:
    id: int
    project: str
    department: str
    amount: Decimal
    balance_left: Decimal


@dataclass(frozen=True)
class Design:
    id: int
    project: str
    architecture: str
    components: list[str]


@dataclass(frozen=True)
class Assignment:
    id: int
    project: str
    members: list[str]
    start_date: date


def balance(department: str) -> Decimal:
    with transaction() as db:
        return _dollars(_account(db, department)["cents"])


def reason_to_refuse(department: str, amount: Decimal) -> str | None:
    with transaction() as db:
        return _reason_to_refuse(_account(db, department), amount)


def debit(key: str, project: str, amount: Decimal, department: str) -> Allocation:
    with transaction() as db:
        row = _earlier(db, "allocations", key) or _debit(db, key, project, amount, _account(db, department))
    return Allocation(row["id"], row["project"], row["department"], _dollars(row["cents"]), _dollars(row["cents_left"]))


def save_design(key: str, project: str, architecture: str, components: list[str]) -> Design:
    with transaction() as db:
        row = _earlier(db, "designs", key) or _insert(db, "designs", key, project, architecture, json.dumps(components))
    return Design(row["id"], row["project"], row["architecture"], json.loads(row["components"]))


def save_assignment(key: str, project: str, members: list[str], start_date: date) -> Assignment:
    values = (project, json.dumps(members), start_date.isoformat())
    with transaction() as db:
        row = _earlier(db, "assignments", key) or _insert(db, "assignments", key, *values)
    return Assignment(row["id"], row["project"], json.loads(row["members"]), date.fromisoformat(row["start_date"]))


def reset() -> None:
    """Restore the opening balances, and forget every allocation, design and assignment."""
    with transaction() as db:
        _create_tables(db)


def tidy(amount: Decimal) -> Decimal:
    """An amount as people write it: 150000 or 99.50, never 1.5E+5 or 99.5."""
    return Decimal(f"{amount:.2f}".removesuffix(".00"))


def _debit(db: Connection, key: str, project: str, amount: Decimal, account: Row) -> Row:
    # The guard checked this too, but another run may have spent the money since.
    if reason := _reason_to_refuse(account, amount):
        raise ValueError(reason)
    cents = int(amount * 100)
    db.execute("UPDATE departments SET cents = cents - ? WHERE name = ?", [cents, account["name"]])
    return _insert(db, "allocations", key, project, account["name"], cents, account["cents"] - cents)


def _reason_to_refuse(account: Row, amount: Decimal) -> str | None:
    if amount <= 0 or amount != tidy(amount):
        return f"An amount must be above zero and in whole cents, not {amount}."
    if amount > (left := _dollars(account["cents"])):
        return (
            f"The {account['name']} department has only ${left:,} left. Ask for less, "
            "or restore the example's balances with `python -m agents.examples reset`."
        )
    return None


def _account(db: Connection, department: str) -> Row:
    account: Row | None = db.execute("SELECT * FROM departments WHERE name = ?", [department]).fetchone()
    if account is None:
        raise ValueError(f"There is no department {department!r}. Choose one of: {', '.join(OPENING_BALANCES)}.")
    return account


def _earlier(db: Connection, table: str, key: str) -> Row | None:
    row: Row | None = db.execute(f"SELECT * FROM {table} WHERE call_key = ?", [key]).fetchone()
    return row


def _insert(db: Connection, table: str, *values: str | int) -> Row:
    added = db.execute(f"INSERT INTO {table} VALUES (NULL{', ?' * len(values)})", values)
    row: Row = db.execute(f"SELECT * FROM {table} WHERE id = ?", [added.lastrowid]).fetchone()
    return row


def _dollars(cents: int) -> Decimal:
    return tidy(Decimal(cents) / 100)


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
            _create_tables(db)
        yield db


def _create_tables(db: sqlite3.Connection) -> None:
    for table, columns in TABLES.items():
        db.execute(f"DROP TABLE IF EXISTS {table}")
        db.execute(f"CREATE TABLE {table} ({columns})")
    db.executemany("INSERT INTO departments VALUES (?, ? * 100)", OPENING_BALANCES.items())
