import os
from typing import Any

from celery import Celery, bootsteps, signals

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "hitl_project.settings")

app = Celery("sayso", include=["agents.tasks"])
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()


class Sweeping(bootsteps.StartStopStep):
    """Gives every worker its sweeper, however the worker was started."""

    requires = ("celery.worker.components:Pool",)

    def start(self, parent: Any) -> None:
        from agents.engine.sweeper import Sweeper

        self.sweeper = Sweeper(parent.concurrency)
        self.sweeper.start()

    def stop(self, parent: Any) -> None:
        if hasattr(self, "sweeper"):
            self.sweeper.stop()

    terminate = stop


app.steps["worker"].add(Sweeping)


@signals.worker_shutting_down.connect
def hand_runs_over(**_: Any) -> None:
    from agents.engine import lease

    lease.stopping.set()
