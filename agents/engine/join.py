"""Runs the branches of a parallel turn, each in a thread, and waits until all have ended or must wait.

A branch that must wait gives up its thread, as a run gives up its worker. When its wait is over it is replayed from
its top, while the others work on. The run parks only once none of them can work.
"""

import math
import threading
import time
from collections.abc import Callable, Sequence
from contextvars import copy_context
from dataclasses import dataclass

from django.db import Error as DatabaseError
from django.db import connections

from agents.engine.baton import Baton
from agents.engine.events import Address, EventType
from agents.engine.exceptions import Cancelled, Halted, HandOver, Waiting
from agents.engine.journal import Journal
from agents.engine.tool_runner import USER_ERRORS
from agents.models import WaitingOn
from approvals.core.transactions import release_connection

MAX_AT_ONCE = 16
"""The most branches that run at once in one run, however its supervisors are nested. The others wait their turn."""
POLL = 0.2
"""Seconds between checks for a decision, while one branch waits and another works."""


@dataclass(eq=False)
class Branch:
    address: Address
    work: Callable[[], str]
    after: Sequence[int]
    """The places in the turn of the branches that must end before it starts."""
    result: str | None = None
    stop: Waiting | HandOver | None = None
    """Why it can go no further for now."""
    news_seen: int = 0
    """The length of the journal's `news` when the branch stopped."""
    due_at: float = math.inf


def join(journal: Journal, branches: Sequence[Branch]) -> list[str]:
    """Runs the branches, and returns their results in order. If it raises, every branch's thread has ended."""
    if journal.baton:  # this is itself a branch
        return _Join(journal, journal.baton, branches).wait()
    journal.baton = baton = Baton()
    try:
        with baton:
            return _Join(journal, baton, branches).wait()
    except Halted:
        pass
    finally:
        journal.baton = None
    raise baton.error


class _Join:
    def __init__(self, journal: Journal, baton: Baton, branches: Sequence[Branch]) -> None:
        self._journal, self._baton, self._branches = journal, baton, branches
        self._working: set[Branch] = set()

    def wait(self) -> list[str]:
        while True:
            try:
                self._catch_up()
                for branch in filter(self._can_start, self._branches):
                    self._start(branch)
            except BaseException as error:
                self._baton.halt(error)
            if not self._working:
                return self._results()
            try:
                release_connection()
                self._baton.wait(POLL if self._has_waiting_branch else None)
            except BaseException as error:  # such as Ctrl-C in a script. Calls in flight are still recorded
                self._baton.halt(error)

    @property
    def _has_waiting_branch(self) -> bool:
        return not self._baton.errors and any(branch.stop for branch in self._branches)

    def _catch_up(self) -> None:
        """Write what branches have left unwritten, and read the decisions that came for those that wait."""
        journal = self._journal
        if self._baton.can_write and (journal.unwritten or (self._has_waiting_branch and journal.is_behind())):
            with journal.committing(even_if_cancelled=True):
                pass
            if journal.run.cancelled_by:
                raise Cancelled

    def _can_start(self, branch: Branch) -> bool:
        if self._baton.errors or branch in self._working or branch.result is not None:
            return False
        if self._working and self._baton.extra_branches + 1 >= MAX_AT_ONCE:
            return False
        if not branch.stop:
            return all(self._branches[place].result is not None for place in branch.after)
        news = self._journal.news[branch.news_seen :]
        return time.monotonic() >= branch.due_at or any(event.address.is_within(branch.address) for event in news)

    def _start(self, branch: Branch) -> None:
        threading.Thread(target=copy_context().run, args=[self._work, branch], name="branch", daemon=True).start()
        branch.stop, branch.due_at = None, math.inf
        self._baton.extra_branches += bool(self._working)
        self._working.add(branch)

    def _work(self, branch: Branch) -> None:
        with self._baton:
            try:
                try:
                    self._enter(branch)
                finally:
                    connections.close_all()
            except BaseException as error:
                if isinstance(error, USER_ERRORS) and not isinstance(error, DatabaseError) and not self._baton.errors:
                    self._journal.add(EventType.BRANCH_FAILED, Address(), step=branch.address.step)
                self._baton.halt(error)
            self._working.remove(branch)
            self._baton.extra_branches -= bool(self._working)
            self._baton.notify_all()

    def _enter(self, branch: Branch) -> None:
        if self._baton.errors:
            raise Halted
        try:
            branch.result = branch.work()
        except Waiting as waiting:
            branch.stop = waiting
            if waiting.seconds is not None:
                branch.due_at = time.monotonic() + waiting.seconds
        except HandOver as hand_over:
            if not hand_over.build:
                raise
            # The others do what they can here first, or two that need different builds would halt each other in turn.
            branch.stop = hand_over
        branch.news_seen = len(self._journal.news)

    def _results(self) -> list[str]:
        if self._baton.errors:
            raise Halted
        if not (stops := [branch.stop for branch in self._branches if branch.stop]):
            return [branch.result or "" for branch in self._branches]
        if hand_over := next((stop for stop in stops if isinstance(stop, HandOver)), None):
            raise hand_over
        # No branch could use the news so far. Any that comes from here on keeps the run from parking.
        self._journal.has_news = False
        waits = (stop for stop in stops if isinstance(stop, Waiting))
        first = max(waits, key=lambda wait: (wait.on == WaitingOn.RECOVERY, wait.is_for_people))
        due_at = min(branch.due_at for branch in self._branches)
        raise Waiting(first.on, None if due_at == math.inf else max(due_at - time.monotonic(), 0))
