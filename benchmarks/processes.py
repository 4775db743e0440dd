"""Starting, watching and ending the processes of a benchmark."""

import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from signal import Signals
from typing import Any

import psutil

PATIENCE = 180


@contextmanager
def running(command: Sequence[object], log: Path, stop: Signals, **options: Any) -> Iterator[psutil.Process]:
    with (
        log.open("a") as output,
        subprocess.Popen([str(part) for part in command], stdout=output, stderr=output, **options) as process,
    ):
        try:
            yield psutil.Process(process.pid)
        except Exception as error:
            if said := log.read_text()[-1500:]:
                error.add_note(f"The end of {log.name}:\n{said}")
            raise
        finally:
            process.send_signal(stop)


def cpu_seconds(process: psutil.Process) -> float:
    """With that of its children which have ended."""
    times = process.cpu_times()
    return float(times.user + times.system + times.children_user + times.children_system)


def wait_until(holds: Callable[[], object], what: str, every: float = 0.005) -> None:
    deadline = time.monotonic() + PATIENCE
    while not holds():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {PATIENCE} s for {what}.")
        time.sleep(every)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def is_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
