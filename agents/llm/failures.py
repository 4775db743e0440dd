"""Turns a server's error, on either API, into one that says whether to wait or which setting to change."""

import json
import math
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import Any

from agents.llm.config import Api, Server
from agents.llm.interface import BrokenReply, ModelError, ModelUnavailable

MAX_QUOTE = 400

# By code, not wording: some servers describe a passing rate limit as an exceeded quota.
NO_CREDIT = re.compile(
    r"insufficient_quota|credit_balance_exhausted|spend_limit_exceeded|AccountOverdue|billing_hard_limit"
    r"|credit balance is too low",  # Anthropic has no code for it
    re.IGNORECASE,
)
USAGE_LIMIT = re.compile(
    r"SetLimitExceeded|set inference limit|exhausted the free trial quota"  # ARK
    r"|specified (workspace )?API usage limits"  # Anthropic
    r"|budget_exceeded|openrouter_(key_limit|workspace_budget|guardrail_budget)",
    re.IGNORECASE,
)
# In quotes, as a code: Azure also has "content_filter_error", for an outage of the filter.
FILTERED = re.compile(
    r'"(content_filter|ResponsibleAIPolicyViolation|\w*_policy_violation|bio_policy|data_inspection_failed)"'
    r"|SensitiveContentDetected|content management policy|(prompt|input) was flagged",
    re.IGNORECASE,
)
UNSUPPORTED = re.compile(
    r"unsupported|unrecognized|unknown|unexpected|extra.forbidden|not (support|permitted|allowed)", re.IGNORECASE
)
BAD_KEY = re.compile(r"api.key.(not.valid|invalid)|(invalid|incorrect).api.key|valid api key", re.IGNORECASE)
NO_SUCH_MODEL = re.compile(r"model_not_found|invalid.model|not a valid model|model not exist", re.IGNORECASE)
TOO_LONG = re.compile(
    r"context.(length|size|window)|(prompt|input) is too long|request too large"
    r"|no user query found",  # Ollama, once it has dropped the task to make room
    re.IGNORECASE,
)
STATUS_OF_CODE = {
    "rate_limit_exceeded": 429,
    "rate_limit_error": 429,
    "too_many_requests": 429,
    "overloaded_error": 503,
    "server_is_overloaded": 503,
    "invalid_prompt": 400,
    "invalid_encrypted_content": 400,
}


@dataclass
class ServerError(Exception):
    """An error as the server sent it. It may quote the key, so only `explain` shows it."""

    status: int
    body: str = field(repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)

    def __str__(self) -> str:
        return f"HTTP {self.status}"

    @classmethod
    def in_stream(cls, event: dict[str, Any] | str) -> "ServerError":
        """An error that came after HTTP 200. The code inside it, if there is one, stands for the status."""
        if isinstance(event, str):
            text, event = event, {}
            with suppress(ValueError, TypeError):
                event = dict(json.loads(text))
        else:
            # Only the error: the rest may repeat the prompt, whose words must not be taken for the server's.
            text = json.dumps({"error": event["error"]} if event.get("error") else event, ensure_ascii=False)
        error = event["error"] if isinstance(event.get("error"), dict) else event
        for code in (str(error.get("code")), str(error.get("type"))):
            # A 500 in mid-reply is often the model's own output failing to parse, which an hour of tries won't mend.
            if re.fullmatch(r"[45]\d\d", code) and code != "500":
                return cls(int(code), text)
            if code in STATUS_OF_CODE:
                return cls(STATUS_OF_CODE[code], text)
        return cls(200, text)

    @property
    def asks_for_responses(self) -> bool:
        return 400 <= self.status < 500 and "v1/responses" in self.body

    @property
    def is_transient(self) -> bool:
        if self.status == 402:  # OpenRouter, while other requests hold the account's credit
            return _delay(self.headers) is not None or "in_flight_budget" in self.body
        return self.status in (408, 409, 429) or self.status >= 500


def explain(server_error: ServerError, server: Server) -> ModelError:
    status, words = server_error.status, quote(_message(server_error.body), server)
    said = f" (HTTP {status}: {words})" if words else f" (HTTP {status})"
    if advice := advice_if_permanent(server_error, server):
        return ModelError(advice + said)
    if status == 200:
        return BrokenReply(f"The model server's reply ended in an error.{said}")
    if server_error.is_transient:
        return ModelUnavailable(f"The model server is busy or down.{said}", retry_after=_delay(server_error.headers))
    if server.reasoning_effort and re.search(r"effort|think", server_error.body):
        return ModelError(f"The model server refused the request. Check OPENAI_REASONING_EFFORT.{said}")
    return ModelError(f"The model server refused the request. Check {server.model.name} and its parameters.{said}")


def quote(text: str, server: Server) -> str:
    """A server's text as one short line without the key, to quote in an error."""
    if key := server.key.value:
        # A stand-in key such as "x" must not blot out parts of other words.
        text = re.sub(re.escape(key) if len(key) >= 8 else rf"(?<!\w){re.escape(key)}(?!\w)", "[key]", text)
    line = "".join(filter(str.isprintable, " ".join(text[: MAX_QUOTE * 10].split())))
    return line if len(line) <= MAX_QUOTE else line[:MAX_QUOTE] + "…"


def advice_if_permanent(server_error: ServerError, server: Server) -> str | None:
    """What to change, if this is a known error that waiting will not fix."""
    status, body = server_error.status, server_error.body
    key, url, model = server.key.name, server.url.name, server.model.name
    if server_error.asks_for_responses and server.api.value == Api.CHAT:
        return f"{server.model.value!r} needs the Responses API. Set {server.api.name} to responses, or remove it."
    if USAGE_LIMIT.search(body):
        return f"The account behind {key} has reached a usage limit. Raise it in the provider's console."
    if status < 500 and FILTERED.search(body):
        return "The model server's content filter refused the request. Reword the task or instructions."
    if (status == 402 and not server_error.is_transient) or NO_CREDIT.search(body):
        return f"The account behind {key} is out of credit. Add some, or use another key."
    if status == 401 or (status == 400 and BAD_KEY.search(body)):
        return f"The model server {'refused the' if server.key.value else 'needs a'} key. Check {key}."
    if status == 403:
        return f"The model server denied access to {server.model.value!r}. Check {key} and {model}."
    if status in (404, 405) or 300 <= status < 400 or (status == 400 and NO_SUCH_MODEL.search(body)):
        version = ", and OPENAI_API_VERSION" if server.azure_version else ""
        advice = f"There is no model {server.model.value!r} at {server.url.value}. Check {model} and {url}{version}."
        if server.api.value == Api.RESPONSES:
            advice += f" If the server has no Responses API, set {server.api.name} to chat."
        return advice
    if status == 413 or TOO_LONG.search(body):
        return (
            f"The conversation is too long for {server.model.value!r}. Set {model} to a model that takes more, "
            "or shorten the conversation with `prepare_messages`."
        )
    return None


def _message(body: str) -> str:
    try:
        found: Any = json.loads(body)
    except (ValueError, RecursionError):
        return body
    found = found[0] if isinstance(found, list) and found else found
    for key in ("error", "message", "detail"):
        if isinstance(found, dict) and found.get(key):
            found = found[key]
    return found if isinstance(found, str) else json.dumps(found, ensure_ascii=False)


def _delay(headers: Mapping[str, str]) -> float | None:
    readings: tuple[Callable[[], float], ...] = (
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
    )
    for read in readings:
        with suppress(KeyError, ValueError, OverflowError):
            if math.isfinite(seconds := read()):
                return max(seconds, 0.0)
    return None
