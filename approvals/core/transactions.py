"""Write transactions, and the checks that hold their rules."""

import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import ParamSpec, TypeVar

from django.db import OperationalError, connection, transaction

from approvals.core.errors import Conflict

P = ParamSpec("P")
R = TypeVar("R")

PATIENCE = 15

# SQLite lets waiting writers poll, and some starve for seconds. A lock makes this process's threads queue.
_sqlite_writer = threading.RLock()
_turn = threading.Lock()
_thread = threading.local()

fault_points: dict[str, Callable[[], object]] = {}
"""Empty, except in tests."""


class Outdated(Exception):
    """What was worked out before a lock was taken no longer holds. It rolls the transaction back."""


@contextmanager
def writing() -> Iterator[None]:
    """A transaction that will write."""
    with _sqlite_writer if connection.vendor == "sqlite" else nullcontext(), transaction.atomic():
        was_writing, _thread.is_writing = is_writing(), True
        try:
            yield
        finally:
            _thread.is_writing = was_writing


def is_writing() -> bool:
    return getattr(_thread, "is_writing", False)


@contextmanager
def one_at_a_time() -> Iterator[None]:
    """Around a transaction that will queue for a lock which every process needs.

    PostgreSQL takes five seconds to throw a frozen process out. With sixteen places in the queue, it would do so
    sixteen times while everyone else waits.
    """
    if connection.vendor == "sqlite":
        yield
        return
    connection.ensure_connection()  # or those who wait could hold the whole pool against the one whose turn it is
    if not _turn.acquire(timeout=PATIENCE):
        raise OperationalError(f"The audit chain has been busy for {PATIENCE} s.")
    try:
        yield
    finally:
        _turn.release()


def rewrite_sqlite(mark: int) -> bool:
    """Leave nothing deleted in SQLite's file or its log. Writers wait, so it is done only once for each `mark`.

    `secure_delete` is not enough: it may have been off in the past, and it misses what moving a row leaves behind.
    """
    with _sqlite_writer, connection.cursor() as cursor:
        if cursor.execute("PRAGMA user_version").fetchone()[0] == mark:
            return False
        cursor.execute("VACUUM")
        if cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            raise Conflict("SQLite's log still holds erased content, because something is reading it. Try again.")
        cursor.execute(f"PRAGMA user_version = {mark:d}")
        return True


def retry_if_outdated(function: Callable[P, R]) -> Callable[P, R]:
    """For a function that does its slow work before it takes a lock, and under it only confirms that work."""

    @functools.wraps(function)
    def retrying(*args: P.args, **kwargs: P.kwargs) -> R:
        while True:
            with suppress(Outdated):
                return function(*args, **kwargs)

    return retrying


def fault_point(name: str) -> None:
    """Marks the gap between reading and locking, so that a test can make a rival act exactly there."""
    if rival := fault_points.pop(name, None):
        rival()


def require_no_transaction() -> None:
    if is_writing():
        raise RuntimeError("A user's code must not run inside a transaction: it would hold the locks against everyone.")


def release_connection() -> None:
    """Give a pooled connection back before something slow, such as a tool or a model. The next query takes another."""
    require_no_transaction()
    if connection.vendor == "postgresql" and not connection.in_atomic_block:
        connection.close()
