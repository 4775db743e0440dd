"""Searching and erasing a long history, while decisions go on"""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.contenders import sayso
from benchmarks.copies import copy_ended_run
from benchmarks.figures import Row, Target, summary
from benchmarks.lab import Lab


def measure(lab: Lab) -> Iterator[Row]:
    runs = lab.size(100_000, quick=200)
    small, large = (f"{count:,} runs" for count in (runs // 100, runs))
    taken = {small: _erase(lab, runs // 100), large: _erase(lab, runs)}
    seconds, memory, decisions = (summary({size: each[part] for size, each in taken.items()}) for part in range(3))
    yield Row("`sayso erase`, with every run matching, s", seconds)
    yield Row("Its peak memory, MB", memory, [Target(memory[large] / memory[small], 1.5, "times")])
    yield Row("A decision meanwhile, ms", decisions, [Target(decisions[large].high, 1000, "ms at worst")])


def _erase(lab: Lab, runs: int) -> tuple[list[float], list[float], list[float]]:
    with sayso(lab) as system:
        with system.worker():
            system.approve(run := system.start(*lab.claims(1, length=1)))
        copy_ended_run(system.database, run, runs - 1)
        system.driver.call("add_admin")
        # Only the tool's result has this text, so the search must unpack every journal.
        command = ["erase", "--matching", "bank's reference", "--as", "admin", "--reason", "benchmark"]
        program, began, peak, waits = str(Path(sys.executable).with_name("sayso")), time.monotonic(), 0, []
        with subprocess.Popen(
            [program, *command], env=system.env, cwd=lab.folder, stdout=subprocess.DEVNULL
        ) as process:
            while process.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    peak = max(peak, psutil.Process(process.pid).memory_info().rss)
                waits.append(system.driver.call("deny_one"))
                time.sleep(0.2)
        seconds = time.monotonic() - began
        if process.returncode or system.database.value("SELECT count(erased_at) FROM agents_run") != runs:
            raise RuntimeError("Not every run was erased.")
        return [seconds], [peak / 1e6], waits
