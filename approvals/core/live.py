"""Pushing to open sockets. It never waits and never fails: a socket that misses a message catches up by itself."""

import asyncio
import logging
import threading
from collections import deque
from functools import cache
from typing import Any

from channels.layers import get_channel_layer
from django.conf import settings
from django.db import transaction

logger = logging.getLogger(__name__)

SITE = "site"
TIMEOUT = 2
GATHER = 0.025
"""A message goes at once. Those that follow it within these seconds then travel together."""
GATHER_FOR_LISTS = 0.2
"""How long messages to SITE are gathered. A page reads its lists again no more often than every 0.4 s."""
MAX_WAITING = 100

Message = dict[str, Any]

closing = threading.Event()
"""Set when this web process is stopping, so that nothing more waits for news."""
_waiting: dict[str, deque[Message]] = {}
_lock = threading.Lock()
_server_loop: asyncio.AbstractEventLoop | None = None


def publish(group: str, message: Message) -> None:
    """Send once the current transaction has committed, or now if there is none."""
    if transaction.get_connection().in_atomic_block:
        transaction.on_commit(lambda: _submit(group, message))
    else:
        _submit(group, message)


def announce() -> None:
    """Tell every open list to look again. It says nothing of what changed, so it needs no access check."""
    publish(SITE, {"type": "site.changed"})


def listen_here() -> None:
    """The in-memory layer wakes only the loop that it is called on, so consumers name theirs."""
    global _server_loop
    _server_loop = asyncio.get_running_loop()


def _submit(group: str, message: Message) -> None:
    loop = _own_loop() if settings.SAYSO_REDIS_URL else _server_loop
    if not loop or loop.is_closed():
        return
    with _lock:
        if group not in _waiting:
            _waiting[group] = deque(maxlen=MAX_WAITING)
            asyncio.run_coroutine_threadsafe(_drain(group), loop)
        if message not in _waiting[group]:
            _waiting[group].append(message)


async def _drain(group: str) -> None:
    while batch := _take(group):
        await _send(group, {"type": "batch", "messages": batch})
        await asyncio.sleep(GATHER_FOR_LISTS if group == SITE else GATHER)


def _take(group: str) -> list[Message]:
    with _lock:
        if batch := list(_waiting[group]):
            _waiting[group].clear()
        else:
            del _waiting[group]
        return batch


@cache
def _own_loop() -> asyncio.AbstractEventLoop:
    """One long-lived loop keeps one Redis connection; async_to_sync would open one for each message."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="publisher", daemon=True).start()
    return loop


async def _send(group: str, message: Message) -> None:
    try:
        async with asyncio.timeout(TIMEOUT):
            if layer := get_channel_layer():
                await layer.group_send(group, message)
    except Exception as error:
        logger.debug("A live update was dropped: %r", error)
