"""Claims the approval of a call before it runs, and reports its outcome afterwards."""

import asyncio
import json
import uuid
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from sayso_client._connection import Connection, Flow
from sayso_client._errors import OutcomeUnknown
from sayso_client._functions import is_unfinished
from sayso_client._keys import key_of
from sayso_client._protocol import Filing, Protocol
from sayso_client._request import Request
from sayso_client._retrying import logger

Suspend = Callable[[Request], object]
INTERRUPTIONS = (KeyboardInterrupt, SystemExit, asyncio.CancelledError)
UNFINISHED = (
    "The call returned a coroutine or generator that had not run. Gate the `async def` itself, or a function that "
    "uses the generator up."
)


@dataclass
class Claim:
    """A single-use permission to run a call. Set `result` for the record, and `failed` if it fails without raising."""

    request: Request
    result: object = None
    failed: bool = False

    @property
    def arguments(self) -> dict[str, Any]:
        """The approved arguments. After an edit, they differ from those that were filed."""
        return self.request.arguments


@dataclass(frozen=True)
class Claims:
    connection: Connection
    protocol: Protocol

    @contextmanager
    def claim(self, request_id: str) -> Iterator[Claim]:
        claim = Claim(self.connection.run(self.protocol.claim(request_id)))
        try:
            yield claim
        except BaseException as error:
            self.connection.run(self._report_error(claim, error))
            raise
        self.connection.run(self._report(claim))

    @asynccontextmanager
    async def aclaim(self, request_id: str) -> AsyncIterator[Claim]:
        claim = Claim(await self.connection.arun(self.protocol.claim(request_id)))
        try:
            yield claim
        except BaseException as error:
            await asyncio.shield(self.connection.arun(self._report_error(claim, error)))
            raise
        await asyncio.shield(self.connection.arun(self._report(claim)))

    @contextmanager
    def gate(self, filing: Filing, suspend: Suspend | None = None) -> Iterator[Claim]:
        """File, then claim. `suspend` may raise instead of waiting. With no key, an interruption withdraws it."""
        keyed = _with_key(filing)
        with ExitStack() as stack:
            try:
                request = _announce(self.connection.run(self.protocol.file(keyed)), suspend)
                claim = stack.enter_context(self.claim(request.id))
            except INTERRUPTIONS:
                if not filing.key:
                    self.connection.run(self.protocol.hurried.abandon(keyed))
                raise
            yield claim

    @asynccontextmanager
    async def agate(self, filing: Filing, suspend: Suspend | None = None) -> AsyncIterator[Claim]:
        keyed = _with_key(filing)
        async with AsyncExitStack() as stack:
            try:
                request = _announce(await self.afile(keyed), suspend)
                claim = await stack.enter_async_context(self.aclaim(request.id))
            except INTERRUPTIONS:
                if not filing.key:
                    await self.aabandon(keyed)
                raise
            yield claim

    async def afile(self, filing: Filing) -> Request:
        return await self.connection.arun(self.protocol.file(filing))

    async def aabandon(self, filing: Filing) -> None:
        await asyncio.shield(self.connection.arun(self.protocol.hurried.abandon(filing)))

    def _report(self, claim: Claim) -> Flow[None]:
        if is_unfinished(claim.result):  # whoever gets it may yet run it, or may not
            logger.warning("The outcome of %s is unknown. %s", claim.request.url, UNFINISHED)
            return self.protocol.report(claim.request, "unknown", UNFINISHED)
        return self.protocol.report(claim.request, "failed" if claim.failed else "executed", _text(claim.result))

    def _report_error(self, claim: Claim, error: BaseException) -> Flow[None]:
        interrupted = not isinstance(error, Exception)
        outcome = "unknown" if interrupted or _may_have_taken_effect(error) else "failed"
        protocol = self.protocol.hurried if interrupted else self.protocol
        return protocol.report(claim.request, outcome, f"{type(error).__name__}: {error}".removesuffix(": "))


def edit_notice(claim: Claim, proposed: Mapping[str, Any]) -> str:
    """Tells the model of an edit, or it would report its own arguments, or ask again. Empty if there was none."""
    # An edit may only reorder a mapping. Without an edit, another order is just that of a server which sorts keys.
    is_reordered = any(each.get("action") == "edit" for each in claim.request.decisions) and any(
        json.dumps(value) != json.dumps(proposed.get(name), default=str) for name, value in claim.arguments.items()
    )
    if key_of(claim.arguments) == key_of(proposed) and not is_reordered:  # Python holds 1 and true to be equal
        return ""
    arguments = json.dumps(claim.arguments, ensure_ascii=False)
    return f"A reviewer edited this call. It ran with {arguments}. Do not repeat it with the original arguments."


def _may_have_taken_effect(error: BaseException | None) -> bool:
    """Libraries wrap a time-out in errors of their own, so its causes count too."""
    seen = set()
    while error is not None and id(error) not in seen:
        if isinstance(error, OutcomeUnknown | TimeoutError):
            return True
        seen.add(id(error))
        error = error.__cause__ or error.__context__
    return False


def _with_key(filing: Filing) -> Filing:
    return replace(filing, key=filing.key or uuid.uuid4().hex)


def _announce(request: Request, suspend: Suspend | None) -> Request:
    if request.is_pending:
        logger.info("%s waits for a reviewer at %s", request.tool, request.url)
        if suspend:
            suspend(request)
    return request


def _text(result: object) -> str:
    try:
        return "" if result is None else str(result)
    except Exception:  # the call has run, whatever its result makes of being described
        return f"<{type(result).__name__}>"
