"""Django's ASGI handler, changed so that no account and no stopping server keeps a request waiting."""

import asyncio
from contextlib import ExitStack
from typing import Any
from weakref import WeakValueDictionary

from asgiref.sync import sync_to_async
from cachetools import LRUCache
from django.conf import settings
from django.core.handlers import asgi
from django.http import HttpRequest, HttpResponseBase, JsonResponse, parse_cookie

from approvals.accounts.models import User, hashed
from approvals.api.long_poll import HAS_POLLED
from approvals.core.live import closing
from approvals.core.transactions import release_connection
from hitl_project.web.server import STOPPING

MAX_IN_FLIGHT = 4
"""The most requests of one account that are served at once. They share one GIL and audit lock, so more gain little."""
MAX_CREDENTIALS = 100_000

in_views: set[HttpRequest] = set()
"""The requests that a thread is working on. Nothing can stop those, so they must get their answers."""


class ASGIHandler(asgi.ASGIHandler):
    """An account's excess requests wait for their turn here, where they hold no thread and no connection."""

    def __init__(self) -> None:
        # All of it in the request's one thread. With some async middleware in between, that thread would wait for the
        # event loop, and wait for ever once the loop has stopped.
        self.load_middleware(is_async=False)
        self._accounts: LRUCache[str, int] = LRUCache(MAX_CREDENTIALS)
        """The account behind each token or session seen so far. It only picks the queue, and authenticates nobody."""
        self._queues: WeakValueDictionary[str | int, asyncio.Semaphore] = WeakValueDictionary()

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if not (credential := _credential(scope)):
            await super().__call__(scope, receive, send)
            return
        queue = self._queues.setdefault(self._accounts.get(credential, credential), asyncio.Semaphore(MAX_IN_FLIGHT))
        is_excess = queue.locked() and HAS_POLLED not in scope
        await queue.acquire()
        slot = ExitStack()
        slot.callback(queue.release)

        async def answer(message: Any) -> None:
            slot.close()  # before the body, which a client may be slow to read
            await send(message)

        with slot:
            if is_excess and closing.is_set():  # a long queue would outlast the time that there is to stop in
                refusal = JsonResponse(
                    {"code": "unavailable", "detail": STOPPING}, status=503, headers={"Retry-After": 1}
                )
                await self.send_response(refusal, answer)
            else:
                await super().__call__(scope, receive, answer)

    async def get_response_async(self, request: Any) -> HttpResponseBase:
        response = await sync_to_async(self._respond)(request)
        user = getattr(request, "auth", None) or getattr(request, "_cached_user", None)
        if isinstance(user, User) and (credential := _credential(request.scope)):
            self._accounts[credential] = user.pk
        return response

    def _respond(self, request: HttpRequest) -> HttpResponseBase:
        """Django returns the connection to the pool on `request_finished`, too late if the client has hung up."""
        in_views.add(request)
        try:
            return self.get_response(request)
        finally:
            in_views.discard(request)
            release_connection()


def _credential(scope: Any) -> str:
    """The hash of the request's token or session key, if it has one."""
    headers = {name: value.decode("latin-1") for name, value in scope["headers"]}
    if scope["path"].startswith("/api/"):
        secret = headers.get(b"authorization", "").partition(" ")[2].strip()
    else:
        secret = parse_cookie(headers.get(b"cookie", "")).get(settings.SESSION_COOKIE_NAME, "")
    return hashed(secret) if secret else ""
