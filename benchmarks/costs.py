"""What a batch of runs costs a system, for each run."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.contenders import Sayso, System, check_same_work, in_turn
from benchmarks.processes import cpu_seconds
from benchmarks.workload import Claim

AFTERMATH = 0.05
"""Seconds in which a system finishes what it does after a run's last commit."""


@dataclass(frozen=True)
class Cost:
    python_ms: float
    postgres_ms: float
    redis_ms: float
    commits: float
    kilobytes: float

    @property
    def cpu_ms(self) -> float:
        return self.python_ms + self.postgres_ms + self.redis_ms


Costs = dict[str, list[Cost]]


def interleaved(systems: Sequence[System], batches: Sequence[Sequence[Claim]]) -> Costs:
    costs: Costs = {system.name: [] for system in systems}
    for turn, batch in enumerate(batches):
        for system in in_turn(systems, turn):
            costs[system.name].append(_cost(system, batch))
        check_same_work(systems, batch)
    return costs


def _cost(system: System, batch: Sequence[Claim]) -> Cost:
    size, position, before = system.database.size(), system.lab.postgres.log_position(), _cpu(system)
    for claim in batch:
        system.settle(claim)
    time.sleep(AFTERMATH)
    python, postgres, redis = (1000 * (now - then) / len(batch) for now, then in zip(_cpu(system), before, strict=True))
    commits = system.lab.postgres.commits_since(position)
    return Cost(python, postgres, redis, commits / len(batch), (system.database.size() - size) / 1000 / len(batch))


def _cpu(system: System) -> tuple[float, float, float]:
    redis = cpu_seconds(system.lab.redis) if isinstance(system, Sayso) else 0
    return sum(map(cpu_seconds, system.processes)), system.lab.postgres.cpu(system.database), redis
