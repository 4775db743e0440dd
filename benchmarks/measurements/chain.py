"""The ceiling of the single audit chain"""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import islice

from benchmarks.contenders import sayso
from benchmarks.copies import copy_waiting_run
from benchmarks.drivers import Driver, driver
from benchmarks.figures import Row, summary
from benchmarks.lab import Lab

WRITERS = 4
ACTIONS = {"Approvals a second": "approve_all", "Bare entries a second": "record_all"}


def measure(lab: Lab) -> Iterator[Row]:
    batch, repeats = lab.size(120, quick=12), lab.size(3, quick=1)
    with sayso(lab) as system, ExitStack() as stack:
        with system.worker():
            run = system.start(*lab.claims(1))
        copy_waiting_run(system.database, run, batch * (2 * repeats + 1))
        runs = [run for (run,) in system.database.run("SELECT id::text FROM agents_run")]
        others = [stack.enter_context(driver("on_sayso", system.env, lab.folder)) for _ in range(WRITERS - 1)]
        teams = {"One process": [system.driver], f"{WRITERS} processes": [system.driver, *others]}
        for what, function in ACTIONS.items():
            unused = iter(runs)
            _rate([system.driver, *others], function, list(islice(unused, batch)))
            rates: dict[str, list[float]] = {name: [] for name in teams}
            for _ in range(repeats):
                for name, writers in teams.items():
                    rates[name].append(_rate(writers, function, list(islice(unused, batch))))
            yield Row(what, summary(rates))


def _rate(writers: Sequence[Driver], function: str, runs: list[str]) -> float:
    began = time.monotonic()
    for work in [writer.begin(function, runs[place :: len(writers)]) for place, writer in enumerate(writers)]:
        work.result()
    return len(runs) / (time.monotonic() - began)
