"""Every message to Sayso is safe to send twice, so each is sent until it is answered."""

import logging
import random
import time
from collections.abc import Iterator

import httpx2

from sayso_client._connection import Flow, Send, Sleep
from sayso_client._errors import SaysoError, Unreachable
from sayso_client._request import Request

logger = logging.getLogger("sayso_client")


class Refused(SaysoError):
    def __init__(self, detail: str, status: int = 0, fields: tuple[str, ...] = ()) -> None:
        super().__init__(detail)
        self.status, self.fields = status, fields


def ask(message: Send, patience: float) -> Flow[Request]:
    """Only silence uses `patience` up: a server that says to slow down is there."""
    silent_since, delays = None, backoff()
    while True:
        reply = yield message
        if isinstance(reply, httpx2.Response) and reply.status_code == 429 and patience:
            silent_since = None
            yield Sleep(max(_retry_after(reply), next(delays)))
        elif isinstance(reply, httpx2.Response) and reply.status_code < 500 and reply.status_code != 408:
            return _read(reply)
        else:
            fault = f"HTTP {reply.status_code}" if isinstance(reply, httpx2.Response) else repr(reply)
            if silent_since is None and patience:
                logger.warning("Sayso cannot be reached (%s). Trying again for %g seconds.", fault, patience)
            silent_since = silent_since or time.monotonic()
            if time.monotonic() - silent_since >= patience:
                raise Unreachable(f"Sayso cannot be reached ({fault}). Check its address, and that it is running.")
            yield Sleep(next(delays))


def backoff() -> Iterator[float]:
    """With jitter, so that a restarted server does not get all its clients back at once."""
    seconds = 0.1
    while True:
        yield seconds * random.uniform(0.5, 1)
        seconds = min(seconds * 1.5, 5)


def _retry_after(response: httpx2.Response) -> int:
    seconds = response.headers.get("Retry-After", "")
    return min(int(seconds), 300) if seconds.isdecimal() else 0


def _read(response: httpx2.Response) -> Request:
    try:
        body = response.json()
        if response.is_success:
            return Request.model_validate(body)
        detail, fields = body["detail"], tuple(body.get("fields") or ())
    except (ValueError, LookupError, TypeError):
        raise SaysoError(
            f"{response.url} answered HTTP {response.status_code}, and not as Sayso does. Check the address."
        ) from None
    raise Refused(f"Sayso refused it (HTTP {response.status_code}): {detail}", response.status_code, fields)
