"""Writing to the audit chain, in the transaction of the thing that is recorded."""

import logging
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from django.db import OperationalError, transaction
from django.utils import timezone

from approvals.accounts.actor import Actor
from approvals.audit.hashes import Position
from approvals.audit.models import Action, Entry, Head
from approvals.core import canonical, live, rows
from approvals.core.transactions import is_writing, one_at_a_time, writing

logger = logging.getLogger(__name__)

_locked_head: ContextVar[Head | None] = ContextVar("locked_head", default=None)
_afterwards: ContextVar[list[Callable[[], object]]] = ContextVar("afterwards")


@contextmanager
def audited() -> Iterator[None]:
    """A transaction that may write entries. It locks the head before any other row, so none of them deadlock.

    Requests, rules and accounts change only in such a transaction: what it reads of them stays true until it ends.
    """
    if _locked_head.get():
        yield
        return
    if is_writing():
        raise RuntimeError("The audit chain must be locked before any other row, or transactions could deadlock.")
    afterwards: list[Callable[[], object]] = []
    with one_at_a_time(), writing():
        token = _locked_head.set(rows.get(Head, 1, lock=True))
        _afterwards.set(afterwards)
        try:
            yield
        finally:
            _locked_head.reset(token)
        # After a database error that somebody caught, Django would roll back and raise nothing.
        if transaction.get_rollback():
            raise OperationalError("The transaction was lost before it could commit.")
    for job in afterwards:
        job()


def after_commit(job: Callable[[], object]) -> None:
    """For slow work. Unlike with `on_commit`, other threads have been given their turn at the chain by then."""
    _afterwards.get().append(job)


def record(action: Action, by: Actor, subject: str, /, **details: Any) -> Entry:
    """Details hold no floats, which languages print differently: arguments go in as their canonical text."""
    if not (head := _locked_head.get()):
        raise RuntimeError("An audit entry can be written only inside audited().")
    entry = Entry(
        seq=head.seq + 1,
        at=timezone.now(),
        action=action,
        actor=by.name,
        roles=by.user.roles if by.user else [],
        via=by.via,
        subject=subject,
        details=canonical.dumps(details),
        salt=secrets.token_hex(16),
        previous=head.hash,
        run_id=details.get("run"),
        tool=details.get("tool", ""),
    )
    entry.hash = entry.computed_hash()
    if not rows.write(rows.insertion(entry), rows.change(Head, {"seq": entry.seq, "hash": entry.hash}, seq=head.seq)):
        raise RuntimeError("An audit entry was rolled back without its whole transaction.")
    head.seq, head.hash = entry.seq, entry.hash
    live.announce()
    transaction.on_commit(lambda: logger.info("%s %s", action, subject, extra={"run_id": entry.run_id}))
    return entry


def head() -> Position:
    return Position(*Head.objects.values_list("seq", "hash").get())


def last_seq() -> int:
    return (_locked_head.get() or Head.objects.get()).seq


def next_seq() -> int:
    """A number that rises in the order of commits, so that a list paged by it skips nothing."""
    return last_seq() + 1
