"""A plan of 40 steps against one of 4"""

from collections.abc import Iterator
from operator import attrgetter

from benchmarks.contenders import contenders
from benchmarks.costs import Costs, interleaved
from benchmarks.figures import Row, Target, by_column, summary
from benchmarks.lab import Lab
from benchmarks.workload import PLAN_LENGTH


def measure(lab: Lab) -> Iterator[Row]:
    runs = lab.size(2, quick=1)
    batches = []
    for _ in range(lab.size(3, quick=1)):
        batches += [lab.claims(10 * runs), lab.claims(runs, 10 * PLAN_LENGTH)]
    with contenders(lab) as systems:
        costs = interleaved(systems, batches)
    short = {name: both[::2] for name, both in costs.items()}
    long = {name: both[1::2] for name, both in costs.items()}
    yield from _rows("CPU a run, ms", "cpu_ms", short, long)
    yield from _rows("Stored a run, KB", "kilobytes", short, long)


def _rows(what: str, part: str, short: Costs, long: Costs) -> Iterator[Row]:
    of = attrgetter(part)
    yield Row(what, by_column(long, of))
    growth = summary({name: [of(b) / of(a) for a, b in zip(short[name], long[name], strict=True)] for name in short})
    yield Row("times the short plan's", growth, [Target(growth["Sayso"].median, 11)])
