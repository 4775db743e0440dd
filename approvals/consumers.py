"""WebSocket consumers that push changes to clients. Access is checked on connecting and at every heartbeat."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple, Self, TypeVar

from asgiref.sync import sync_to_async
from channels.consumer import get_handler_name
from channels.generic.websocket import AsyncWebsocketConsumer
from django.conf import settings
from django.contrib.auth import get_user
from django.db import close_old_connections
from django.http import HttpRequest, parse_cookie

from approvals.accounts.access import user_of_token
from approvals.accounts.models import User
from approvals.api import rate_limit
from approvals.audit import chain
from approvals.core import canonical, live

logger = logging.getLogger(__name__)

T = TypeVar("T")
HEARTBEAT = 2
MAX_SOCKETS = 2000
MAX_SOCKETS_OF_AN_ACCOUNT = 500
MAX_INCOMING = 4096
ACCESS_ENDED = 4403
TOO_LARGE = 4413
TOO_MANY = 4429
TRY_AGAIN = 4503

_open: Counter[int] = Counter()
"""This process's sockets, by account."""
_checks: dict[object, tuple[set["Feed"], "asyncio.Task[dict[Feed, int]]"]] = {}
"""The next check of access for each kind of socket and each token or session, and the sockets that wait for it."""


class Feed(AsyncWebsocketConsumer):
    """Base class for a socket that follows a numbered sequence of changes."""

    group = ""
    _heartbeats: asyncio.Task[None] | None = None
    _account: int | None = None

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:  # `disconnect` is not called after a fault
            if self._account is not None:
                _open[self._account] -= 1
            if self._heartbeats:
                self._heartbeats.cancel()
                with suppress(Exception):  # Redis may be away, and then it has forgotten the group too
                    await self.channel_layer.group_discard(self.group, self.channel_name)

    async def dispatch(self, message: dict[str, Any]) -> None:
        # Channels would visit a thread for each message, to close connections that `in_thread` never leaves open.
        for each in message["messages"] if message["type"] == "batch" else [message]:
            await getattr(self, get_handler_name(each))(each)

    @classmethod
    def positions(cls, user: User, feeds: Collection[Self]) -> dict[Self, int]:
        """The number of the latest change, for each of `feeds` that `user` may listen to."""
        raise NotImplementedError

    async def reached(self, position: int) -> None:
        """Send whatever the client lacks up to `position`."""

    async def connect(self) -> None:
        if not (user := await in_thread(self._permitted_user)):
            await self.close()
        elif not self._admit(user):
            await self.accept()  # a refused handshake has no code, and would look like a lack of access
            await self.close(TOO_MANY)
        else:
            live.listen_here()
            await self.channel_layer.group_add(self.group, self.channel_name)
            await self.accept()
            self._heartbeats = asyncio.create_task(self._send_heartbeats())

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        """Nothing that a client sends is read, but a keep-alive of its own does no harm."""
        if len(bytes_data or (text_data or "").encode()) > MAX_INCOMING:
            await self.close(TOO_LARGE)

    async def send_frame(self, **frame: Any) -> None:
        await self.send(canonical.dumps(frame))

    async def _send_heartbeats(self) -> None:
        try:
            position = (await in_thread(partial(self._check, [self]))).get(self)
            while position is not None:
                await self.reached(position)
                await self.send_frame(type="heartbeat", last_seq=position)
                position = await self._next_position()
            code = ACCESS_ENDED
        except Exception as error:
            logger.warning("A socket was closed because its heartbeat failed: %r", error)
            code = TRY_AGAIN
        await self.close(code)

    async def _next_position(self) -> int | None:
        """Sockets that came with the same token or session share one check."""
        key = (type(self), _credentials(self.scope))

        async def check_soon() -> dict[Feed, int]:
            try:
                await asyncio.sleep(HEARTBEAT)
            finally:
                feeds, _ = _checks.pop(key)
            return await in_thread(partial(self._check, feeds))

        if key not in _checks:
            _checks[key] = (set(), task := asyncio.create_task(check_soon()))
            task.add_done_callback(lambda done: done.cancelled() or done.exception())  # its sockets may all have left
        feeds, check = _checks[key]
        feeds.add(self)
        return (await asyncio.shield(check)).get(self)

    def _admit(self, user: User) -> bool:
        if _open[user.pk] >= MAX_SOCKETS_OF_AN_ACCOUNT or _open.total() >= MAX_SOCKETS:
            return False
        try:
            rate_limit.spend(user)
        except rate_limit.RateLimited:
            return False
        self._account = user.pk
        _open[user.pk] += 1
        return True

    def _permitted_user(self) -> User | None:
        user = _authenticate(_credentials(self.scope))
        return user if user and self.positions(user, [self]) else None

    def _check(self, feeds: Collection["Feed"]) -> dict["Feed", int]:
        user = _authenticate(_credentials(self.scope))
        return type(self).positions(user, feeds) if user else {}


class SiteFeed(Feed):
    """Says that a list may have changed, and never what. Its heartbeat carries the audit chain's length."""

    group = live.SITE
    _pending_frame: asyncio.Task[None] | None = None

    @classmethod
    def positions(cls, user: User, feeds: Collection[Self]) -> dict[Self, int]:
        return dict.fromkeys(feeds, chain.last_seq()) if user.is_reviewer or user.reads_all_runs else {}

    async def disconnect(self, code: int) -> None:
        if self._pending_frame:
            self._pending_frame.cancel()
        await super().disconnect(code)

    async def site_changed(self, message: dict[str, Any]) -> None:
        if not self._pending_frame or self._pending_frame.done():
            self._pending_frame = asyncio.create_task(self._send_changed_soon())

    async def _send_changed_soon(self) -> None:
        await asyncio.sleep(0.05)  # a burst of changes becomes one frame
        await self.send_frame(type="changed")


async def in_thread(query: Callable[[], T]) -> T:
    """Like database_sync_to_async, but sockets do not queue behind one another on a single thread."""

    def run() -> T:
        try:
            return query()
        finally:
            close_old_connections()

    return await sync_to_async(run, thread_sensitive=False)()


class Credentials(NamedTuple):
    authorization: str
    cookie: str
    origin: str


def _credentials(scope: Any) -> Credentials:
    headers = dict(scope["headers"])
    return Credentials(*(headers.get(name.encode(), b"").decode("latin-1") for name in Credentials._fields))


def _authenticate(given: Credentials) -> User | None:
    scheme, _, secret = given.authorization.partition(" ")
    if scheme.lower() == "bearer":
        return user_of_token(secret.strip())
    # A browser sends the cookie from any page, so the page must be ours: scheme, host and port.
    if given.origin not in settings.CSRF_TRUSTED_ORIGINS:
        if given.origin:
            logger.warning("A socket came from %.100r, but SAYSO_URL is %s.", given.origin, settings.SAYSO_URL)
        return None
    request = HttpRequest()
    key = parse_cookie(given.cookie).get(settings.SESSION_COOKIE_NAME)
    request.session = import_module(settings.SESSION_ENGINE).SessionStore(key)
    user = get_user(request)
    return user if isinstance(user, User) else None
