"""The queue of runs, which is their rows. A wake-up says only "take the next", and saves waiting for the sweeper."""

import logging
import queue
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

from celery import current_app
from django.conf import settings
from django.db import transaction
from django.db.models.functions import Now

from agents.models import Run, RunStatus
from approvals.core.rows import Statement

logger = logging.getLogger(__name__)

TASK = "sayso.advance"
MAX_DECIDED_IN_A_ROW = 8

wake_own_worker: Callable[[], object] | None = None
"""Set while this process has a worker whose threads can be woken without the broker."""


class Turns:
    """The order in which one process takes runs: those that a decision woke first, and the owners in turn.

    Each owner's oldest run comes first. So that nothing starves, a row of decided runs is followed by one other.
    """

    def __init__(self) -> None:
        self._last_owner = {True: -1, False: -1}
        """Of the decided runs, and of the others."""
        self._decided_in_a_row = 0

    def order(self) -> Statement:
        """Owners up to the last one served come after the rest."""
        precedence = "DESC" if self._decided_in_a_row < MAX_DECIDED_IN_A_ROW else "ASC"
        owner, last = "COALESCE(owner_id, 0)", "CASE WHEN is_decided THEN %s ELSE %s END"
        order = f"ORDER BY is_decided {precedence}, {owner} <= {last}, {owner}, number"
        return Statement(order, [self._last_owner[True], self._last_owner[False]])

    def took(self, run: Run) -> None:
        self._last_owner[run.is_decided] = run.owner_id or 0
        self._decided_in_a_row = self._decided_in_a_row + 1 if run.is_decided else 0


turns = Turns()


def queued() -> dict[str, Any]:
    """The changes that make a locked run runnable. A worker is woken once they are committed."""
    transaction.on_commit(wake)
    return {"status": RunStatus.QUEUED, "waiting_on": "", "wake_at": Now()}


def wake() -> None:
    """From another thread, so that a broker that is away holds nobody up."""
    try:
        _outgoing().put_nowait(None)
    except queue.Full:
        logger.debug("A wake-up is left to the sweeper")


@cache
def _outgoing() -> queue.Queue[None]:
    outgoing: queue.Queue[None] = queue.Queue(maxsize=1000)
    threading.Thread(target=_send, args=[outgoing], name="waker", daemon=True).start()
    return outgoing


def _send(outgoing: queue.Queue[None]) -> None:
    while True:
        outgoing.get()
        try:
            if settings.SAYSO_REDIS_URL:
                current_app.send_task(TASK, retry=False, ignore_result=True)
            elif wake_own_worker:
                wake_own_worker()
        except Exception as error:
            logger.warning("A wake-up is left to the sweeper: %r", error)
