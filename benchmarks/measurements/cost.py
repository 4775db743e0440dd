"""One run of 19 steps"""

from collections.abc import Iterator

from benchmarks.contenders import PEERS, contenders, sayso
from benchmarks.costs import interleaved
from benchmarks.figures import Row, Target, by_column, summary
from benchmarks.lab import Lab


def measure(lab: Lab) -> Iterator[Row]:
    batches = [lab.claims(lab.size(25, quick=5)) for _ in range(lab.size(6, quick=2))]
    with contenders(lab) as systems:
        costs = interleaved(systems, batches)

    cpu = by_column(costs, lambda cost: cost.cpu_ms)
    better = min(PEERS, key=lambda name: cpu[name].median)
    yield Row("CPU a run, ms", cpu, [Target(cpu["Sayso"] / cpu[better], 1.5, f"times {better}")], is_charted=True)
    yield Row("of that in Python", by_column(costs, lambda cost: cost.python_ms))
    yield Row("in PostgreSQL", by_column(costs, lambda cost: cost.postgres_ms))
    yield Row("in Redis", {"Sayso": by_column(costs, lambda cost: cost.redis_ms)["Sayso"]})

    # The fraction is a worker's sign of life, every few seconds, whoever's turn it is.
    commits = by_column(costs, lambda cost: round(cost.commits))
    yield Row("Write transactions a run", commits, [Target(commits["Sayso"].median, 25)], is_charted=True)

    size = by_column(costs, lambda cost: cost.kilobytes)
    yield Row("Stored a run, KB", size, [Target(size["Sayso"].median, 28, "KB")], is_charted=True)

    statements = summary({"Sayso": _statements(lab)})
    yield Row("SQL statements a run", statements, [Target(statements["Sayso"].median, 55)])


def _statements(lab: Lab) -> Iterator[float]:
    """In an installation of its own, since counting costs PostgreSQL CPU."""
    with sayso(lab, counts_queries=True) as system, system.worker():
        system.settle(*lab.claims(1))
        for _ in range(lab.size(3, quick=1)):
            before = lab.postgres.statements(system.database)
            for claim in (claims := lab.claims(10)):
                system.settle(claim)
            yield round((lab.postgres.statements(system.database) - before) / len(claims))
