"""The thread in every worker that empties the outbox. Each receiver gets a thread, so a slow one delays only itself."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import nullcontext

from django.db import close_old_connections

from approvals.notifications import sending, upkeep
from approvals.notifications.models import Channel

logger = logging.getLogger(__name__)

INTERVAL = 1.0
PRUNE_EVERY = 3600
MAIL_CONNECTIONS = 4
"""All mail goes to one server, which would refuse a connection for every reviewer at once."""


class Courier(threading.Thread):
    def __init__(self) -> None:
        super().__init__(name="courier", daemon=True)
        self._stopped = threading.Event()
        self._senders: dict[str, threading.Thread] = {}
        self._mail_connections = threading.Semaphore(MAIL_CONNECTIONS)
        self._next_pruning = 0.0

    def run(self) -> None:
        while not self._stopped.wait(INTERVAL):
            for duty in (upkeep.remind, self._dispatch, self._prune):
                _attempt(duty)

    def stop(self) -> None:
        """Gives messages in flight a moment. One that takes longer is sent again when its claim lapses."""
        self._stopped.set()
        deadline = time.monotonic() + 3
        for thread in (self, *list(self._senders.values())):
            thread.join(timeout=max(0, deadline - time.monotonic()))

    def _dispatch(self) -> None:
        self._senders = {receiver: thread for receiver, thread in self._senders.items() if thread.is_alive()}
        for receiver, channel in sending.due_receivers():
            if receiver not in self._senders:
                thread = threading.Thread(target=self._serve, args=(receiver, channel), name=receiver, daemon=True)
                thread.start()
                self._senders[receiver] = thread

    def _serve(self, receiver: str, channel: str) -> None:
        def drain() -> None:
            while not self._stopped.is_set() and sending.send_next(receiver):
                pass

        with self._mail_connections if channel == Channel.EMAIL else nullcontext():
            _attempt(drain)

    def _prune(self) -> None:
        if time.monotonic() >= self._next_pruning:
            self._next_pruning = time.monotonic() + PRUNE_EVERY
            upkeep.prune()


def _attempt(duty: Callable[[], None]) -> None:
    try:
        duty()
    except Exception as error:
        logger.warning("The courier's %s failed, and will be tried again: %r", duty.__name__, error)
    finally:
        close_old_connections()
