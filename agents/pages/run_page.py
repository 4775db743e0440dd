"""What one person sees of one run. A first load and an update are both drawn from this."""

from datetime import timedelta
from functools import cached_property
from typing import Any

from django.db.models import Q
from django.utils import timezone

from agents import access, registry
from agents.engine import events
from agents.models import Run, RunStatus
from agents.pages import overview, wording
from agents.pages.detail import Detail
from agents.pages.rows import Rows
from agents.pages.standing import standings
from agents.pages.states import State
from agents.pages.steps import Step, Trace
from approvals.accounts.models import User

MAX_LISTED = 50


class RunPage:
    def __init__(self, run: Run, viewer: User, step: str = "", *, as_json: bool = False) -> None:
        self.run, self._viewer, self._now = run, viewer, timezone.now()
        # No further than the row that was read, so that the header and the steps tell one story.
        self.trace = Trace(events.read(run.pk, limit=run.last_seq))
        [self.standing] = standings([run], viewer)
        self.rows = self._rows_of(self.trace)
        self.chosen, self.as_json = self.trace.find(step), as_json

    def update(self, after: int) -> dict[str, Any]:
        """What turns the rows as they were at event `after` into those of now."""
        earlier = self._rows_of(Trace(self.trace.journal[: max(after, 1)]))
        return {"changed": self.rows.changed_since(earlier), "gone": self.rows.gone_since(earlier)}

    @cached_property
    def detail(self) -> Detail | None:
        """Unless the viewer chose a step: the one that needs looking at, or else the top agent."""
        current = self.trace.current
        urgent = current if current and current.state not in (State.RUNNING, State.QUEUED) else None
        step = self.chosen or urgent or next(iter(self.trace.roots), None)
        return Detail(step, self.trace, self._viewer) if step else None

    @property
    def times(self) -> tuple[timedelta, timedelta]:
        return self.rows.times()

    @property
    def step_times(self) -> tuple[timedelta, timedelta]:
        return self.rows.times(self.detail.step if self.detail else None)

    @property
    def tokens(self) -> int:
        return self.run.input_tokens + self.run.output_tokens

    @property
    def hierarchy(self) -> overview.Node:
        return overview.hierarchy(self.trace, self.run.agent, registry.registered.get(self.run.agent))

    @property
    def checklists(self) -> list[tuple[Step, list[overview.Item]]]:
        return overview.checklists(self.trace)

    @cached_property
    def calls(self) -> list[tuple[Step, str]]:
        """What really ran or was refused. Of a great many, those that went wrong or were put to a person."""
        calls = self.trace.calls
        listed = set(sorted(calls, key=lambda step: (step.state is State.DONE, not step.call.approval_id))[:MAX_LISTED])
        return [(step, wording.note_on(step)) for step in calls if step in listed]

    @property
    def unlisted_calls(self) -> int:
        return len(self.trace.calls) - len(self.calls)

    @cached_property
    def relatives(self) -> list[tuple[str, Run]]:
        """The runs that it continues, and that continue it, as far as the viewer may see them."""
        run = self.run
        related = Q(pk__in=[run.follows_id, run.retry_of_id]) | Q(follows=run) | Q(retry_of=run)
        return [(self._relation(other), other) for other in access.visible_runs(self._viewer).filter(related)]

    @property
    def can_retry(self) -> bool:
        return self.run.status == RunStatus.FAILED and self._viewer.can_start_runs and not hasattr(self.run, "retry")

    def _relation(self, other: Run) -> str:
        if other.pk in (self.run.follows_id, self.run.retry_of_id):
            return "Follows" if other.pk == self.run.follows_id else "Retry of"
        return "Retried as" if other.retry_of_id == self.run.pk else "Followed by"

    def _rows_of(self, trace: Trace) -> Rows:
        return Rows(trace, self._now, at_work=self.standing.state is State.RUNNING)
