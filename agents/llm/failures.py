"""What a server's complaint means: wait, or change a setting, and which."""

import json
import math
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import Any

from agents.llm.config import Server
from agents.llm.interface import BrokenReply, ModelError, ModelUnavailable

MAX_QUOTE = 400

# By code, not wording: some servers describe a passing rate limit as an exceeded quota.
NO_CREDIT = re.compile(
    r"insufficient_quota|credit_balance_exhausted|spend_limit_exceeded|AccountOverdue", re.IGNORECASE
)
BAD_KEY = re.compile(r"api.key.(not.valid|invalid)|(invalid|incorrect).api.key|valid api key", re.IGNORECASE)
NO_SUCH_MODEL = re.compile(r"model_not_found|invalid.model|not a valid model|model not exist", re.IGNORECASE)
TOO_LONG = re.compile(
    r"context.(length|size|window)|(prompt|input) is too long|request too large"
    r"|no user query found",  # Ollama, once it has dropped the task to make room
    re.IGNORECASE,
)


@dataclass
class Complaint(Exception):
    """An error as the server sent it. It may quote the key, so only `explain` shows it."""

    status: int
    body: str = field(repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)

    def __str__(self) -> str:
        return f"HTTP {self.status}"


def explain(complaint: Complaint, server: Server) -> ModelError:
    status, words = complaint.status, quote(_message(complaint.body), server)
    said = f" (HTTP {status}: {words})" if words else f" (HTTP {status})"
    if advice := _lasting_fault(complaint, server):
        return ModelError(advice + said)
    if status == 200:
        return BrokenReply(f"The model server's reply ended in an error.{said}")
    if status in (408, 409, 429) or status >= 500:
        return ModelUnavailable(f"The model server is busy or down.{said}", retry_after=_delay(complaint.headers))
    return ModelError(f"The model server refused the request. Check {server.model.name} and its parameters.{said}")


def quote(text: str, server: Server) -> str:
    """Outside text, fit for an error: one short line, without the key."""
    if key := server.key.value:
        # A stand-in key such as "x" must not blot out parts of other words.
        text = re.sub(re.escape(key) if len(key) >= 8 else rf"(?<!\w){re.escape(key)}(?!\w)", "[key]", text)
    line = "".join(filter(str.isprintable, " ".join(text[: MAX_QUOTE * 10].split())))
    return line if len(line) <= MAX_QUOTE else line[:MAX_QUOTE] + "…"


def _lasting_fault(complaint: Complaint, server: Server) -> str | None:
    status, body = complaint.status, complaint.body
    key, url, model = server.key.name, server.url.name, server.model.name
    if status == 402 or NO_CREDIT.search(body):
        return f"The account behind {key} is out of credit. Add some, or use another key."
    if status == 401 or (status == 400 and BAD_KEY.search(body)):
        return f"The model server {'refused the' if server.key.value else 'needs a'} key. Check {key}."
    if status == 403:
        return f"The model server denied access to {server.model.value!r}. Check {key} and {model}."
    if status in (404, 405) or 300 <= status < 400 or (status == 400 and NO_SUCH_MODEL.search(body)):
        version = ", and OPENAI_API_VERSION" if server.azure_version else ""
        return f"There is no model {server.model.value!r} at {server.url.value}. Check {model} and {url}{version}."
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
