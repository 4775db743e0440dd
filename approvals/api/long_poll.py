"""Implements `?wait=` as ASGI middleware, because a waiting Django view would hold a thread."""

import asyncio
import logging
import re
import uuid
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import parse_qs

from approvals.accounts.access import user_of_token
from approvals.api import rate_limit
from approvals.calls.access import visible_requests
from approvals.calls.models import Request
from approvals.consumers import in_thread
from approvals.core import live

logger = logging.getLogger(__name__)

ROUTE = re.compile(r"/api/v1/requests/([0-9a-f-]{36})")
MAX_WAIT = 60
MAX_WAITERS = 10_000
POLL = 0.2
HAS_POLLED = "sayso.has_polled"
"""The key that marks the ASGI scope of a request whose wait is over."""


class LongPollMiddleware:
    """One polling query serves all waiting clients, and sees decisions from any process, with or without Redis."""

    def __init__(self, application: Any) -> None:
        self._application = application
        self._waiters: dict[asyncio.Future[None], uuid.UUID] = {}
        self._watcher: asyncio.Task[None] | None = None

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        wait = _parse_wait(scope)
        if wait is None or len(self._waiters) >= MAX_WAITERS or not await in_thread(partial(_may_wait, scope, wait[0])):
            await self._application(scope, receive, send)
            return
        unread = [await receive()]
        hang_up = asyncio.ensure_future(receive())
        try:
            await self._wait(*wait, hang_up)
            if hang_up.done() and hang_up.result()["type"] == "http.disconnect":
                return

            async def receive_again() -> Any:
                return unread.pop() if unread else await hang_up

            await self._application(scope | {HAS_POLLED: True}, receive_again, send)  # which checks access again
        finally:
            hang_up.cancel()

    async def _wait(self, request_id: uuid.UUID, seconds: float, hang_up: asyncio.Future[Any]) -> None:
        closed: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiters[closed] = request_id
        if not self._watcher or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch())
        try:
            await asyncio.wait([closed, hang_up], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._waiters.pop(closed, None)

    async def _watch(self) -> None:
        while waiters := dict(self._waiters):
            try:
                still_open = await in_thread(partial(_pending_among, set(waiters.values())))
            except Exception as error:
                logger.warning("Long polls end early, because the database cannot be read: %r", error)
                still_open = set()
            for closed, request_id in waiters.items():
                if (request_id not in still_open or live.closing.is_set()) and not closed.done():
                    closed.set_result(None)
            await asyncio.sleep(POLL)


def _parse_wait(scope: Any) -> tuple[uuid.UUID, float] | None:
    """The request id and seconds of a long poll. None for anything else: the view refuses malformed input."""
    has_body = any(
        name == b"transfer-encoding" or (name == b"content-length" and value != b"0")
        for name, value in scope["headers"]
    )
    if scope["method"] == "GET" and not has_body and (route := ROUTE.fullmatch(scope["path"])):
        with suppress(KeyError, ValueError):
            if (seconds := float(parse_qs(scope["query_string"])[b"wait"][-1])) > 0:
                return uuid.UUID(route[1]), min(seconds, MAX_WAIT)
    return None


def _may_wait(scope: Any, request_id: uuid.UUID) -> bool:
    secret = dict(scope["headers"]).get(b"authorization", b"").decode("latin-1").partition(" ")[2]
    try:
        if not (user := user_of_token(secret)) or not rate_limit.has_allowance(user):
            return False
        return visible_requests(user).pending().filter(pk=request_id).exists()
    except Exception:  # the view will meet the same error, and report it
        return False


def _pending_among(request_ids: set[uuid.UUID]) -> set[uuid.UUID]:
    return set(Request.objects.pending().filter(pk__in=request_ids).order_by().values_list("pk", flat=True))
