"""Many runs at once on one worker, with a slow model"""

import time
from collections.abc import Iterator

from benchmarks.contenders import Sayso, check_same_work, sayso
from benchmarks.figures import Row, Target, summary
from benchmarks.lab import Lab
from benchmarks.processes import wait_until
from benchmarks.workload import Claim


def measure(lab: Lab) -> Iterator[Row]:
    count, model_ms = lab.size(50, quick=5), lab.size(1000, quick=100)
    one, many = "One run", f"{count} runs"
    seconds: dict[str, list[float]] = {one: [], many: []}
    with sayso(lab) as system, system.worker("--concurrency", count, BENCH_MODEL_SECONDS=str(model_ms / 1000)):
        _until_all_end(system, lab.claims(1, length=1))
        for _ in range(lab.size(2, quick=1)):
            seconds[one].append(_until_all_end(system, lab.claims(1)))
            seconds[many].append(_until_all_end(system, lab.claims(count)))
    took = summary(seconds)
    what = f"Seconds until all have ended, with a model that takes {model_ms / 1000:g} s"
    yield Row(what, took, [Target(took[many] / took[one], 1.5, "times")])


def _until_all_end(system: Sayso, claims: list[Claim]) -> float:
    began = time.monotonic()
    runs = [system.driver.call("start", claim.task) for claim in claims]
    undecided = set(runs)

    def approve_those_waiting() -> bool:
        waiting = system.having(list(undecided), "waiting")
        system.driver.call("approve_all", waiting)
        undecided.difference_update(waiting)
        return not undecided

    wait_until(approve_those_waiting, "every run's request", every=0.05)
    system.wait_for(runs, "completed")
    seconds = time.monotonic() - began
    check_same_work([system], claims)
    return seconds
