"""The state of the installation, and who may see it. It is read from the database, so every web process agrees."""

import uuid
from contextlib import suppress
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any, Self

import psycopg
import redis
from django.conf import settings
from django.db import Error, connection
from django.db.models import Count, DurationField, ExpressionWrapper, F, Max, Q, Sum
from django.db.models.functions import Now
from django.utils import timezone
from psycopg_pool import ConnectionPool
from pydantic import BaseModel, Field

from agents import money, registry
from agents.engine import store
from agents.models import ENDED, UNFINISHED, Run, RunStatus, WaitingOn, Worker
from agents.views.holds import FRESH_FAILURE, Hold, current, held_since
from agents.views.status import error_of
from approvals.accounts.models import User
from approvals.calls.models import Kind, Request
from approvals.calls.pauses import Pause
from approvals.core.errors import Forbidden, NotFound
from approvals.core.text import storable
from approvals.notifications.models import Delivery, State

HEALTH_TIMEOUT = 2
"""Seconds, so that a health check never waits long."""
SPENDING_WINDOW = timedelta(days=7)
STATES = ("queued", "running", "waiting_on_model", "waiting_on_people")


class Health(StrEnum):
    UP = "up"
    DOWN = "down"
    UNUSED = "unused"


def database_health() -> Health:
    try:
        if pool := getattr(connection, "pool", None):  # Django would wait for it ten times as long
            _check_pool(pool)
        else:
            with connection.cursor() as cursor:
                cursor.execute("SELECT 1 FROM django_migrations LIMIT 1")
    except (Error, psycopg.Error):
        return Health.DOWN
    return Health.UP


def _check_pool(pool: ConnectionPool) -> None:
    pool.open()
    with pool.connection(timeout=HEALTH_TIMEOUT) as borrowed, suppress(psycopg.OperationalError):
        pool.check_connection(borrowed)
        return
    pool.check()  # those from before a restart are dead, which says nothing of the server now
    with pool.connection(timeout=HEALTH_TIMEOUT) as borrowed:
        pool.check_connection(borrowed)


def redis_health() -> Health:
    if not settings.SAYSO_REDIS_URL:
        return Health.UNUSED
    limits = {"socket_connect_timeout": HEALTH_TIMEOUT / 2, "socket_timeout": HEALTH_TIMEOUT / 2}
    try:
        with redis.Redis.from_url(settings.SAYSO_REDIS_URL, **limits) as client:
            client.ping()
    except redis.RedisError:
        return Health.DOWN
    return Health.UP


class PauseStatus(BaseModel):
    by: str
    reason: str
    since: datetime

    @classmethod
    def of(cls, pause: Pause | None) -> Self | None:
        return cls(by=pause.by, reason=pause.reason, since=pause.since) if pause else None


class Slot(BaseModel):
    run: uuid.UUID
    agent: str
    activity: str = Field(description='Such as "the tool pay". Empty between steps.')
    since: datetime


class WorkerStatus(BaseModel):
    name: str
    alive: bool
    slots: int
    busy: list[Slot] = Field(description="The slots that are held, the longest first, as of `seen_at`.")
    agents: list[str]
    left_running: dict[str, str] = Field(
        description="The tool of each call that has outlasted its time-out, by its id."
    )
    seen_at: datetime


class Failing(BaseModel):
    runs: int = Field(description="Those that failed in the last 24 hours, and since its last one completed.")
    error: str = Field(description="Of the newest of them.")


class Spending(BaseModel):
    """Of the runs that are open, or ended in the last 7 days."""

    cost: str | None = Field(description="US dollars, for those whose cost is known. Null if none's is.")
    unknown: int = Field(description="The runs that it leaves out, since one of their models has no known price.")


class AgentStatus(BaseModel):
    name: str
    workers: int = Field(description="The live workers that have it.")
    pause: PauseStatus | None
    queued: int = 0
    running: int = 0
    waiting_on_model: int = 0
    waiting_on_people: int = 0
    standings: dict[Hold, int] = Field(description="Its runs by what holds them up, as the Runs page counts them.")
    failing: Failing | None
    spending: Spending | None = Field(description="Null if no model has replied in those runs.")


class ServiceStatus(BaseModel):
    name: str
    pause: PauseStatus | None


class Backlog(BaseModel):
    size: int
    oldest_seconds: float


class Overview(BaseModel):
    redis: Health
    workers: list[WorkerStatus] = Field(description="One that died is listed for about an hour.")
    agents: list[AgentStatus]
    services: list[ServiceStatus]
    queue: Backlog = Field(description="Runs that a worker could take now. Paused ones are left out.")
    requests: dict[Kind, Backlog] = Field(description="Pending requests.")
    outbox: Backlog = Field(description="Notifications that are still to be sent.")
    failed_deliveries: int

    @property
    def live_workers(self) -> list[WorkerStatus]:
        return [worker for worker in self.workers if worker.alive]

    @property
    def slots(self) -> int:
        return sum(worker.slots for worker in self.live_workers)

    @property
    def busy(self) -> int:
        return sum(len(worker.busy) for worker in self.live_workers)

    def count(self, hold: Hold) -> int:
        return sum(agent.standings.get(hold, 0) for agent in self.agents)

    @property
    def pending(self) -> Backlog:
        kinds = self.requests.values()
        return Backlog(size=sum(kind.size for kind in kinds), oldest_seconds=max(k.oldest_seconds for k in kinds))


def read() -> Overview:
    workers = _workers()
    pending = Request.objects.pending()
    return Overview(
        workers=workers,
        agents=_agents(workers),
        services=_services(),
        queue=_backlog(Run.objects.runnable(), "wake_at"),
        requests={kind: _backlog(pending.filter(kind=kind), "opened_at") for kind in Kind},
        outbox=_backlog(Delivery.objects.filter(state=State.WAITING), "created_at"),
        failed_deliveries=Delivery.objects.filter(state=State.FAILED).count(),
        redis=redis_health(),
    )


def held_up(now: Overview, hold: Hold) -> Backlog:
    """The runs with one hold, and for how long the oldest of them has been held up, as its own page says."""
    if not (size := now.count(hold)):
        return Backlog(size=0, oldest_seconds=0)
    order = "wake_at" if hold is Hold.QUEUED else "number"
    oldest = list(current(Run.objects.all()).filter(Q(hold=hold)).order_by(order)[:1])
    since = min(held_since(oldest, store.latest([run.pk for run in oldest])).values(), default=timezone.now())
    return Backlog(size=size, oldest_seconds=max((timezone.now() - since).total_seconds(), 0))


def _workers() -> list[WorkerStatus]:
    alive = set(Worker.objects.alive().values_list("name", flat=True))
    rows = Worker.objects.order_by("name").values("name", "slots", "busy", "agents", "left_running", "seen_at")
    return sorted((WorkerStatus(alive=row["name"] in alive, **row) for row in rows), key=lambda each: not each.alive)


def _agents(workers: list[WorkerStatus]) -> list[AgentStatus]:
    """The status of every agent, including one that is no longer registered but has an open run or a pause."""
    counts, standings, spending = _open_runs(), _standings(), _spending()
    failing = _failing([name for name, held in standings.items() if Hold.FAILED in held])
    pauses = {pause.agent: pause for pause in Pause.objects.filter(account=None)}
    served = [name for worker in workers if worker.alive for name in worker.agents]
    return [
        AgentStatus(
            name=name,
            workers=served.count(name),
            pause=PauseStatus.of(pauses.get(name)),
            standings=standings.get(name, {}),
            failing=failing.get(name),
            spending=spending.get(name),
            **counts.get(name, {}),
        )
        for name in sorted({*registry.registered, *served, *counts, *pauses})
    ]


def _standings() -> dict[str, dict[Hold, int]]:
    runs: Any = current(Run.objects.order_by())
    counted = {(agent, hold): count for agent, hold, count in runs.values_list("agent", "hold").annotate(Count("pk"))}
    agents = {agent for agent, _ in counted}
    return {agent: {hold: counted[agent, hold] for hold in Hold if (agent, hold) in counted} for agent in agents}


def _spending() -> dict[str, Spending]:
    lately = Run.objects.filter(UNFINISHED | Q(status__in=ENDED, finished_at__gt=Now() - SPENDING_WINDOW))
    # A retry's cost includes that of the run it continues.
    runs = lately.filter(retry=None).exclude(input_tokens=0, output_tokens=0).order_by().values_list("agent")
    return {
        agent: Spending(cost=None if total is None else money.as_text(int(total)), unknown=unknown)
        for agent, total, unknown in runs.annotate(total=Sum("nanodollars"), unknown=Count("pk") - Count("nanodollars"))
    }


def _failing(agents: list[str]) -> dict[str, Failing]:
    """The recent failures of each agent that has completed no run since one failed."""
    if not agents:
        return {}
    lately = Run.objects.filter(finished_at__gt=Now() - FRESH_FAILURE)
    completed = lately.filter(agent__in=agents, status=RunStatus.COMPLETED).order_by()
    failed = current(Run.objects.order_by()).filter(Q(hold=Hold.FAILED))
    for agent, at in completed.values_list("agent").annotate(Max("finished_at")):
        failed = failed.exclude(agent=agent, finished_at__lt=at)
    counts = {newest: count for _, newest, count in failed.values_list("agent").annotate(Max("number"), Count("pk"))}
    newest = Run.objects.filter(number__in=counts).only("agent", "number", "error")
    return {run.agent: Failing(runs=counts[run.number], error=error_of(run)) for run in newest}


def _open_runs() -> dict[str, dict[str, Any]]:
    waiting, on_model = Q(status=RunStatus.WAITING), Q(waiting_on=WaitingOn.MODEL)
    rows = Run.objects.filter(UNFINISHED).order_by().values("agent")
    counted: Any = rows.annotate(
        queued=Count("pk", filter=Q(status=RunStatus.QUEUED)),
        running=Count("pk", filter=Q(status=RunStatus.RUNNING)),
        waiting_on_model=Count("pk", filter=waiting & on_model),
        waiting_on_people=Count("pk", filter=waiting & ~on_model),
    )
    return {row.pop("agent"): row for row in counted}


def _services() -> list[ServiceStatus]:
    accounts = User.objects.filter(Q(is_active=True) | Q(pause__isnull=False), is_service=True)
    return [
        ServiceStatus(name=account.username, pause=PauseStatus.of(getattr(account, "pause", None)))
        for account in accounts.select_related("pause").order_by("username")
    ]


def _backlog(rows: Any, since: str) -> Backlog:
    found = rows.aggregate(size=Count("pk"), age=Max(ExpressionWrapper(Now() - F(since), DurationField())))
    return Backlog(size=found["size"], oldest_seconds=max((found["age"] or timedelta()).total_seconds(), 0))


def require_reader(user: User) -> None:
    if not user.reads_all_runs:
        raise Forbidden("Only an operator, an auditor or an admin may see the status.")


def get_agent(user: User, name: str) -> str:
    """A misspelt name is refused: pausing it would stop nothing, and look as if it had."""
    require_reader(user)
    if name not in (known := [agent.name for agent in _agents(_workers())]):
        raise NotFound(f"No agent named {name[:100]!r}. Known: {', '.join(known) or 'none'}.")
    return name


def get_service(user: User, name: str) -> User:
    require_reader(user)
    if not (account := User.objects.filter(is_service=True, username__iexact=storable(name)).first()):
        raise NotFound(f"No service account named {name[:100]!r}. The status lists them.")
    return account
