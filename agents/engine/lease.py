"""A run is in one worker's hands at a time. Leases run on the database's clock, and a fence refuses late writes."""

import logging
import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import close_old_connections
from django.db.models.functions import Now
from django.utils import timezone

from agents import registry
from agents.engine import dispatch, store
from agents.engine.exceptions import HandOver, LeaseLost
from agents.models import JOURNAL_FORMAT, Run, RunStatus, WaitingOn, Worker
from approvals.core import canonical, live, rows
from approvals.core.logs import current_run
from approvals.core.transactions import release_connection, writing

logger = logging.getLogger(__name__)

stopping = threading.Event()
"""Set when this process should start no further step."""
_held: set["Lease"] = set()
_keeper: threading.Thread | None = None
_starting = threading.Lock()
_last_try = threading.Lock()

_RUNNABLE = """
    wake_at IS NOT NULL AND (status = 'queued' OR wake_at <= {now}) AND agent IN ({agents}) AND journal_format <= %s
    AND (cancelled_by <> '' OR NOT EXISTS (
        SELECT 1 FROM approvals_pause WHERE agent = agents_run.agent OR account_id = agents_run.owner_id
    ))
    AND (build IN ('', %s) OR NOT EXISTS (
        SELECT 1 FROM agents_worker WHERE build = agents_run.build AND seen_at > {lately}
    ))"""


@dataclass(eq=False)
class Lease:
    run: Run
    lost: bool = False
    activity: str = ""
    """What the run is in, such as "the tool pay"."""
    since: datetime = field(default_factory=timezone.now)
    is_on_last_try: bool = False

    def __post_init__(self) -> None:
        self.fence, self.taken_at = self.run.fence, time.monotonic()

    def enter(self, activity: str) -> None:
        self.activity, self.since = activity, timezone.now()

    def lock(self) -> Run:
        run = store.lock(self.run.pk)
        if run.fence != self.fence:
            raise LeaseLost
        self.run = run
        return run

    def begin_last_try(self) -> None:
        """Runs that have been through the same crashes take turns, so that only the one at fault sees another."""
        release_connection()
        while not self.is_on_last_try:
            if self.lost:
                raise LeaseLost
            if stopping.is_set():
                raise HandOver
            self.is_on_last_try = _last_try.acquire(timeout=0.2)

    def end_last_try(self) -> None:
        if self.is_on_last_try:
            self.is_on_last_try = False
            _last_try.release()


@contextmanager
def leased(run_id: uuid.UUID | None = None) -> Iterator[Lease | None]:
    """That run, or else the one whose turn it is. None if there is none for this process to advance now.

    A lease that its holder does not give up runs out.
    """
    lease = None if stopping.is_set() else _take(run_id)
    if lease is None:
        yield None
        return
    _held.add(lease)
    _start_keeper()
    naming = current_run.set(str(lease.run.pk))
    try:
        yield lease
    finally:
        current_run.reset(naming)
        lease.end_last_try()
        _held.discard(lease)


def runnable_here(at_most: int) -> int:
    """How many runs this process could take now."""
    condition, values = _runnable_here()
    return len(rows.fetch(rows.Statement(f"SELECT 1 FROM agents_run WHERE {condition} LIMIT %s", [*values, at_most])))


def worker_name() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"


def tools() -> list[list[str]]:
    """The agent, name and fingerprint of each tool in this process."""
    agents = registry.registered.items()
    found = {
        (name, tool.name, tool.fingerprint)
        for name, top in agents
        for agent in top.walk()
        for tool in agent.tools.values()
    }
    return sorted(map(list, found))


def build() -> str:
    return canonical.digest(tools())


def other_build_with(agent: str, tool: str, fingerprint: str) -> str | None:
    others = Worker.objects.punctual().exclude(build=build()).values_list("build", "tools")
    return next((build for build, tools in others if [agent, tool, fingerprint] in tools), None)


def held() -> list[uuid.UUID]:
    return [lease.run.pk for lease in _held.copy()]


def busy() -> list[dict[str, str]]:
    """Each slot that is held, the longest first. A run that has been cancelled holds one until its thread returns."""
    return [
        {"run": str(each.run.pk), "agent": each.run.agent, "activity": each.activity, "since": each.since.isoformat()}
        for each in sorted(_held.copy(), key=lambda lease: lease.since)
    ]


def begin_to_stop() -> None:
    stopping.set()
    for lease in _held.copy():
        if lease.run.user_code:
            advice = "`kill -9` ends the wait, and an operator is then asked about any call that was in flight."
            logger.warning("Waiting for %s, in run %s. %s", lease.run.user_code, lease.run.pk, advice)


def released(run: Run) -> dict[str, Any]:
    """The changes that take a run out of its worker's hands."""
    return {"leased_until": None, "fence": run.fence + 1, "user_code": ""}


def parked(run: Run, on: WaitingOn, seconds: float | None = None) -> dict[str, Any]:
    """The changes that leave it waiting until a person decides, or for `seconds`."""
    wake_at = None if seconds is None else Now() + timedelta(seconds=seconds)
    return released(run) | {"status": RunStatus.WAITING, "waiting_on": on, "wake_at": wake_at, "is_decided": False}


def renew(older_than: float = 0) -> None:
    if not (leases := [lease for lease in _held.copy() if time.monotonic() - lease.taken_at >= older_than]):
        return
    with writing():
        # A locked row is being written, and may stay so. Waiting for it would let every other lease run out.
        runs = Run.objects.select_for_update(skip_locked=True, no_key=True).filter(pk__in=held())
        fences = dict(runs.order_by().values_list("pk", "fence"))
        for lease in leases:
            lease.lost = fences.get(lease.run.pk, lease.fence) != lease.fence
        ours = [lease.run.pk for lease in leases if fences.get(lease.run.pk) == lease.fence]
        Run.objects.filter(pk__in=ours).update(leased_until=_expiry())


def _take(run_id: uuid.UUID | None) -> Lease | None:
    condition, values = _runnable_here()
    with writing():  # which may have to wait, while other threads take their turns
        which = rows.Statement("AND id = %s", [rows.stored(Run, "id", run_id)]) if run_id else dispatch.turns.order()
        first = f"SELECT id FROM agents_run WHERE {condition} {which.sql} LIMIT 1{rows.for_update(skip_locked=True)}"
        # Without a lock of its own, the outer query could give the row as it was before the inner one locked it.
        if not (found := rows.where(Run, f"id = ({first}){rows.for_update()}", [*values, *which.values])):
            return None
        run = found[0]
        run.status, run.waiting_on, run.wake_at, run.build = RunStatus.RUNNING, "", None, ""
        run.fence, run.leased_until = run.fence + 1, _expiry()
        rows.save(run, "status", "waiting_on", "wake_at", "build", "fence", "leased_until")
        live.announce()
        dispatch.turns.took(run)
        return Lease(run)


def _runnable_here() -> rows.Statement:
    """The runs that are `runnable`, whose agent and format this process has, and that no other worker fits better."""
    agents, now, lately = list(registry.registered), rows.compiled(Now()), rows.compiled(Worker.PUNCTUAL_SINCE)
    condition = _RUNNABLE.format(agents=", ".join(["%s"] * len(agents)) or "NULL", now=now.sql, lately=lately.sql)
    return rows.Statement(condition, [*now.values, *agents, JOURNAL_FORMAT, build(), *lately.values])


def _expiry() -> Any:
    return Now() + timedelta(seconds=settings.SAYSO_LEASE_SECONDS)


def _start_keeper() -> None:
    global _keeper
    with _starting:
        if not _keeper or not _keeper.is_alive():
            _keeper = threading.Thread(target=_keep, name="leases", daemon=True)
            _keeper.start()


def _keep() -> None:
    while True:
        time.sleep(interval := min(settings.SAYSO_LEASE_SECONDS / 4, 1))  # renewing is also how a cancel is noticed
        try:
            renew(older_than=interval / 2)  # most are given up sooner, and are never written again
        except Exception:
            logger.exception("Leases could not be renewed")
        finally:
            close_old_connections()
