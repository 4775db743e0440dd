"""A file in which the model and the tools note each step, whatever system and process they run in."""

import os
import time
import zlib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

VARIABLE = "BENCH_STEPS"


@dataclass(frozen=True)
class Step:
    name: str
    checksum: str
    at: float
    """By the monotonic clock, which all processes share."""


def note(claim: int, name: str, text: str) -> None:
    if path := os.environ.get(VARIABLE):
        line = f"{claim} {name} {zlib.crc32(text.encode())} {time.monotonic()}\n"
        with Path(path).open("ab", buffering=0) as file:
            file.write(line.encode())


def read(path: Path) -> dict[int, list[Step]]:
    """Each claim's steps, in order."""
    taken = defaultdict(list)
    for line in path.read_text().splitlines():
        claim, name, checksum, at = line.split()
        taken[int(claim)].append(Step(name, checksum, float(at)))
    return taken
