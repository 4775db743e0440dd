"""Erases what is older than SAYSO_RETAIN_DAYS. Every worker does, and the audit lock settles who erases what."""

import logging
import threading
import time
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django.db import close_old_connections
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from agents.erasure import actions
from agents.erasure.records import STANDALONE_ACTIONS, outside_calls
from agents.models import ENDED, Run
from approvals.accounts.actor import SYSTEM
from approvals.audit.erasure import purge_deleted
from approvals.audit.models import Entry
from approvals.calls.models import Request
from approvals.core.transactions import release_connection

logger = logging.getLogger(__name__)

PAUSE = 0.1
"""Seconds between batches, in which everyone else has the audit lock."""


def erase_older_than(days: float) -> Iterator[int]:
    """Yields how many records each batch erased."""
    cutoff = timezone.now() - timedelta(days=days)
    later = Request.objects.filter(Q(closed_at__gte=cutoff) | Q(claimed_at__gte=cutoff), call=OuterRef("call"))
    has_words = Q(details__contains='"filters":{"') | Q(details__regex='"reason":"[^"]')
    old: list[QuerySet[Any, Any]] = [
        # A failed run goes with its retry, which may need its calls. A follow-up goes by its own age.
        Run.objects.filter(status__in=ENDED, finished_at__lt=cutoff, erased_at=None, retry=None),
        outside_calls().filter(~Exists(later), opened_at__lt=cutoff),
        Entry.objects.filter(has_words, action__in=STANDALONE_ACTIONS, at__lt=cutoff, erased_by=None),
    ]
    reason = f"It was older than the {days:g} days for which content is kept."
    for rows, number in zip(old, ("number", "number", "seq"), strict=True):
        numbers, after = rows.order_by(number).values_list(number, flat=True), 0
        while stretch := list(numbers.filter(**{f"{number}__gt": after})[: 50 * actions.BATCH]):
            for batch in actions.in_batches(stretch):
                yield actions.erase(batch, by=SYSTEM, reason=reason, follow_ups=False).erased
            after = stretch[-1]


class Retention(threading.Thread):
    """Erases old records hourly, and rewrites SQLite's file at most daily. A period of under a day shortens both."""

    def __init__(self, days: float) -> None:
        super().__init__(name="retention", daemon=True)
        self._days = days
        self._day = min(days, 1) * 86_400
        self._stopped = threading.Event()

    def run(self) -> None:
        next_purge = 0.0
        while not self._stopped.is_set():
            try:
                for _ in erase_older_than(self._days):
                    if self._stopped.wait(PAUSE):
                        return
                if time.monotonic() >= next_purge and purge_deleted():
                    next_purge = time.monotonic() + self._day
            except Exception as error:
                logger.warning("Erasing by age failed, and will be tried again: %r", error)
                close_old_connections()
            finally:
                release_connection()
            self._stopped.wait(max(self._day / 24, 1))

    def stop(self) -> None:
        self._stopped.set()
        self.join(timeout=3)
