"""What Daphne lacks: a limit on request bodies, and waiting for a slow client."""

import asyncio
import json
from typing import Any

from daphne import http_protocol
from django.conf import settings

from approvals.core.live import closing
from hitl_project.web.errors import too_large

LINGER = 10
"""Seconds for which a refused body is read and dropped. Hanging up at once could take the answer with it."""
STOPPING = "This server is stopping, and has done nothing with the request. Send it again."


class _BoundedRequest(http_protocol.WebRequest):  # type: ignore[misc]
    """Limits the size of a body inside Daphne, which reads all of it before Django sees it."""

    _received = 0
    _hang_up: asyncio.TimerHandle | None = None

    def gotLength(self, length: int | None) -> None:
        super().gotLength(length)
        if length and length > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
            self.requestHeaders.removeHeader(b"Expect")  # or Twisted would ask for the body
            self._refuse("413 Content Too Large", "too_large", too_large())

    def handleContentChunk(self, data: bytes) -> None:
        self._received += len(data)
        if not self._hang_up and self._received > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
            self._refuse("413 Content Too Large", "too_large", too_large())
        if not self._hang_up:
            super().handleContentChunk(data)

    def requestReceived(self, *line: Any) -> None:
        if closing.is_set() and not self._hang_up:  # on a connection that was open already
            self._refuse("503 Service Unavailable", "unavailable", STOPPING, "Retry-After: 1")
        if self._hang_up:
            self.loseConnection()
        else:
            super().requestReceived(*line)

    def _refuse(self, status: str, code: str, detail: str, *headers: str) -> None:
        body = json.dumps({"code": code, "detail": detail})
        headers += ("Content-Type: application/json", f"Content-Length: {len(body)}", "Connection: close")
        self.transport.write("\r\n".join([f"HTTP/1.1 {status}", *headers, "", body]).encode())
        self._hang_up = asyncio.get_running_loop().call_later(LINGER, self.loseConnection)


def limit_request_bodies() -> None:
    """Daphne has no option for this, and plain `daphne` runs none of our code but the application's module."""
    http_protocol.WebRequest = _BoundedRequest


class BackpressureMiddleware:
    """Makes Daphne's `send` wait for a slow client, so that a long download does not pile up in memory."""

    def __init__(self, application: Any) -> None:
        self.application = application

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        # Daphne binds Twisted's request into `send`. Other servers wait by themselves.
        request = next(iter(getattr(send, "args", ())), None)
        await self.application(
            scope, receive, _WaitingSend(request, send) if hasattr(request, "registerProducer") else send
        )


class _WaitingSend:
    """A push producer, which Twisted pauses while its buffer is full. If the client leaves, Django cancels the wait."""

    def __init__(self, request: Any, send: Any) -> None:
        self.request, self.send, self.has_room = request, send, asyncio.Event()
        self.has_room.set()

    async def __call__(self, message: dict[str, Any]) -> None:
        if not (message.get("more_body") and self.request.channel):
            await self.send(message)
            return
        self.request.registerProducer(self, True)
        try:
            await self.send(message)
            await self.has_room.wait()
        finally:
            if self.request.channel:
                self.request.unregisterProducer()

    def pauseProducing(self) -> None:
        self.has_room.clear()

    def resumeProducing(self) -> None:
        self.has_room.set()

    def stopProducing(self) -> None:
        self.has_room.set()
