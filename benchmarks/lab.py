"""What every measurement is given: a folder, PostgreSQL, Redis, and the sizes to use."""

import itertools
import os
import shutil
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from benchmarks.postgres import Postgres, postgres
from benchmarks.processes import free_port, is_open, running, wait_until
from benchmarks.workload import PLAN_LENGTH, Claim

ROOT = Path(__file__).resolve().parent.parent
INHERITED = ("PATH", "HOME", "LANG", "TMPDIR")


@dataclass(frozen=True)
class Lab:
    folder: Path
    postgres: Postgres
    redis: psutil.Process
    redis_url: str
    is_quick: bool
    _numbers: Iterator[int] = field(default_factory=lambda: itertools.count(100_000))

    def size(self, full: int, *, quick: int) -> int:
        return quick if self.is_quick else full

    def claims(self, count: int, length: int = PLAN_LENGTH) -> list[Claim]:
        return [Claim(next(self._numbers), length) for _ in range(count)]

    @property
    def env(self) -> dict[str, str]:
        """Nothing else of the caller's is passed on: no model key, no tracing endpoint, no database."""
        inherited = {name: os.environ[name] for name in INHERITED if name in os.environ}
        return inherited | {"PYTHONPATH": str(ROOT), "LANGSMITH_TRACING": "false"}


@contextmanager
def lab(*, is_quick: bool) -> Iterator[Lab]:
    if not shutil.which("redis-server"):
        raise SystemExit("The benchmark needs Redis: `apt install redis-server`.")
    with tempfile.TemporaryDirectory(prefix="sayso-bench-") as name:
        folder, port = Path(name), free_port()
        command = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""]
        with postgres(folder) as server, running(command, folder / "redis.log", signal.SIGKILL, cwd=folder) as redis:
            wait_until(lambda: is_open(port), "Redis")
            yield Lab(folder, server, redis, f"redis://127.0.0.1:{port}/0", is_quick)
