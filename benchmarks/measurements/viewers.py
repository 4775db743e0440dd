"""From an event to the sockets that watch its run"""

import asyncio
import json
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from datetime import datetime

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import InvalidMessage

from benchmarks.contenders import Sayso, sayso
from benchmarks.figures import Row, Target, by_column, percentile
from benchmarks.lab import Lab
from benchmarks.processes import PATIENCE

Frames = list[tuple[float, str]]
"""Each with the time at which it arrived."""


@dataclass(frozen=True)
class Watch:
    delays: list[float]
    events: int
    queries: int
    """Beyond those of as long a silence, in which the sockets only check their access."""


def measure(lab: Lab) -> Iterator[Row]:
    count = lab.size(200, quick=20)
    one, many = "One viewer", f"{count} viewers"
    watches: dict[str, list[Watch]] = {one: [], many: []}
    with (
        sayso(lab, counts_queries=True) as system,
        system.worker(BENCH_MODEL_SECONDS="0.1"),
        system.site() as port,
    ):
        token = system.driver.call("token", "operator")
        asyncio.run(_watch(system, port, token, 1))
        for _ in range(lab.size(3, quick=1)):
            watches[one].append(asyncio.run(_watch(system, port, token, 1)))
            watches[many].append(asyncio.run(_watch(system, port, token, count)))

    yield Row("p50, ms", by_column(watches, lambda watch: percentile(watch.delays, 50)))
    p95 = by_column(watches, lambda watch: percentile(watch.delays, 95))
    yield Row("p95, ms", p95, [Target(p95[many] / p95[one], 5, "times")])
    queries = by_column(watches, lambda watch: watch.queries)
    each = (queries[many].median - queries[one].median) / (count - 1) / watches[many][0].events
    yield Row("Queries for the run", queries, [Target(max(0, round(each, 1)), 0, "for each viewer and event")])


async def _watch(system: Sayso, port: int, token: str, viewers: int) -> Watch:
    system.driver.call("pause")  # so that every viewer is there before the first step
    run = system.driver.call("start", system.lab.claims(1)[0].task)
    address, headers = f"ws://127.0.0.1:{port}/ws/runs/{run}?after=1", {"Authorization": f"Bearer {token}"}
    async with AsyncExitStack() as stack, asyncio.timeout(PATIENCE):
        sockets = [await stack.enter_async_context(await _open(address, headers)) for _ in range(viewers)]
        began, before = time.monotonic(), _queries(system)
        _, *received = await asyncio.gather(asyncio.to_thread(_let_run, system, run), *map(_receive, sockets))
        seconds, after = time.monotonic() - began, _queries(system)
        await asyncio.sleep(seconds)
        in_silence = _queries(system) - after
    delays = [_delays(frames) for frames in received if frames]
    if len({len(its) for its in delays}) != 1:
        raise RuntimeError("The viewers did not all get the same events.")
    return Watch([delay for its in delays for delay in its], len(delays[0]), after - before - in_silence)


async def _open(address: str, headers: dict[str, str]) -> ClientConnection:
    """Daphne drops a handshake that takes 5 s. A browser would try again."""
    while True:
        with suppress(InvalidMessage):
            return await connect(address, additional_headers=headers, proxy=None, open_timeout=None)


def _let_run(system: Sayso, run: str) -> None:
    system.driver.call("resume")
    system.wait_for([run], "waiting")
    system.approve(run)


async def _receive(socket: ClientConnection) -> Frames:
    """Frames are read later: parsing them now would delay the other viewers."""
    frames: Frames = []
    while not frames or '"run.finished"' not in frames[-1][1]:
        text = await socket.recv(decode=True)
        frames.append((time.time(), text))
    return frames


def _delays(frames: Frames) -> list[float]:
    events = ((arrived, event) for arrived, text in frames for event in json.loads(text).get("items", []))
    return [1000 * (arrived - datetime.fromisoformat(event["at"]).timestamp()) for arrived, event in events]


def _queries(system: Sayso) -> int:
    return system.lab.postgres.queries(system.database)
