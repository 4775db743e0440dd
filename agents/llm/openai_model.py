"""A model on any server that speaks OpenAI's Chat Completions."""

import math
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import cache
from typing import TYPE_CHECKING, Any

from agents.llm import config, exact_json
from agents.llm.assembly import Assembly
from agents.llm.chunks import DONE, Garbled, read_chunks
from agents.llm.failures import Complaint, explain, quote
from agents.llm.interface import BrokenReply, Model, Prompt, Reply
from agents.llm.request import refused_fields, request_body

if TYPE_CHECKING:
    from agents.llm.connection import Connection

RESERVED = {"model", "messages", "tools", "stream", "stream_options", "n"}


class OpenAIModel(Model):
    """What is not given here is read from the environment, at first use.

    `timeout` is the seconds that one whole reply may take. `parameters` go into the body of each request.
    """

    def __init__(
        self,
        name: str | None = None,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        timeout: float = 600,
        **parameters: Any,
    ) -> None:
        if taken := RESERVED & parameters.keys():
            raise TypeError(f"OpenAIModel sets `{min(taken)}` itself. Its first argument is the model's name.")
        if not isinstance(timeout, int | float) or not 0 < timeout < math.inf:
            raise ValueError(f"`timeout` of OpenAIModel must be a number of seconds above zero, not {timeout!r}.")
        self.timeout = timeout
        self.parameters = {key: value for key, value in parameters.items() if value is not None}
        self._name, self._base_url, self._api_key = name, base_url, api_key
        self._refused: frozenset[str] = frozenset()
        self._connection: Connection | None = None
        self._connecting = threading.Lock()

    @property
    def name(self) -> str:  # type: ignore[override]
        return self._name or config.default_name() or Model.name

    def server(self) -> config.Server:
        """Where requests go. Raises ModelError, naming the setting, if that cannot be told."""
        return config.find_server(self._name, self._base_url, self._api_key)

    def complete(self, prompt: Prompt, on_text: Callable[[str], None]) -> Reply:
        connection = self._connect()
        server = connection.server
        try:
            return self._ask(connection, prompt, on_text)
        except Complaint as complaint:
            error = explain(complaint, server)
        except (Garbled, RecursionError) as garbled:
            error = BrokenReply(
                f"The model server sent something that is not a reply. If it keeps doing so, check {server.url.name}. "
                f"({quote(str(garbled), server)})"
            )
        raise error  # outside `except`, so that no traceback leads to the server's own words, which may hold the key

    def _connect(self) -> "Connection":
        with self._connecting:
            if self._connection is None:
                server = self.server()
                from agents.llm.connection import Connection  # the SDK is slow to import

                self._connection = Connection(server)
            return self._connection

    def _ask(self, connection: "Connection", prompt: Prompt, on_text: Callable[[str], None]) -> Reply:
        deadline, refused = time.monotonic() + self.timeout, self._refused
        while True:
            body = request_body(prompt, self.parameters, refused)
            try:
                with closing(connection.post(body, deadline)) as pieces:
                    reply = _read(pieces, prompt, on_text)
            except Complaint as complaint:
                if not (more := refused_fields(complaint, body) - refused):
                    raise
                refused |= more
            else:
                self._refused |= refused  # only now is it known that leaving them out helps
                return reply


def _read(pieces: Iterable[bytes], prompt: Prompt, on_text: Callable[[str], None]) -> Reply:
    assembly = Assembly([tool["name"] for tool in prompt.tools])
    for chunk in read_chunks(pieces):
        if chunk.get("error") or chunk.get("object") == "error":
            raise Complaint(200, exact_json.as_written(chunk))
        if text := assembly.add(chunk):
            on_text(text)
        if chunk is DONE:
            break
    return assembly.reply()


@cache
def default_model(name: str | None = None) -> Model:
    """The environment's model, or the one of that name on the environment's server."""
    return OpenAIModel(name)
