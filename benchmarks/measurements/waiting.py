"""A worker, while many runs wait"""

import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass

from benchmarks.contenders import Sayso, sayso
from benchmarks.copies import copy_waiting_run
from benchmarks.figures import Row, Target, by_column
from benchmarks.lab import Lab
from benchmarks.processes import cpu_seconds

SETTLING = 1.2
"""Seconds in which a new worker has looked for work more than once."""
WARM_UP = 3


@dataclass(frozen=True)
class Shift:
    """What one worker took, from its start to its end."""

    start_up: float
    threads: int
    megabytes: float
    percent_of_a_core: float
    decision_ms: float


def measure(lab: Lab) -> Iterator[Row]:
    count = lab.size(1_000_000, quick=200)
    none, many = "None waiting", f"{count:,} waiting"
    shifts: dict[str, list[Shift]] = {none: [], many: []}
    with sayso(lab, "empty") as empty, sayso(lab, "crowded") as crowded:
        with crowded.worker():
            crowded.wait_for([run := crowded.driver.call("start", "1", "instalments")], "waiting")
        copy_waiting_run(crowded.database, run, count - 1)
        for _ in range(lab.size(3, quick=1)):
            shifts[none].append(_shift(lab, empty))
            shifts[many].append(_shift(lab, crowded))

    threads = by_column(shifts, lambda shift: shift.threads)
    yield Row("Threads", threads, [Target(threads[many].median - threads[none].median, 0, "more")])
    for what, figures in {
        "Start-up, s": by_column(shifts, lambda shift: shift.start_up),
        "Resident memory, MB": by_column(shifts, lambda shift: shift.megabytes),
        "Sweeping, percent of a core": by_column(shifts, lambda shift: shift.percent_of_a_core),
        "Decision to tool start, p50, ms": by_column(shifts, lambda shift: shift.decision_ms),
    }.items():
        yield Row(what, figures, [Target(figures[many] / figures[none], 1.2, "times")])


def _shift(lab: Lab, system: Sayso) -> Shift:
    began, idle = time.monotonic(), lab.size(20, quick=2)
    with system.worker() as worker:
        start_up = time.monotonic() - began
        time.sleep(SETTLING)
        threads, megabytes = worker.num_threads(), worker.memory_info().rss / 1e6
        before = cpu_seconds(worker) + lab.postgres.cpu(system.database)
        time.sleep(idle)
        percent = 100 * (cpu_seconds(worker) + lab.postgres.cpu(system.database) - before) / idle
        delays = system.delays(lab.claims(WARM_UP + lab.size(21, quick=3)))[WARM_UP:]
        return Shift(start_up, threads, megabytes, percent, statistics.median(delays))
