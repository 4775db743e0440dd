"""A real Celery worker, in a thread of the web process."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from agents.engine import lease
from hitl_project.celery import app


@contextmanager
def worker() -> Iterator[None]:
    """On the way out it lets steps in flight finish, so that stopping opens no recovery."""
    controller = app.WorkController(without_mingle=True, without_gossip=True, without_heartbeat=True, quiet=True)
    threading.Thread(target=controller.start, name="worker", daemon=True).start()
    try:
        yield
    finally:
        lease.stopping.set()
        while lease.held():
            time.sleep(0.05)
        if sweeper := getattr(controller, "sweeper", None):
            sweeper.stop()  # which takes this worker off the status page
