"""What the client says to Sayso, apart from how it is sent."""

import json
import math
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from pydantic_core import to_jsonable_python

from sayso_client._connection import Flow, Send, Sleep
from sayso_client._errors import AlreadyClaimed, Denied, SaysoError
from sayso_client._request import Request
from sayso_client._retrying import Refused, ask, backoff, logger

LONG_POLL = 25  # under the idle time-out of common proxies
MAX_SUMMARY = 4000
MAX_RESULT = 20_000
UNCHECKED = "Edits to this call are not checked: Sayso has no schema for the tool that it can use."


@dataclass(frozen=True)
class Filing:
    tool: str
    arguments: Mapping[str, Any]
    key: str
    schema: Mapping[str, Any] | None = None
    summary: str | None = None
    preview: str | None = None

    def unchecked(self) -> "Filing":
        """A copy with no schema, and a warning in its summary, which every release shows and no digest covers."""
        logger.warning("Only %s itself will check edits to its arguments. Sayso has no schema to use.", self.tool)
        return replace(self, schema=None, summary=f"{UNCHECKED}\n\n{self.summary or ''}".strip())


@dataclass(frozen=True)
class Protocol:
    setting: Mapping[str, Any]
    timeout: int
    patience: float

    @property
    def hurried(self) -> "Protocol":
        """A copy that makes only one try, for a program that is being stopped."""
        return replace(self, patience=0)

    def file(self, filing: Filing) -> Flow[Request]:
        summary = filing.summary and filing.summary[:MAX_SUMMARY]
        body = {**self.setting, **vars(filing), "summary": summary, "schema": _finite(filing.schema)}
        try:
            return (yield from self._post("/requests", body))
        except Refused as refusal:
            # A body that is too deep or too long is refused whole, and the schema may be what made it so.
            is_unread = refusal.status in (400, 413, 422) and not refusal.fields
            if filing.schema is None or not ("schema" in refusal.fields or is_unread):
                raise
            logger.warning("Filing %s again without its schema. %s", filing.tool, refusal)
            return (yield from self.file(filing.unchecked()))

    def get(self, request_id: str, wait: float = 0) -> Flow[Request]:
        deadline = time.monotonic() + wait
        while True:
            seconds = min(max(deadline - time.monotonic(), 0), LONG_POLL)
            poll = Send("GET", f"{_path(request_id)}?wait={seconds:.3f}", timeout=seconds + 30)
            request = yield from ask(poll, self.patience)
            if request.superseded_by:
                request_id = request.superseded_by
            elif not request.is_pending or time.monotonic() >= deadline:
                return request
            else:
                yield Sleep(0.1)  # a server in trouble ends its long polls at once

    def claim(self, request_id: str) -> Flow[Request]:
        # The key belongs to this attempt alone: it gets a lost answer back, and no other attempt can.
        headers, delays = {"Idempotency-Key": uuid.uuid4().hex}, backoff()
        while True:
            request = yield from self.get(request_id, math.inf)
            if request.status != "approved":
                raise Denied(request)
            request_id = request.id
            try:
                claim = Send("POST", f"{_path(request_id)}/claim?timeout={self.timeout}", headers=headers)
                return (yield from ask(claim, self.patience))
            except Refused as refusal:
                if refusal.status != 409:
                    raise
                logger.info("%s", refusal)
            if (request := (yield from self.get(request_id))).claimed_at:
                raise AlreadyClaimed(request)
            yield Sleep(next(delays))  # paused, or else superseded or closed, which the next round finds

    def report(self, request: Request, outcome: str, result: str) -> Flow[None]:
        """It never raises: the call has run, and its caller must not be led to think otherwise."""
        if len(result) > MAX_RESULT:
            result = f"{result[: MAX_RESULT // 2]} … {result[-MAX_RESULT // 2 :]}"
        body = {"outcome": outcome, "result": result.encode(errors="replace").decode()}
        try:
            yield from self._post(f"{_path(request.id)}/outcome", body)
        except SaysoError as error:
            logger.warning("The outcome of %s (%s) is not on record. %s", request.url, outcome, error)

    def cancel(self, request_id: str) -> Flow[Request]:
        request = yield from self.get(request_id)
        return (yield from self._post(f"{_path(request.id)}/cancel", None))

    def abandon(self, filing: Filing) -> Flow[None]:
        """Filing again finds the request even if the first answer never came."""
        try:
            yield from self.cancel((yield from self.file(filing)).id)
        except SaysoError as error:
            logger.info("The request for %s was not withdrawn. %s", filing.tool, error)

    def _post(self, path: str, body: object) -> Flow[Request]:
        try:
            content = json.dumps(body, allow_nan=False, default=to_jsonable_python).encode()
        except (TypeError, ValueError) as error:
            raise SaysoError(f"The call cannot be written as JSON: {error}") from error
        return (yield from ask(Send("POST", path, content, timeout=30 if self.patience else 5), self.patience))


def _finite(schema: Any) -> Any:
    """JSON has no infinity. As a default or a bound it rules nothing out, so the schema does without it."""

    def is_json(value: object) -> bool:
        return not isinstance(value, float) or math.isfinite(value)

    if isinstance(schema, Mapping):
        return {key: _finite(value) for key, value in schema.items() if is_json(value)}
    return [_finite(value) for value in schema if is_json(value)] if isinstance(schema, list | tuple) else schema


def _path(request_id: str) -> str:
    try:
        return f"/requests/{uuid.UUID(request_id)}"
    except ValueError:
        raise SaysoError(f"{request_id!r} is not a request's id. Pass the `id` of what `file` returned.") from None
