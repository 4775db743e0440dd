"""The three systems behind one interface: start a run, and approve it."""

import signal
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
import redis

from benchmarks import steps
from benchmarks.drivers import Driver, driver
from benchmarks.lab import Lab
from benchmarks.postgres import Database
from benchmarks.processes import free_port, is_open, running, wait_until
from benchmarks.workload import GATED, Claim

THINKING = 0.02
"""Seconds before a decision, in which every system has come to rest."""
PEERS = ("LangGraph", "DBOS")
TEMPLATE = "installed"


@dataclass
class System:
    name: str
    lab: Lab
    database: Database
    env: dict[str, str]
    driver: Driver
    processes: list[psutil.Process]

    def start(self, claim: Claim) -> str:
        """Returns once the run waits for its approval."""
        return str(self.driver.call("start", claim.task))

    def approve(self, run: str) -> float:
        """Returns when the decision began, once the run has ended."""
        return float(self.driver.call("approve", run))

    def settle(self, claim: Claim) -> float:
        run = self.start(claim)
        time.sleep(THINKING)
        return self.approve(run)

    def delays(self, claims: Sequence[Claim]) -> list[float]:
        """Settles each, and gives the milliseconds from its decision to the start of its tool."""
        decided = {claim.number: self.settle(claim) for claim in claims}
        taken = self.steps()
        return [1000 * (step.at - at) for claim, at in decided.items() for step in taken[claim] if step.name == GATED]

    def steps(self) -> dict[int, list[steps.Step]]:
        return steps.read(Path(self.env[steps.VARIABLE]))


class Sayso(System):
    """Its driver stands for the web process. It returns at once, so the observer looks for the run to get there."""

    def start(self, claim: Claim) -> str:
        run = super().start(claim)
        self.wait_for([run], "waiting")
        return run

    def approve(self, run: str) -> float:
        decided_at = super().approve(run)
        self.wait_for([run], "completed")
        return decided_at

    def having(self, runs: Sequence[str], status: str) -> list[str]:
        query = "SELECT id::text, status, error FROM agents_run WHERE id = ANY(%s::uuid[])"
        found = self.database.run(query, list(runs)).fetchall()
        if errors := [error for _, _, error in found if error]:
            raise RuntimeError(f"A run failed: {errors[0]}")
        return [run for run, its_status, _ in found if its_status == status]

    def wait_for(self, runs: Sequence[str], status: str) -> None:
        wait_until(lambda: len(self.having(runs, status)) == len(runs), f"runs to be {status}", every=0.01)

    @contextmanager
    def worker(self, *options: object, **env: str) -> Iterator[psutil.Process]:
        """Entered once it has reported for work."""
        self.database.run("DELETE FROM agents_worker")
        with self._command("worker", *options, **env) as process:
            wait_until(lambda: self.database.value("SELECT count(*) FROM agents_worker"), "the worker", every=0.01)
            self.processes.append(process)
            yield process
            self.processes.remove(process)

    @contextmanager
    def site(self) -> Iterator[int]:
        with self.server("--no-worker") as (port, _):
            yield port

    @contextmanager
    def server(self, *options: object, **env: str) -> Iterator[tuple[int, psutil.Process]]:
        port = free_port()
        with self._command("serve", "--port", port, *options, **env) as process:
            wait_until(lambda: is_open(port), "the site", every=0.05)
            yield port, process

    @contextmanager
    def _command(self, name: str, *options: object, **env: str) -> Iterator[psutil.Process]:
        command, log = [Path(sys.executable).with_name("sayso"), name, *options], self.lab.folder / f"{name}.log"
        with running(command, log, signal.SIGKILL, env=self.env | env, cwd=self.lab.folder) as process:
            yield process


@contextmanager
def sayso(lab: Lab, name: str = "sayso", *, counts_queries: bool = False) -> Iterator[Sayso]:
    """A fresh installation, with no worker yet."""
    _install_once(lab)
    with redis.Redis.from_url(lab.redis_url) as broker:
        broker.flushall()  # of the wake-ups that an earlier measurement left
    with lab.postgres.database(name, TEMPLATE) as database:
        if counts_queries:
            lab.postgres.track_queries(database)
        env = _sayso_env(lab, database)
        with driver("on_sayso", env, lab.folder) as web:
            yield Sayso("Sayso", lab, database, env, web, [web.process])


@contextmanager
def peer(lab: Lab, name: str) -> Iterator[System]:
    with lab.postgres.database(name.lower()) as database:
        env = _env(lab, database) | {"BENCH_DATABASE_URL": database.url.replace("postgres:", "postgresql:")}
        with driver(f"on_{name.lower()}", env, lab.folder) as application:
            yield System(name, lab, database, env, application, [application.process])


@contextmanager
def contenders(lab: Lab) -> Iterator[list[System]]:
    """Warmed up, with Sayso first."""
    with ExitStack() as stack:
        ours = stack.enter_context(sayso(lab))
        stack.enter_context(ours.worker())
        systems = [ours, *(stack.enter_context(peer(lab, name)) for name in PEERS)]
        for claim in lab.claims(lab.size(10, quick=2)):
            for system in systems:
                system.settle(claim)
        yield systems


def in_turn(systems: Sequence[System], turn: int) -> list[System]:
    """They take turns to go first."""
    first = turn % len(systems)
    return [*systems[first:], *systems[:first]]


def check_same_work(systems: Sequence[System], claims: Sequence[Claim]) -> None:
    taken = [system.steps() for system in systems]
    for claim in claims:
        for system, its in zip(systems, taken, strict=True):
            if (names := [step.name for step in its[claim.number]]) != claim.steps:
                raise RuntimeError(f"{system.name} took the steps {names}, not {claim.steps}.")
        if len({tuple(step.checksum for step in its[claim.number]) for its in taken}) > 1:
            raise RuntimeError(f"The systems did not have the same texts for claim {claim.number}.")


def _install_once(lab: Lab) -> None:
    if not lab.postgres.admin.value("SELECT count(*) FROM pg_database WHERE datname = %s", TEMPLATE):
        lab.postgres.admin.run(f"CREATE DATABASE {TEMPLATE}")
        database = Database(lab.postgres.port, TEMPLATE)
        with database.connection, driver("on_sayso", _sayso_env(lab, database), lab.folder) as installer:
            installer.call("install")


def _env(lab: Lab, database: Database) -> dict[str, str]:
    return lab.env | {steps.VARIABLE: str(lab.folder / f"{database.name}.steps")}


def _sayso_env(lab: Lab, database: Database) -> dict[str, str]:
    return _env(lab, database) | {
        "DJANGO_SETTINGS_MODULE": "hitl_project.settings",
        "SAYSO_AGENTS": "benchmarks.systems.sayso_agent",
        "SAYSO_DATABASE_URL": database.url,
        "SAYSO_LOG_FORMAT": "text",
        "SAYSO_REDIS_URL": lab.redis_url,
    }
