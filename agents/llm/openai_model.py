"""A model on any server that speaks OpenAI's Chat Completions or Responses API."""

import inspect
import logging
import math
import re
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Set
from contextlib import closing
from decimal import Decimal
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Literal, Protocol

from agents.llm import chat_completions, config, responses
from agents.llm.config import Api, Server
from agents.llm.events import MalformedResponse, read_events
from agents.llm.failures import UNSUPPORTED, ServerError, advice_if_permanent, explain, quote
from agents.llm.interface import BrokenReply, Model, Prompt, Reply
from agents.llm.prices import MAX_PRICE, Price, at_list_price, is_price

if TYPE_CHECKING:
    from agents.llm.connection import Connection

logger = logging.getLogger(__name__)

RESERVED = {"model", "messages", "tools", "stream", "stream_options", "n"}
SAMPLING = {"temperature", "top_p", "seed", "frequency_penalty", "presence_penalty", "logprobs", "top_logprobs"}
"""Reasoning models refuse these, and the Responses API lacks some. A reply is as usable without them."""


class Format(Protocol):
    """What differs between the APIs. Each has a module with these functions."""

    def request_body(self, prompt: Prompt, parameters: Mapping[str, Any], refused: Set[str]) -> dict[str, Any]: ...

    def refused_fields(self, server_error: ServerError, body: dict[str, Any]) -> set[str]: ...

    def read_reply(
        self, events: Iterable[dict[str, Any]], prompt: Prompt, on_text: Callable[[str], None], /
    ) -> Reply: ...


FORMATS: dict[Api, Format] = {Api.CHAT: chat_completions, Api.RESPONSES: responses}


class OpenAIModel(Model):
    """What is not given here is read from the environment, at first use.

    `api_key` may be a function, which is called for each request. `timeout` is the seconds that one whole reply may
    take. `parameters` go into the body of each request.
    """

    def __init__(
        self,
        name: str | None = None,
        *,
        base_url: str | None = None,
        api_key: str | Callable[[], str] | None = None,
        api: Literal["chat", "responses"] | None = None,
        timeout: float = 600,
        price: Price | None = None,
        **parameters: Any,
    ) -> None:
        if taken := RESERVED & parameters.keys():
            raise TypeError(f"OpenAIModel sets `{min(taken)}` itself. Its first argument is the model's name.")
        if not isinstance(timeout, int | float) or not 0 < timeout < math.inf:
            raise ValueError(f"`timeout` of OpenAIModel must be a number of seconds above zero, not {timeout!r}.")
        if api not in (None, *Api):
            raise ValueError('`api` of OpenAIModel must be "chat", "responses" or None. A key goes in `api_key`.')
        if inspect.iscoroutinefunction(api_key) or not (callable(api_key) or isinstance(api_key, str | None)):
            raise TypeError("`api_key` of OpenAIModel must be text, or a function that returns it and is not async.")
        if price is not None and not is_price(price):
            raise ValueError(
                f"`price` of OpenAIModel must be two numbers from 0 to {MAX_PRICE:,}: US dollars for a million input "
                f"tokens and for a million output tokens, as in (2.5, 10). It is {price!r}."
            )
        self.timeout, self.price = timeout, price
        self.parameters = {key: value for key, value in parameters.items() if value is not None}
        self._name, self._base_url, self._api_key, self._api = name, base_url, api_key, api
        self._server: Server | None = None
        self._unpinned_api = Api.CHAT
        self._refused: dict[Api, frozenset[str]] = dict.fromkeys(Api, frozenset())
        self._connections: dict[Api, Connection] = {}
        self._connecting = threading.Lock()

    @property
    def name(self) -> str:  # type: ignore[override]
        return self._name or config.default_name() or Model.name

    @property
    def api(self) -> Api:
        """The API that the next request will use."""
        return Api((self._server or self.server()).api.value or self._unpinned_api)

    def server(self) -> Server:
        """Where requests go. Raises ModelError, naming the setting, if one is missing or wrong."""
        return config.find_server(self._name, self._base_url, self._api_key, self._api)

    def complete(self, prompt: Prompt, on_text: Callable[[str], None]) -> Reply:
        """Ask, and ask again for as long as the server's refusal shows what it would take instead."""
        deadline = time.monotonic() + self.timeout
        settings = self._server = self._server or self.server()
        api = self.api
        refused = self._refused[api]
        while True:
            # The key is fetched on this thread: on the event loop, a slow function would hold up every other request.
            server, format = settings.using(api).with_fresh_key(), FORMATS[api]
            body = format.request_body(prompt, self._parameters(prompt, server, refused), refused)
            try:
                with closing(self._connect(server).post(server, body, deadline, partial(on_text, ""))) as pieces:
                    reply = format.read_reply(read_events(pieces), prompt, on_text)
            except ServerError as server_error:
                wrong_api = api is Api.CHAT and server_error.asks_for_responses
                if wrong_api and not settings.api.value:
                    logger.info("%s asks for the Responses API, which is used from now on.", self.name)
                    api = self._unpinned_api = Api.RESPONSES
                    refused = self._refused[api]
                    continue
                named = format.refused_fields(server_error, body) - refused
                if not wrong_api and (more := named or self._refused_parameters(server_error, body, server) - refused):
                    refused |= more
                    continue
                if api is Api.RESPONSES and server_error.status in (404, 405):
                    # A gateway may pass on the refusal and have no such API. Chat Completions still serves some agents.
                    self._unpinned_api = Api.CHAT
                error = explain(server_error, server)
            except (MalformedResponse, RecursionError) as malformed:
                error = BrokenReply(
                    "The model server sent something that is not a reply. "
                    f"If it keeps doing so, check {server.url.name}. ({quote(str(malformed), server)})"
                )
            else:
                # Only now is it known that leaving them out helps. Reasoning that the server could not read is a
                # fault of one conversation, and must not cost the others theirs.
                if learned := refused - self._refused[api] - {responses.OLD_REASONING}:
                    logger.warning("%s refused %s. It is asked without.", self.name, ", ".join(sorted(learned)))
                    self._refused[api] |= learned
                return reply
            raise error  # outside `except`, so that no traceback leads to the server's words, which may hold the key

    def cost_in_dollars(self, input_tokens: int, output_tokens: int, cached_tokens: int) -> Decimal | None:
        if self.price:
            return super().cost_in_dollars(input_tokens, output_tokens, cached_tokens)
        url = self._server.url.value if self._server else ""
        return at_list_price(self.name, url, input_tokens, output_tokens, cached_tokens)

    def _connect(self, server: Server) -> "Connection":
        with self._connecting:
            if (api := Api(server.api.value)) not in self._connections:
                from agents.llm.connection import Connection  # the SDK is slow to import

                self._connections[api] = Connection(server)
            return self._connections[api]

    def _parameters(self, prompt: Prompt, server: Server, refused: Set[str]) -> dict[str, Any]:
        """The parameters of one request, under their names in Chat Completions."""
        parameters = {name: value for name, value in self.parameters.items() if name not in SAMPLING & refused}
        if server.reasoning_effort and "reasoning_effort" not in refused:
            parameters.setdefault("reasoning_effort", server.reasoning_effort)
        if prompt.must_call and "tool_choice" not in refused:
            parameters.setdefault("tool_choice", "required")
        if not prompt.tools:  # servers refuse these without tools, and one model may serve agents with and without
            parameters.pop("tool_choice", None)
            parameters.pop("parallel_tool_calls", None)
        return parameters

    def _refused_parameters(self, server_error: ServerError, body: dict[str, Any], server: Server) -> set[str]:
        """The parameters to try without, on either API."""
        invalid = server_error.status in (400, 422)
        if invalid and UNSUPPORTED.search(server_error.body):
            words = set(re.findall(r"\w+", server_error.body))
            if sampling := words & SAMPLING & body.keys():
                return sampling
            # The setting covers every model on the server, and some do not reason. A wrong value is still an error.
            from_setting = server.reasoning_effort and "reasoning_effort" not in self.parameters
            if from_setting and words & {"reasoning_effort", "effort", "thinking"} and not words & {"value", "values"}:
                return {"reasoning_effort"}
        if "tool_choice" in body and "tool_choice" not in self.parameters:
            # Not every server says what it dislikes, and this is the one parameter that nobody asked for.
            unexplained = invalid and not advice_if_permanent(server_error, server)
            if unexplained or re.search(r"tool.?choice", server_error.body, re.IGNORECASE):
                return {"tool_choice"}
        return set()


@cache
def default_model(name: str | None = None) -> Model:
    """The environment's model, or the one of that name on the environment's server."""
    return OpenAIModel(name)
