import os
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from typing import Any, Unpack, overload

from sayso_client._claims import Claim, Claims
from sayso_client._connection import Connection
from sayso_client._decorator import Options, P, R, gated
from sayso_client._protocol import Filing, Protocol
from sayso_client._request import Request


class Sayso:
    """A service account's way to one Sayso. It holds no connection: make as many as you like, and close none.

    `url` and `token` default to SAYSO_URL and SAYSO_TOKEN. Every request carries `context`, `on_behalf_of` and
    `expires_in`. A call may run for `timeout` seconds before an operator is asked about it, and Sayso may be out of
    reach for `patience` seconds before `Unreachable` is raised.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        context: Mapping[str, Any] | None = None,
        on_behalf_of: str | None = None,
        expires_in: int | None = None,
        timeout: int = 900,
        patience: float = 300,
    ) -> None:
        url, token = url or os.environ.get("SAYSO_URL", ""), (token or os.environ.get("SAYSO_TOKEN", "")).strip()
        if not url.startswith(("http://", "https://")):
            raise ValueError("Pass Sayso's address, such as https://sayso.example.com, or set SAYSO_URL.")
        if not (token and token.isascii() and token.isprintable()):
            raise ValueError("Pass a service account's token, or set SAYSO_TOKEN. An admin makes one under People.")
        setting = {"context": context, "on_behalf_of": on_behalf_of, "expires_in": expires_in}
        self._connection, self._protocol = Connection(url.rstrip("/"), token), Protocol(setting, timeout, patience)
        self._claims = Claims(self._connection, self._protocol)

    @overload
    def gate(
        self, function: Callable[P, R], /, *, key: str | None = None, **options: Unpack[Options]
    ) -> Callable[P, R]: ...
    @overload
    def gate(
        self, /, *, key: str | None = None, **options: Unpack[Options]
    ) -> Callable[[Callable[P, R]], Callable[P, R]]: ...
    def gate(self, function: Any = None, /, *, key: str | None = None, **options: Unpack[Options]) -> Any:
        """Make a function, sync or async, wait for approval and then run with the approved arguments.

        `name` is the tool's name for rules. `summary` and `key` are templates over the parameters; calls with the
        same key share one request and run once. The `hidden` parameters are passed on without being shown.
        """
        if function is None:
            return lambda function: gated(self._claims, function, key, options)
        return gated(self._claims, function, key, options)

    def file(
        self,
        tool: str,
        arguments: Mapping[str, Any],
        *,
        key: str,
        schema: Mapping[str, Any] | None = None,
        summary: str | None = None,
        preview: str | None = None,
    ) -> Request:
        """Open a request and return at once. The same key gives the same call's latest request."""
        return self._connection.run(self._protocol.file(Filing(tool, arguments, key, schema, summary, preview)))

    async def afile(
        self,
        tool: str,
        arguments: Mapping[str, Any],
        *,
        key: str,
        schema: Mapping[str, Any] | None = None,
        summary: str | None = None,
        preview: str | None = None,
    ) -> Request:
        return await self._claims.afile(Filing(tool, arguments, key, schema, summary, preview))

    def get(self, request_id: str, *, wait: float = 0) -> Request:
        """The request, or what superseded it, as soon as it is decided or `wait` seconds have passed."""
        return self._connection.run(self._protocol.get(request_id, wait))

    async def aget(self, request_id: str, *, wait: float = 0) -> Request:
        return await self._connection.arun(self._protocol.get(request_id, wait))

    def claim(self, request_id: str) -> AbstractContextManager[Claim]:
        """Wait for the decision and use the approval up. Run the call in the block, whose end is reported."""
        return self._claims.claim(request_id)

    def aclaim(self, request_id: str) -> AbstractAsyncContextManager[Claim]:
        return self._claims.aclaim(request_id)

    def cancel(self, request_id: str) -> Request:
        """Withdraw a request that has not been claimed."""
        return self._connection.run(self._protocol.cancel(request_id))

    async def acancel(self, request_id: str) -> Request:
        return await self._connection.arun(self._protocol.cancel(request_id))
