"""From a decision to the start of its tool"""

import statistics
from collections.abc import Iterator

from benchmarks.contenders import check_same_work, contenders, in_turn
from benchmarks.figures import Row, Target, by_column
from benchmarks.lab import Lab


def measure(lab: Lab) -> Iterator[Row]:
    with contenders(lab) as systems:
        delays: dict[str, list[list[float]]] = {system.name: [] for system in systems}
        for turn in range(lab.size(6, quick=2)):
            claims = lab.claims(lab.size(9, quick=3))
            for system in in_turn(systems, turn):
                delays[system.name].append(system.delays(claims))
            check_same_work(systems, claims)
    p50 = by_column(delays, statistics.median)
    target = Target(p50["Sayso"] / p50["DBOS"], 2.5, "times DBOS")
    yield Row("Decision to tool start, p50, ms", p50, [target], is_charted=True)
