"""A leased run's events, in memory and in the database."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from agents.engine import lease, store
from agents.engine.baton import Baton
from agents.engine.events import THREAD, Address, Event, EventType, place_in_turn
from agents.engine.exceptions import Cancelled, Halted, HandOver
from agents.engine.lease import Lease
from agents.models import PARALLEL_FORMAT, Run
from agents.patterns.context import Note, RunFailed
from approvals.audit.chain import audited
from approvals.calls.pauses import Pause
from approvals.core.transactions import release_connection, writing

DAMAGED = "Its journal is damaged, so it cannot go on. Check what its calls did, then start a new run."
PROGRESS = (
    EventType.MODEL_FINISHED,
    EventType.TOOL_FINISHED,
    EventType.CALL_CLOSED,
    EventType.REQUEST_OPENED,
    EventType.RUN_RETRIED,
)
"""After one of these, a run is past the step at which it may have been interrupted."""


class Journal:
    """What is added waits for the next commit, so the end of one step and the start of the next share it."""

    def __init__(self, held: Lease) -> None:
        self.lease = held
        self.run = held.run
        self.stored: list[Event] = []
        self.unwritten: list[Event] = []
        self.has_news = False
        """Whether others have written since this was last cleared: a decision, or a rule that ended a request."""
        self.news: list[Event] = []
        """All that they have written since the lease was taken."""
        self.baton: Baton | None = None
        """Set during a parallel turn. Only the thread that holds it may use the journal."""
        self._by_step: dict[str, list[Event]] = defaultdict(list)
        self._by_type: dict[str, list[Event]] = defaultdict(list)
        self._began = time.monotonic() - self.run.worked
        self._learn(store.read_for_replay(self.run))

    @property
    def worked(self) -> float:
        return time.monotonic() - self._began

    @property
    def is_damaged(self) -> bool:
        return len(self.stored) < self.run.last_seq

    def is_behind(self) -> bool:
        return Run.objects.filter(pk=self.run.pk, last_seq__gt=len(self.stored)).exists()

    def at(self, step: str) -> list[Event]:
        return self._by_step.get(step, []) + [event for event in self.unwritten if event.address.step == step]

    def of_type(self, type: EventType | Note) -> list[Event]:
        return self._by_type.get(type, []) + [event for event in self.unwritten if event.type == type]

    def since_retry(self, events: list[Event]) -> list[Event]:
        """Without those that the run inherited from a failed one."""
        mark = max((event.seq for event in self.of_type(EventType.RUN_RETRIED)), default=0)
        return [event for event in events if not 0 < event.seq <= mark]

    def are_parallel(self, one: Address, other: Address) -> bool:
        """Whether two steps are in branches that work at the same time, so that either may come first."""
        for turn in self.of_type(Note.PARALLEL):
            places = [place_in_turn(turn, address) for address in (one, other)]
            if len(both := {place for place in places if place is not None}) == 2:
                return min(both) not in turn.data["after"][max(both)]
        return False

    def replay(self, address: Address, type: str, **same: Any) -> list[Event]:
        """What is on record at an address, which must be the kind of step that the agent now takes there."""
        events = self.at(address.step)
        if events:
            first = events[0]
            if (first.type, first.address) != (type, address) or not same.items() <= first.data.items():
                raise changed_structure(first)
        return events

    def add(self, type: str, address: Address, /, **data: Any) -> Event:
        self.unwritten.append(Event.new(type, address, **data))
        return self.unwritten[-1]

    @contextmanager
    def committing(self, *, audit: bool = False, even_if_cancelled: bool = False) -> Iterator[dict[str, Any]]:
        """One fenced transaction, in which others' events are read first. Yields the changes to make to the run."""
        if self.baton and self.baton.errors and not (even_if_cancelled and self.baton.can_write):
            raise Halted
        before = len(self.unwritten)
        changes: dict[str, Any] = {"user_code": ""}
        try:
            with audited() if audit else writing():
                if self.lock().cancelled_by and not even_if_cancelled:
                    raise Cancelled
                if self.is_damaged:
                    raise RunFailed(DAMAGED)
                yield changes
                changes["user_code"] = self._with_other_branches(changes["user_code"])
                if any(event.type == Note.PARALLEL for event in self.unwritten):
                    changes["format"] = max(self.run.format, PARALLEL_FORMAT)
                written = store.append(self.run, self.unwritten, worked=self.worked, **changes)
        except BaseException:
            del self.unwritten[before:]
            raise
        self._committed(written)

    def before_user_code(self, what: str) -> None:
        """It may be slow, or kill the process: save what has ended and `what` is next, and give the connection back."""
        if self.unwritten or self.run.user_code != self._with_other_branches(what):
            with self.committing() as changes:
                changes["user_code"] = what
        release_connection()

    @contextmanager
    def meanwhile(self, user_code: str = "") -> Iterator[None]:
        """Around something slow that leaves the journal alone, such as a model or a tool. Other branches go on."""
        if not (baton := self.baton):
            yield
            return
        had_news, heard = self.has_news, len(self.news)
        release_connection()
        baton.user_code.append(user_code)
        baton.release()
        try:
            yield
        finally:
            try:
                release_connection()  # or those that wait for the baton could hold the whole pool against its holder
            finally:
                baton.acquire()
            baton.user_code.remove(user_code)
            # Another branch may have read a denial, and cleared the flag for itself.
            self.has_news = had_news or len(self.news) > heard

    def start_step(self, start: Event, user_code: str = "") -> bool:
        """The commit that a model request or a routine call follows. False if others have written first.

        What they wrote may change the step. Raises HandOver if this process is stopping or the agent is paused.
        """
        if not (self.has_news or lease.stopping.is_set() or (self.baton and self.baton.errors)):
            events, fence = [*self.unwritten, start], self.lease.fence
            if written := store.append_if_undisturbed(
                self.run, events, fence=fence, worked=self.worked, user_code=self._with_other_branches(user_code)
            ):
                self._committed(written)
                return True
        with self.committing() as changes:
            if lease.stopping.is_set() or Pause.stands_over(self.run.agent, self.run.owner_id):
                raise HandOver
            is_current, self.has_news = not self.has_news, False
            if is_current:
                self.unwritten.append(start)
                changes["user_code"] = user_code
        return is_current

    def lock(self) -> Run:
        self.run = self.lease.lock()
        if self.run.last_seq > len(self.stored):
            self._learn(newer := store.read(self.run.pk, after=len(self.stored)))
            self.news += (news := [event for event in newer if event.type not in THREAD])
            self.has_news |= bool(news)
        return self.run

    def _with_other_branches(self, user_code: str) -> str:
        """If the process dies, any code that was running may be to blame."""
        return " or ".join(sorted({user_code, *self.baton.user_code} - {""})) if self.baton else user_code

    def _committed(self, written: list[Event]) -> None:
        self.unwritten.clear()
        self.lease.enter(self.run.user_code)
        if self.lease.is_on_last_try and any(event.type in PROGRESS for event in written):
            self.lease.end_last_try()
        self._learn(written)

    def _learn(self, events: list[Event]) -> None:
        self.stored += events
        for event in events:
            if event.type not in THREAD:
                self._by_step[event.address.step].append(event)
            self._by_type[event.type].append(event)


def changed_structure(recorded: Event) -> RunFailed:
    what = recorded.data.get("tool") or recorded.data.get("pattern") or recorded.type.partition(".")[0]
    return RunFailed(
        f"The agent's structure has changed since this run began: step {recorded.address.step} "
        f"({' > '.join(recorded.address.path)}, {what}) is on record, and the agent no longer takes it there. "
        "Restore the earlier definition, and retry the run if it has failed by then. Or start a new run."
    )
