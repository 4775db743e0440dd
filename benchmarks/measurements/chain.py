"""The ceiling of the single audit chain"""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice

from benchmarks.contenders import sayso
from benchmarks.copies import copy_waiting_run
from benchmarks.drivers import Driver, driver
from benchmarks.figures import Row, Target, summary
from benchmarks.lab import Lab

WRITERS = {"One process": 1, "4 processes": 4}


@dataclass(frozen=True)
class Installation:
    writers: Sequence[Driver]
    waiting: Iterator[str]

    def rate(self, function: str, writers: int, batch: int) -> float:
        runs, began = list(islice(self.waiting, batch)), time.monotonic()
        for work in [self.writers[place].begin(function, runs[place::writers]) for place in range(writers)]:
            work.result()
        return len(runs) / (time.monotonic() - began)


def measure(lab: Lab) -> Iterator[Row]:
    batch, repeats = lab.size(200, quick=12), lab.size(5, quick=1)
    reviewers, rules = lab.size(2000, quick=60), lab.size(500, quick=10)
    runs = 2 * batch * (2 * repeats + 1)
    with _installation(lab, "small", 5, 5, runs) as small, _installation(lab, "large", reviewers, rules, runs) as large:
        cases = [(small, "record_all"), (small, "approve_all"), (large, "approve_all")]
        rates: list[dict[str, list[float]]] = [{column: [] for column in WRITERS} for _ in cases]
        for installation, function in cases:
            installation.rate(function, len(installation.writers), batch)
        for _ in range(repeats):
            for (installation, function), its_rates in zip(cases, rates, strict=True):
                for column, writers in WRITERS.items():
                    its_rates[column].append(installation.rate(function, writers, batch))

    bare, few, many = map(summary, rates)
    best_bare, best_few, best_many = (max(each.median for each in row.values()) for row in (bare, few, many))
    yield Row("Bare entries a second", bare)
    cost = Target(best_bare / best_few, 4, "entries for each approval")
    yield Row("Approvals a second, with 5 reviewers and 5 rules", few, [cost])
    slowing = Target(best_few / best_many, 1.5, "times as slow")
    yield Row(f"with {reviewers:,} reviewers and {rules} rules", many, [slowing])


@contextmanager
def _installation(lab: Lab, name: str, reviewers: int, rules: int, runs: int) -> Iterator[Installation]:
    with sayso(lab, name) as system, ExitStack() as stack:
        system.driver.call("grow_to", reviewers, rules)
        with system.worker():
            run = system.start(*lab.claims(1))
        copy_waiting_run(system.database, run, runs)
        waiting = [run for (run,) in system.database.run("SELECT id::text FROM agents_run")]
        others = range(max(WRITERS.values()) - 1)
        writers = [system.driver, *(stack.enter_context(driver("on_sayso", system.env, lab.folder)) for _ in others)]
        yield Installation(writers, iter(waiting))
