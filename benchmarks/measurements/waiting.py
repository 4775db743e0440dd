"""A worker that starts while many runs wait"""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from benchmarks.contenders import Sayso, sayso
from benchmarks.copies import copy_waiting_run
from benchmarks.figures import Row, Target, by_column
from benchmarks.lab import Lab

SETTLING = 1.2
"""Seconds in which a new worker has looked for work more than once."""


@dataclass(frozen=True)
class Start:
    seconds: float
    threads: int
    megabytes: float


def measure(lab: Lab) -> Iterator[Row]:
    count = lab.size(10_000, quick=200)
    none, many = "None waiting", f"{count:,} waiting"
    starts: dict[str, list[Start]] = {none: [], many: []}
    with sayso(lab, "empty") as empty, sayso(lab, "crowded") as crowded:
        with crowded.worker():
            run = crowded.start(*lab.claims(1))
        copy_waiting_run(crowded.database, run, count - 1)
        for _ in range(lab.size(5, quick=1)):
            starts[none].append(_start(empty))
            starts[many].append(_start(crowded))

    threads = by_column(starts, lambda start: start.threads)
    yield Row("Threads", threads, [Target(threads[many].median - threads[none].median, 0, "more")])
    memory = by_column(starts, lambda start: start.megabytes)
    yield Row("Resident memory, MB", memory, [Target(memory[many] / memory[none], 1.1, "times")])
    seconds = by_column(starts, lambda start: start.seconds)
    yield Row("Start-up, s", seconds, [Target(seconds[many] / seconds[none], 1.1, "times")])


def _start(system: Sayso) -> Start:
    began = time.monotonic()
    with system.worker() as worker:
        seconds = time.monotonic() - began
        time.sleep(SETTLING)
        return Start(seconds, worker.num_threads(), worker.memory_info().rss / 1e6)
