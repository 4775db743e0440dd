"""Carries a conversation with Sayso, blocking or not. A conversation is a generator, so each is written once."""

import asyncio
import ssl
import time
from collections.abc import Generator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeAlias, TypeVar, cast

import httpx2

T = TypeVar("T")


@dataclass(frozen=True)
class Send:
    method: str
    path: str
    body: bytes | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    timeout: float = 30


@dataclass(frozen=True)
class Sleep:
    seconds: float


Reply: TypeAlias = httpx2.Response | httpx2.RequestError | None
Flow: TypeAlias = Generator[Send | Sleep, Reply, T]


@dataclass(frozen=True)
class Connection:
    """It keeps no socket between conversations, so any thread, event loop or forked process may use it."""

    url: str
    token: str = field(repr=False)

    def run(self, flow: Flow[T]) -> T:
        with httpx2.Client(**self._options()) as http:
            reply: Reply = None
            while True:
                try:
                    step, reply = flow.send(reply), None
                    if isinstance(step, Sleep):
                        time.sleep(step.seconds)
                    else:
                        reply = http.request(**_request(step))
                except httpx2.RequestError as error:
                    reply = error
                except StopIteration as end:
                    return cast(T, end.value)

    async def arun(self, flow: Flow[T]) -> T:
        async with httpx2.AsyncClient(**self._options()) as http:
            reply: Reply = None
            while True:
                try:
                    step, reply = flow.send(reply), None
                    if isinstance(step, Sleep):
                        await asyncio.sleep(step.seconds)
                    else:
                        reply = await http.request(**_request(step))
                except httpx2.RequestError as error:
                    reply = error
                except StopIteration as end:
                    return cast(T, end.value)

    def _options(self) -> dict[str, Any]:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        return {"base_url": f"{self.url}/api/v1", "headers": headers, "verify": _tls()}


def _request(step: Send) -> dict[str, Any]:
    timeout = httpx2.Timeout(step.timeout, connect=min(step.timeout, 10))
    return {"method": step.method, "url": step.path, "content": step.body, "headers": step.headers, "timeout": timeout}


@cache
def _tls() -> ssl.SSLContext:
    return httpx2.create_ssl_context()
