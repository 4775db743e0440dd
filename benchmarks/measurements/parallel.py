"""Three members that take 3 s each, on a worker with one slot"""

import time
from collections.abc import Iterator

from benchmarks.contenders import Sayso, sayso
from benchmarks.figures import Row, Target, summary
from benchmarks.lab import Lab

AGENTS = {"In sequence": "in_sequence", "In parallel": "in_parallel"}


def measure(lab: Lab) -> Iterator[Row]:
    each, repeats = lab.size(3, quick=0), range(lab.size(3, quick=1))
    with sayso(lab) as system, system.worker("--concurrency", 1):
        _seconds(system, "in_parallel", 0)
        took = summary({column: [_seconds(system, agent, each) for _ in repeats] for column, agent in AGENTS.items()})
    yield Row("From the start of the run to its end, s", took, [Target(took["In parallel"].median, 4.5, "s")])


def _seconds(system: Sayso, agent: str, each: int) -> float:
    began = time.monotonic()
    system.wait_for([system.driver.call("start", str(each), agent)], "completed")
    return time.monotonic() - began
