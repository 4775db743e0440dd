"""The Celery app, and the background threads that each worker starts."""

import os
import signal
import threading
from typing import Any

from celery import Celery, bootsteps, signals
from celery.concurrency.thread import TaskPool
from django.conf import settings

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "hitl_project.settings")

app = Celery("sayso", include=["agents.tasks"])
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()


class _ThreadStep(bootsteps.StartStopStep):
    """Stops the thread that its `start` has put on the worker, if it has started one."""

    attribute: str

    def stop(self, parent: Any) -> None:
        if hasattr(parent, self.attribute):
            getattr(parent, self.attribute).stop()

    terminate = stop


class SweeperStep(_ThreadStep):
    """Starts the sweeper in every worker, however the worker was started."""

    attribute = "sweeper"
    requires = ("celery.worker.components:Pool",)

    def start(self, parent: Any) -> None:
        from agents.engine import dispatch
        from agents.engine.sweeper import Sweeper
        from agents.tasks import advance

        if isinstance(parent.pool, TaskPool):
            dispatch.wake_own_worker = lambda: parent.pool.apply_async(advance.apply, callback=lambda result: None)
        parent.sweeper = Sweeper(parent.concurrency)
        parent.sweeper.start()


class NotificationStep(_ThreadStep):
    """Starts the notification thread in every worker. It takes none of the pool's slots."""

    attribute = "notifications"

    def start(self, parent: Any) -> None:
        from approvals.notifications.worker import NotificationWorker

        parent.notifications = NotificationWorker()
        parent.notifications.start()


class SlackStep(_ThreadStep):
    """Connects every worker to Slack, if that is set up. Slack gives each click to one of the connections."""

    attribute = "slack"
    requires = (SweeperStep,)

    def start(self, parent: Any) -> None:
        if settings.SAYSO_SLACK:
            from approvals.slack.listener import Listener

            parent.slack = Listener()
            parent.slack.start()


class RetentionStep(_ThreadStep):
    """Has every worker erase old content, if SAYSO_RETAIN_DAYS is set."""

    attribute = "retention"

    def start(self, parent: Any) -> None:
        if settings.SAYSO_RETAIN_DAYS:
            from agents.erasure.retention import Retention

            parent.retention = Retention(settings.SAYSO_RETAIN_DAYS)
            parent.retention.start()


class CtrlCStep(bootsteps.StartStopStep):
    """Has Ctrl-C do what SIGTERM does. Celery's own handler cuts tools off at a second press, and exits with 1."""

    def start(self, parent: Any) -> None:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, signal.getsignal(signal.SIGTERM))


app.steps["worker"].update([CtrlCStep, SweeperStep, NotificationStep, SlackStep, RetentionStep])


@signals.worker_init.connect
def start_up(sender: Any, **_: Any) -> None:
    from hitl_project.startup import prepare_process

    prepare_process()
    # Workers need not know of each other, and one that loses Redis while it greets the others exits.
    sender.options |= {"without_mingle": True, "without_gossip": True, "without_heartbeat": not sender.task_events}


@signals.setup_logging.connect
def keep_our_logging(**_: Any) -> None:
    """Stops Celery from adding its own log handler, which would print secrets. Any receiver does that."""


@signals.worker_shutting_down.connect
def hand_runs_over(**_: Any) -> None:
    from agents.engine import lease

    lease.begin_to_stop()
