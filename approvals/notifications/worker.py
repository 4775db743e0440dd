"""The background thread that sends notifications, creates reminders and deletes old deliveries."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from itertools import chain
from typing import Any

from django.db import close_old_connections
from django.db.models import QuerySet
from django.utils import timezone

from approvals.accounts.models import StandIn
from approvals.accounts.secret_pages import forget_secrets
from approvals.calls.models import Request, Status
from approvals.core.transactions import release_connection, writing
from approvals.notifications import outbox, sender
from approvals.notifications.models import Channel, Delivery, Event, Reminder, State
from approvals.notifications.outbox import Audience

logger = logging.getLogger(__name__)
INTERVAL = 1.0
BATCH = 500
KEEP_DELIVERIES = timedelta(days=30)
SLOW = "slow"
THREADS: dict[str, int] = {Channel.EMAIL: 4, Channel.CHAT: 8, Channel.WEBHOOK: 16, Channel.SLACK: 4, SLOW: 8}
"""The threads of each lane. All mail goes to one server, which would refuse a connection for every reviewer at once."""
SLOW_SECONDS = 5
"""A chat or webhook whose last message took this long moves to the slow lane, where it delays only other slow ones."""


class NotificationWorker(threading.Thread):
    """Runs in every worker process. Receivers take turns at the threads of their lane, one message at a time."""

    def __init__(self) -> None:
        super().__init__(name="notifications", daemon=True)
        self._stopped = threading.Event()
        self._lanes: dict[str, deque[str]] = {lane: deque() for lane in THREADS}
        self._senders: dict[str, list[threading.Thread]] = {lane: [] for lane in THREADS}
        self._in_a_lane: set[str] = set()
        self._slow: set[str] = set()

    def run(self) -> None:
        every = {remind: 2, hand_over: 10, self._dispatch: 0, forget_secrets: 10, prune: 3600}
        due = dict.fromkeys(every, 0.0)
        while not self._stopped.wait(INTERVAL):
            for job, seconds in every.items():
                if time.monotonic() >= due[job]:
                    due[job] = time.monotonic() + seconds
                    _attempt(job)

    def stop(self) -> None:
        """Waits briefly for messages in flight. One that takes longer is sent again when its claim lapses."""
        self._stopped.set()
        deadline = time.monotonic() + 3
        for thread in (self, *chain.from_iterable(self._senders.values())):
            thread.join(timeout=max(0, deadline - time.monotonic()))

    def _dispatch(self) -> None:
        for receiver, channel in sender.due_receivers():
            if receiver not in self._in_a_lane:
                self._in_a_lane.add(receiver)
                self._lanes[SLOW if receiver in self._slow else channel].append(receiver)
        for lane, waiting in self._lanes.items():
            threads = [thread for thread in self._senders[lane] if thread.is_alive()]
            for _ in range(min(len(waiting), THREADS[lane] - len(threads))):
                # Daemons, unlike a ThreadPoolExecutor's, so that a receiver that hangs does not hold up an exit.
                threads.append(threading.Thread(target=self._serve, args=[lane], name=f"send-{lane}", daemon=True))
                threads[-1].start()
            self._senders[lane] = threads

    def _serve(self, lane: str) -> None:
        with suppress(IndexError):  # the lane is empty
            while not self._stopped.is_set():
                receiver, began = self._lanes[lane].popleft(), time.monotonic()
                if _attempt(sender.send_next, receiver):
                    is_slow = lane != Channel.EMAIL and time.monotonic() - began > SLOW_SECONDS
                    (self._slow.add if is_slow else self._slow.discard)(receiver)
                    if is_slow == (lane == SLOW):  # it may have more
                        self._lanes[lane].append(receiver)
                        continue
                self._in_a_lane.discard(receiver)
        close_old_connections()


def _attempt(job: Callable[..., object], *arguments: object) -> object:
    try:
        return job(*arguments)
    except Exception as error:
        logger.warning("The notification thread's %s failed, and will be tried again: %r", job.__name__, error)
        close_old_connections()
        return None
    finally:
        release_connection()


def remind() -> None:
    due = Reminder.objects.filter(due_at__lte=timezone.now())
    for request_id in list(due.values_list("pk", flat=True)[:BATCH]):
        with writing():
            # Every worker finds it due, so the conditional update picks the one that sends it.
            if due.filter(pk=request_id).update(due_at=None):
                for request in Request.objects.pending().filter(pk=request_id):
                    outbox.tell_of(request, Event.EXPIRING, Audience().deciders(request))


def hand_over() -> None:
    """Notifies the stand-ins who were named ahead of time, once their period has begun."""
    for stand_in in StandIn.objects.current().filter(is_told=False).select_related("away", "deputy"):
        outbox.stand_in_named(stand_in)


def prune() -> None:
    """Deletes old deliveries. Failed ones stay until someone retries them or removes their destination."""
    old = timezone.now() - KEEP_DELIVERIES
    _delete(Delivery.objects.filter(state__in=[State.DELIVERED, State.SKIPPED], finished_at__lt=old))
    _delete(Reminder.objects.exclude(request__status=Status.PENDING))


def _delete(rows: QuerySet[Any]) -> None:
    """Deletes in short transactions, so that no decision waits for the lock."""
    while batch := list(rows.order_by().values_list("pk", flat=True)[:BATCH]):
        with writing():
            rows.filter(pk__in=batch).delete()
