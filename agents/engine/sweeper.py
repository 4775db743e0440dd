"""The thread in every worker that makes up for lost messages and dead workers. It does not use the queue to run."""

import logging
import threading
import time
from collections.abc import Callable

from django.db import close_old_connections, connection
from django.db.models.functions import Now

from agents import registry
from agents.engine import answers, dispatch, lease, store, tool_runner
from agents.engine.events import Address, Event, EventType
from agents.models import Run, Worker
from approvals.calls import deadlines
from approvals.core.transactions import release_connection, writing

logger = logging.getLogger(__name__)

INTERVAL = 1
HURRIED = 0.25
"""The interval while wake-ups are being lost, when the sweeper alone keeps the slots full."""
GRACE = 5
"""Seconds after an outage of the database in which other workers may renew the leases that ran out during it."""
OUTAGE = 1
"""A longer wait for a connection counts as an outage: the pool sits a short one out, and raises nothing."""
BATCH = 100


def take_back_abandoned() -> None:
    # This process may only have been suspended, and then its own threads are still at work on what it holds.
    abandoned = Run.objects.abandoned().exclude(pk__in=lease.held()).order_by()
    for run_id in list(abandoned.values_list("pk", flat=True)[:BATCH]):
        with writing():
            if run := abandoned.select_for_update(skip_locked=True, no_key=True).filter(pk=run_id).first():
                during = {"during": run.user_code} if run.user_code else {}
                interrupted = Event.new(EventType.RUN_INTERRUPTED, Address(), **during)
                store.append(run, [interrupted], **lease.released(run), **dispatch.queued())
                where = during.get("during", "none of your code")
                logger.warning("Run %s is taken back from a worker that died or froze. It was in %s.", run_id, where)


class Sweeper(threading.Thread):
    def __init__(self, slots: int) -> None:
        super().__init__(name="sweeper", daemon=True)
        self._slots = slots
        self._worker = lease.worker_name()
        self._stopped = threading.Event()
        self._reported: list[dict[str, str]] = []
        self._next_report = self._calm_at = 0.0
        self._interval: float = INTERVAL

    def run(self) -> None:
        while not self._stopped.is_set():
            self._interval = INTERVAL
            for duty in (self._report, self._take_back, deadlines.fire_deadlines, self.resend, answers.start_answering):
                self._attempt(duty)
            release_connection()
            self._stopped.wait(self._interval)
        with writing():
            Worker.objects.filter(name=self._worker).delete()
        close_old_connections()

    def stop(self) -> None:
        self._stopped.set()
        self.join(timeout=5)

    def resend(self) -> None:
        """A run that stays runnable while a slot is idle has lost its message. With none idle, it is only queued."""
        if (idle := self._slots - len(lease.held())) > 0 and not lease.stopping.is_set():
            wake = dispatch.wake_own_worker or dispatch.wake  # so that runs go on while Redis is away
            for _ in range(lease.runnable_here(at_most=idle)):
                self._interval = HURRIED
                wake()

    def _attempt(self, duty: Callable[[], object]) -> None:
        try:
            began = time.monotonic()
            connection.ensure_connection()
            if time.monotonic() - began > OUTAGE:
                self._calm_at = time.monotonic() + GRACE
            duty()
        except Exception as error:
            logger.warning("The sweeper's %s failed, and will be tried again: %r", duty.__name__, error)
            self._calm_at = time.monotonic() + GRACE
            close_old_connections()

    def _take_back(self) -> None:
        if time.monotonic() >= self._calm_at:
            take_back_abandoned()

    def _report(self) -> None:
        if (busy := lease.busy()) == self._reported and time.monotonic() < self._next_report:
            return
        state = {"agents": sorted(registry.registered), "slots": self._slots, "busy": busy, "seen_at": Now()}
        state |= {"build": lease.build(), "tools": lease.tools(), "left_running": tool_runner.left_running()}
        with writing():
            Worker.objects.update_or_create(name=self._worker, defaults=state)
            Worker.objects.filter(seen_at__lt=Now() - 1000 * Worker.REPORTS_EVERY).delete()
        self._reported, self._next_report = busy, time.monotonic() + Worker.REPORTS_EVERY.total_seconds()
