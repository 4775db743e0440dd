"""Pages over a long history"""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection

from benchmarks.contenders import Sayso, sayso
from benchmarks.copies import copy_history
from benchmarks.figures import Row, Target, by_column
from benchmarks.lab import Lab
from benchmarks.processes import PATIENCE

PAGES = {
    "Inbox": ("reviewer", "/inbox"),
    "Inbox, Decided tab": ("reviewer", "/inbox?tab=decided"),
    "Runs": ("operator", "/runs"),
    "Audit": ("auditor", "/audit"),
}
WARM_UP = 3


@dataclass(frozen=True)
class Load:
    ms: float
    queries: int


@dataclass(frozen=True)
class Site:
    system: Sayso
    port: int
    cookies: dict[str, str]

    def load(self, role: str, path: str) -> Load:
        postgres, database = self.system.lab.postgres, self.system.database
        before, began = postgres.queries(database), time.monotonic()
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)) as connection:
            connection.request("GET", path, headers={"Cookie": self.cookies[role]})
            response = connection.getresponse()
            response.read()
        ms = 1000 * (time.monotonic() - began)
        if response.status != 200:
            raise RuntimeError(f"{path} answered {response.status}.")
        return Load(ms, postgres.queries(database) - before)


def measure(lab: Lab) -> Iterator[Row]:
    requests = lab.size(100_000, quick=5000)
    small, large = (f"{count:,} requests, {10 * count:,} entries" for count in (requests // 100, requests))
    with _site(lab, "small", requests // 100) as young, _site(lab, "large", requests) as old:
        for name, page in PAGES.items():
            pairs = [(young.load(*page), old.load(*page)) for _ in range(WARM_UP + lab.size(11, quick=3))][WARM_UP:]
            loads = {small: [pair[0] for pair in pairs], large: [pair[1] for pair in pairs]}
            ms, queries = by_column(loads, lambda load: load.ms), by_column(loads, lambda load: load.queries)
            yield Row(f"{name}, ms", ms, [Target(ms[large] / ms[small], 2, "times")])
            yield Row("queries", queries, [Target(queries[large].median - queries[small].median, 0, "more")])


@contextmanager
def _site(lab: Lab, name: str, requests: int) -> Iterator[Site]:
    """The newest runs are real, and wait. They fill the inbox's first page at either size."""
    with sayso(lab, name, counts_queries=True) as system:
        with system.worker():
            system.approve(finished := system.start(*lab.claims(1)))
            copy_history(system.database, finished, requests, entries=10 * requests)
            waiting = [system.driver.call("start", claim.task) for claim in lab.claims(lab.size(50, quick=3), length=1)]
            system.wait_for(waiting, "waiting")
        cookies = {role: system.driver.call("cookie", role) for role, _ in PAGES.values()}
        with system.site() as port:
            yield Site(system, port, cookies)
