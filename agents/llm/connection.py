"""The HTTP exchange, and the only module that imports the SDK.

A blocking client can time each read but not the whole, so a server that keeps sending something could hold a
worker for ever. Requests therefore run on an event loop, where one can be cancelled at any point.
"""

import asyncio
import os
import threading
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future
from contextlib import suppress
from functools import cache, partial
from queue import Empty, SimpleQueue
from typing import Any

import openai

from agents.llm.config import Api, Server
from agents.llm.failures import ServerError, quote
from agents.llm.interface import BrokenReply, ModelError, ModelUnavailable
from agents.llm.replies import BROKE_OFF

Arrival = bytes | Future[None]
"""A piece of a response, or the end of its exchange."""

CONNECT_SECONDS = 10
TICK = 0.2
MAX_RESPONSE_BYTES = 64 * 2**20  # a chunk of one token takes some 300


class Connection:
    """A client for one API of one server."""

    def __init__(self, server: Server) -> None:
        try:
            client = _client(server)
        except Exception as error:  # its text may hold a proxy's password
            raise ModelError(
                f"No client for the model server could be made ({type(error).__name__}). "
                f"Check {server.url.name}, and HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE if they are set."
            ) from None
        self._create: Callable[..., Any] = (
            client.responses.with_streaming_response.create
            if server.api.value == Api.RESPONSES
            else partial(client.chat.completions.with_streaming_response.create, messages=[])
        )
        self._loop = _event_loop(os.getpid())

    def post(
        self, server: Server, body: dict[str, Any], deadline: float, on_tick: Callable[[], None]
    ) -> Generator[bytes, None, None]:
        """The response as it arrives, until `deadline` on the monotonic clock. Closing the generator hangs up.

        `server` is the one that this connection was made for, with the key for this request. `on_tick` is called
        several times a second, whatever the server sends, and may raise.
        """
        arrivals: SimpleQueue[Arrival] = SimpleQueue()
        exchange = asyncio.run_coroutine_threadsafe(self._exchange(server, body, arrivals.put), self._loop)
        exchange.add_done_callback(arrivals.put)
        answered, arriving = False, _until(deadline, arrivals, on_tick)
        try:
            while isinstance(piece := next(arriving, None), bytes):
                answered = True
                yield piece
        finally:
            exchange.cancel()
        if piece is None:
            raise (BrokenReply if answered else ModelUnavailable)(
                "The model server did not finish its reply in time. If it is only slow, raise `timeout` of OpenAIModel."
            )
        if error := piece.exception():
            raise self._translated(error, server, answered)

    async def _exchange(self, server: Server, body: dict[str, Any], deliver: Callable[[bytes], None]) -> None:
        # As `extra_body`, the request is sent as it is: with parameters that the SDK has not heard of, too.
        async with self._create(
            model=server.model.value, stream=True, extra_body=body, extra_headers=_headers(server)
        ) as response:
            deliver(b"")  # the server has accepted the request
            size = 0
            async for piece in response.iter_bytes():
                if (size := size + len(piece)) > MAX_RESPONSE_BYTES:
                    raise BrokenReply("The model's reply was too large to read. Set `max_tokens` of its OpenAIModel.")
                deliver(piece)

    def _translated(self, error: BaseException, server: Server, answered: bool) -> Exception:
        if isinstance(error, ModelError):
            return error
        if isinstance(error, openai.APIStatusError):
            return ServerError(error.status_code, error.response.text, error.response.headers)
        cause = error.__cause__ or error
        reason = quote(str(cause) or type(cause).__name__, server)
        url = server.url
        if answered:
            return BrokenReply(f"{BROKE_OFF} ({reason})")
        if isinstance(error, openai.APIConnectionError):
            return ModelUnavailable(f"The model server at {url.value} cannot be reached. Check {url.name}. ({reason})")
        return ModelError(f"The request to the model could not be sent. Check its parameters and messages. ({reason})")


def _until(deadline: float, arrivals: SimpleQueue[Arrival], on_tick: Callable[[], None]) -> Iterator[Arrival]:
    due = time.monotonic() + TICK
    while (now := time.monotonic()) < deadline:
        if now >= due:
            on_tick()
            due = now + TICK
        with suppress(Empty):
            yield arrivals.get(timeout=min(due, deadline) - now)


def _client(server: Server) -> openai.AsyncOpenAI:
    options: dict[str, Any] = {
        "base_url": server.url.value,
        "api_key": server.key.value or "none",  # given no key, the SDK would take the environment's
        "max_retries": 0,  # the engine retries, without holding a worker
        "timeout": openai.Timeout(None, connect=CONNECT_SECONDS),
        "http_client": openai.DefaultAsyncHttpxClient(follow_redirects=False),
    }
    if server.azure_version:
        return openai.AsyncAzureOpenAI(api_version=server.azure_version, **options)
    return openai.AsyncOpenAI(**options)


def _headers(server: Server) -> dict[str, str | openai.Omit]:
    """Send the key, and undo what the SDK adds from OPENAI_ variables, unless those chose this server."""
    headers: dict[str, str | openai.Omit] = {}
    if server.url.name != "OPENAI_BASE_URL":
        custom = [line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()]
        headers |= dict.fromkeys(["OpenAI-Organization", "OpenAI-Project", *filter(None, custom)], openai.omit)
    if server.azure_version and server.key_function:
        headers["api-key"] = openai.omit  # an Entra token goes as a bearer token
    if server.key_function or not server.azure_version:
        headers.pop("Authorization", None)
        headers["Authorization"] = f"Bearer {server.key.value}" if server.key.value else openai.omit
    return headers


@cache
def _event_loop(process_id: int) -> asyncio.AbstractEventLoop:
    """The loop for model requests. There is one for each process, because its thread does not survive a fork."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="model-requests", daemon=True).start()
    return loop
