"""A process's connection to one MCP server, which its threads share. A listing reconnects; a call never does."""

import asyncio
import atexit
import contextvars
import logging
import os
import threading
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeVar

import anyio
import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError
from pydantic import ValidationError

from agents.tools.errors import NotSent, OutcomeUnknown, ServerUnavailable, ToolError, describe
from approvals.core.secret_values import masked
from approvals.core.text import clipped, excerpt, storable

if TYPE_CHECKING:
    from agents.tools.mcp.server import MCPServer

logger = logging.getLogger(__name__)
T = TypeVar("T")

SECONDS_TO_LIST = 30
SECONDS_TO_CLOSE = 7
MAX_PAGES = 1000
MAX_LISTED = 10_000
MAX_MESSAGE = 2**26
MAX_LOG_LINE = 100_000
REFUSING_STATUSES = (401, 403, 429)
GATEWAY_STATUSES = (502, 503, 504)
REFUSING_CODES = (types.METHOD_NOT_FOUND, types.INVALID_PARAMS)
"""Any other error may come from a proxy that gave up, or from a tool that was halfway through."""


def _without_traceback(record: logging.LogRecord) -> bool:
    record.exc_info = None
    return True


# These quote the two ends of whatever they cannot parse, and half of a credential cannot be masked.
for _name in ("mcp.client.stdio", "mcp.client.streamable_http"):
    logging.getLogger(_name).addFilter(_without_traceback)


class Connection:
    def __init__(self, server: "MCPServer") -> None:
        self._server, self._process_id = server, os.getpid()
        self._session: Session | None = None
        self._session_tasks: set[asyncio.Task[None]] = set()
        # Not the loop of async tools, which an author's code can block.
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, name=f"mcp-{server.name}", daemon=True).start()
        atexit.register(self.close)

    def list_tools(self) -> tuple["Session", list[dict[str, Any]]]:
        """What the server offers now, and the session in which it said so. Raises ServerUnavailable."""
        return self._run(self._list_tools())

    def call(self, session: "Session", tool: str, arguments: dict[str, Any]) -> Any:
        """Sends a call once at most. Raises NotSent, ToolError or OutcomeUnknown."""
        return self._run(session.call(tool, arguments))

    def close(self) -> None:
        """A stdio server that outlasts the end of its input is terminated. The next listing connects again."""
        if os.getpid() == self._process_id:
            self._run(self._close())

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _close(self) -> None:
        if self._session:
            self._session.close()
        if self._session_tasks:
            await asyncio.wait(self._session_tasks, timeout=SECONDS_TO_CLOSE)

    async def _list_tools(self) -> tuple["Session", list[dict[str, Any]]]:
        while True:
            if not self._session or self._session.is_closed:
                if self._session:
                    self._session.close()  # its process has gone, and its pipes have not
                self._session = Session(self._server)
                self._session_tasks.add(self._session.task)
                self._session.task.add_done_callback(self._session_tasks.discard)
            session = self._session
            was_reused = session.has_answered
            try:
                with anyio.fail_after(SECONDS_TO_LIST):
                    return session, await session.list_tools()
            except Exception as error:
                # A server that does one thing at a time is silent during a call, which closing it would cut short.
                if not session.calls_in_flight or session.is_closed:
                    session.close()
                    if was_reused and not isinstance(error, TimeoutError):
                        continue
                reason = await session.why_not_listed(error)
            raise ServerUnavailable(f"The MCP server {self._server.name} is not available: {reason}")


class Session:
    """One child process, or one session over HTTP. All its methods run on the connection's loop."""

    def __init__(self, server: "MCPServer") -> None:
        self._server = server
        self.is_closed = self.has_answered = False
        self.calls_in_flight = 0
        self._client: Client | Exception = ConnectionError("it was closed")
        self._connect_finished, self._scope = asyncio.Event(), anyio.CancelScope()
        self._last_log_line = ""
        self._log_reader: threading.Thread | None = None
        # The package's contexts must be left by the task that entered them, which belongs to no one run.
        self.task = asyncio.create_task(self._keep_open(), context=contextvars.Context())

    def close(self) -> None:
        self.is_closed = True
        self._scope.cancel()

    async def list_tools(self) -> list[dict[str, Any]]:
        await self._connect_finished.wait()
        if isinstance(self._client, Exception):
            raise self._client
        tools: list[types.Tool] = []
        cursor = None
        for _ in range(MAX_PAGES):
            page = await self._client.list_tools(cursor=cursor)
            tools += page.tools
            if len(tools) > MAX_LISTED:
                break
            if not (cursor := page.next_cursor):
                self.has_answered = True
                # Its annotations, such as readOnlyHint, are only its own word, so they stop here.
                return [
                    each.model_dump(include={"name", "description", "input_schema", "output_schema"}) for each in tools
                ]
        raise ServerUnavailable(f"its list goes on past {MAX_LISTED:,} tools or {MAX_PAGES:,} pages")

    async def call(self, tool: str, arguments: dict[str, Any]) -> Any:
        server = f"the MCP server {self._server.name}"
        if self.is_closed or isinstance(self._client, Exception):
            raise NotSent(f"the connection to {server} was lost before the call was sent")
        self.calls_in_flight += 1
        try:
            with anyio.fail_after(self._server.timeout):
                # Not Client.call_tool, which sends the call again if the server asks for input or dislikes a header.
                result = await self._client.session.call_tool(tool, arguments, allow_input_required=True)
        except Exception as error:
            failure = self._failure_of_call(error, server)
        else:
            if not isinstance(result, types.CallToolResult):
                raise OutcomeUnknown(f"{server} stopped to ask for more input, which no approval covers")
            text = "\n".join(map(_as_text, result.content))
            if result.is_error:
                raise ToolError(self._masked(text, 4000) or "The server gave no reason.")
            return text if result.structured_content is None else result.structured_content
        finally:
            self.calls_in_flight -= 1
        raise failure  # out here, it does not carry the package's error, whose text is not masked

    async def why_not_listed(self, error: Exception) -> str:
        reason = (
            f"it did not answer within {SECONDS_TO_LIST} s" if isinstance(error, TimeoutError) else self._reason(error)
        )
        # Once it has served a run, what it prints may be about that run.
        if self._log_reader and not self.has_answered:
            await asyncio.to_thread(self._log_reader.join, 0.5)
            if self._last_log_line:
                return f"{reason}. It last printed: {self._last_log_line}"
        return f"{reason}."

    def _failure_of_call(self, error: Exception, server: str) -> Exception:
        cause = error.__cause__
        if isinstance(error, TimeoutError):
            return OutcomeUnknown(f"{server} did not answer within its time-out of {self._server.timeout} s")
        # The cause is the same if it was the resumption of an answer that could not connect, but the words are not.
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout) and str(error).startswith("HTTP request"):
            return NotSent(f"{server} could not be reached, so the call was not sent")
        refused_by_http = isinstance(cause, _HTTPStatusError) and cause.code in REFUSING_STATUSES
        if refused_by_http or (isinstance(error, MCPError) and error.code in REFUSING_CODES):
            return ToolError(f"The server refused the call: {self._reason(error)}")
        return OutcomeUnknown(f"{server} gave no result: {self._reason(error)}")

    def _reason(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, ValidationError) or (isinstance(error, MCPError) and error.code == types.PARSE_ERROR):
            return "its answer is not valid MCP"
        if isinstance(error, ConnectionClosedError):
            if not error.__cause__:
                return "it closed the connection"
            error = error.__cause__
        # An OSError's own text quotes the command, which may be a whole command line.
        if isinstance(error, OSError) and self._server.command:
            return f"its command could not be started ({error.strerror})"
        has_own_message = isinstance(error, MCPError | ServerUnavailable | _HTTPStatusError)
        return self._masked(str(error) if has_own_message else describe(error), 1000).rstrip(".")

    def _masked(self, text: str, limit: int) -> str:
        return storable(excerpt(masked(text, self._server.credentials), limit))

    async def _keep_open(self) -> None:
        try:
            with self._scope:
                transport = self._over_stdio() if self._server.command else self._over_http()
                # A result that does not fit its schema still says that the call took effect.
                async with Client(transport, cache=None, validate_tool_results=False) as self._client:
                    self._connect_finished.set()
                    await anyio.sleep_forever()
        except Exception as error:
            self._client = error
        finally:
            self.is_closed = True
            self._connect_finished.set()

    @asynccontextmanager
    async def _over_http(self) -> AsyncIterator[Any]:
        async with (
            httpx2.AsyncClient(
                headers=self._server.headers,
                timeout=httpx2.Timeout(10, read=None, write=None, pool=None),
                event_hooks={"response": [_raise_for_status]},
            ) as http,
            streamable_http_client(
                self._server.url, http_client=http, max_sse_event_size=MAX_MESSAGE, keep_open_on_network_error=True
            ) as streams,
        ):
            yield streams

    @asynccontextmanager
    async def _over_stdio(self) -> AsyncIterator[Any]:
        program, *arguments = self._server.command
        # Of our environment the package passes on only HOME, LOGNAME, PATH, SHELL, TERM and USER.
        parameters = StdioServerParameters(command=program, args=arguments, env=self._server.env)
        log, errlog = os.pipe()
        self._log_reader = threading.Thread(target=self._read_log, args=[log], name="mcp-log", daemon=True)
        self._log_reader.start()
        relay, relayed = anyio.create_memory_object_stream[Any]()

        async def watch(messages: Any) -> None:
            """The package does not say that a process has gone until a request fails, sent or not."""
            with relay, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                async for message in messages:
                    await relay.send(message)
            self.is_closed = True

        with open(errlog, "w") as stderr, relayed:  # noqa: PTH123
            async with stdio_client(parameters, stderr) as (read, write), anyio.create_task_group() as tasks:
                tasks.start_soon(watch, read)
                yield relayed, write
                tasks.cancel_scope.cancel()

    def _read_log(self, descriptor: int) -> None:
        """Logs the server's stderr with its credentials masked."""
        with open(descriptor, errors="replace") as log:
            starts_a_line = True
            while piece := log.readline(MAX_LOG_LINE):
                if starts_a_line and piece.strip():
                    self._last_log_line = clipped(storable(masked(piece, self._server.credentials)).strip(), 500)
                    logger.debug("%s printed: %s", self._server.name, self._last_log_line)
                starts_a_line = piece.endswith("\n")


class _HTTPStatusError(httpx2.RequestError):
    """The package turns every HTTP status into one error, but hands a RequestError on as the cause."""

    def __init__(self, code: int) -> None:
        advice = " (check its credentials)" if code in (401, 403) else ""
        super().__init__(f"it answered with HTTP {code}{advice}")
        self.code = code


async def _raise_for_status(response: httpx2.Response) -> None:
    if response.request.method == "POST" and response.status_code in (*REFUSING_STATUSES, *GATEWAY_STATUSES):
        raise _HTTPStatusError(response.status_code)


def _as_text(block: types.ContentBlock) -> str:
    """What is not text is only named. A link is not followed."""
    match block:
        case types.TextContent():
            return block.text
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return f"[resource {resource.uri}]\n{resource.text}"
        case types.EmbeddedResource():
            return f"[resource {block.resource.uri}, which is not text and is left out]"
        case types.ResourceLink():
            return f"[link to the resource {block.uri}]"
        case _:
            return f"[{block.type} of type {block.mime_type}, which is left out]"
