"""Stopping Daphne in good order. By itself it cancels every request in flight, and goes on listening meanwhile."""

import asyncio
import time
from typing import Any

from daphne.server import Server
from daphne.ws_protocol import WebSocketProtocol
from twisted.internet import defer, reactor
from twisted.internet.interfaces import IListeningPort

from approvals.consumers import TRY_AGAIN
from approvals.core.live import closing
from hitl_project.web.handler import in_views

GRACE = 3
"""Seconds for uploads and downloads, which are then cut off. A view is waited for, since it may yet commit."""
POLL = 0.05


def drain_before_stopping() -> None:
    """Daphne has no option for this, and plain `daphne` runs none of our code but the application's module."""
    Server.kill_all_applications = lambda server: defer.Deferred.fromFuture(asyncio.ensure_future(_drain(server)))


async def _drain(server: Any) -> None:
    closing.set()
    for reader in reactor.getReaders():  # type: ignore[misc]
        if IListeningPort.providedBy(reader):
            reader.stopListening()
    deadline = time.monotonic() + GRACE
    while _running_applications(server) and time.monotonic() < deadline:
        for connection in list(server.connections):
            if isinstance(connection, WebSocketProtocol) and connection.state == connection.STATE_OPEN:
                connection.serverClose(TRY_AGAIN)
                connection.dropConnection()  # the client may never answer
        if in_views:
            deadline = max(deadline, time.monotonic() + 10 * POLL)
        await asyncio.sleep(POLL)
    for application in _running_applications(server):
        application.cancel()
    await asyncio.sleep(POLL)  # in which the last answers leave


def _running_applications(server: Any) -> list[asyncio.Future[None]]:
    applications = (details.get("application_instance") for details in server.connections.values())
    return [application for application in applications if application and not application.done()]
