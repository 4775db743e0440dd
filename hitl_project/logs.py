"""Log formatters, as text or JSON, and the redaction of secrets from anything that is printed."""

import json
import logging
import os
import re
import traceback
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import wraps
from typing import Any
from urllib.parse import unquote

from django.conf import settings

from approvals.core.logs import current_run
from approvals.core.secret_values import spellings_in_use

HIDDEN = "[hidden]"
SECRET_NAME = re.compile(r"KEY|SECRET|PASSWORD|TOKEN")
# Not an error's own example. Without an @ it takes the rest of the word all the same, so that no text is read twice.
CREDENTIALS = re.compile(r"(?<=://)(?!user:password@)[^\s:/]*:(?:(\S*)@|\S*)")
PASSWORD_OPTION = re.compile(r"[?&]password=([^&\s]+)")
SHORTEST_SECRET = 8  # a stand-in such as "x" must not blot out parts of other words
TOKEN_PATTERNS = re.compile(
    r"""(?x)
    (?P<lead> \bsayso_ (?=[\w-]{43}) | \bwhsec_ | \b[Bb]earer\ (?=\S{16})  # tokens
    | /(?:sign-in|set-up|password)/ (?=[\w-]{16})                          # one-time links
    | [?&](?:code|state|password)= | \bsayso_(?:session|csrf)=
    ) [\w.~%+/=-]+
    """
)
NAMED_RUN = re.compile(r"(?:\b[Rr]un |/runs/)([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})")
QUOTED_ROW = re.compile(r"(\n|\\n)(DETAIL|CONTEXT|LINE \d+): .*", re.DOTALL)
"""PostgreSQL adds these to an error, and quotes values in them."""
OUTAGES = {"ConnectionError", "OperationalError", "InterfaceError", "RedisError"}
"""Errors whose messages are logged, by name since each library has its own. Others may quote a call's arguments."""


def redact(text: str, also: Iterable[str] = ()) -> str:
    for secret in sorted({*_in_environment(), *also}, key=len, reverse=True):
        if len(secret) >= SHORTEST_SECRET:
            text = text.replace(secret, HIDDEN)
    text = CREDENTIALS.sub(lambda found: found[0] if found[1] is None else f"{HIDDEN}@", text)
    return TOKEN_PATTERNS.sub(rf"\g<lead>{HIDDEN}", text)


def _in_environment() -> set[str]:
    environment = dict(os.environ)
    named = {value.strip() for name, value in environment.items() if SECRET_NAME.search(name)}
    values = "\n".join(environment.values())
    passwords = {*CREDENTIALS.findall(values), *PASSWORD_OPTION.findall(values)}
    return {*named, *passwords, *map(unquote, passwords)}


class TextFormatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("{asctime} {levelname} {name}: {message}", style="{")

    def format(self, record: logging.LogRecord) -> str:
        return _without_secrets(super().format(record))


class JsonFormatter(logging.Formatter):
    """JSON logs are shipped elsewhere, so they also leave out error messages that could quote a call's arguments."""

    def format(self, record: logging.LogRecord) -> str:
        message = _without_secrets(QUOTED_ROW.sub("", record.getMessage()))
        error = record.exc_info and record.exc_info[1]
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": message,
            "run_id": _run_id(record, message),
            "exception": _without_secrets(_trace(error)) if error else None,
        }
        return json.dumps({name: value for name, value in line.items() if value is not None}, default=str)


def redact_access_log() -> None:
    """Redacts Daphne's access log, which bypasses `logging`. A path can hold a one-time link or a search."""
    from daphne.access import AccessLogGenerator

    write = AccessLogGenerator.write_entry

    @wraps(write)
    def write_entry(self: Any, host: str, date: datetime, request: str, **more: Any) -> None:
        write(self, host, date, redact(request.partition("?")[0]), **more)

    AccessLogGenerator.write_entry = write_entry


def _run_id(record: logging.LogRecord, message: str) -> object:
    if hasattr(record, "run_id"):
        return record.run_id
    return named[1] if (named := NAMED_RUN.search(message)) else current_run.get()


def _trace(error: BaseException) -> str:
    """The types and frames of the error and its causes."""
    chain: list[BaseException] = []
    link: BaseException | None = error
    while link is not None and link not in chain:
        chain.append(link)
        link = link.__cause__ or (None if link.__suppress_context__ else link.__context__)
    return "\nCaused by ".join(map(_described, chain))


def _described(error: BaseException) -> str:
    is_outage = any(kind.__name__ in OUTAGES for kind in type(error).__mro__)
    title = type(error).__name__ + (f": {QUOTED_ROW.sub('', str(error))}" if is_outage else "")
    frames = traceback.extract_tb(error.__traceback__)
    return title + "".join(f"\n  {frame.filename}:{frame.lineno} in {frame.name}" for frame in frames)


def _without_secrets(text: str) -> str:
    return redact(text, also=[settings.SECRET_KEY, settings.SAYSO_SIGNING_KEY, *spellings_in_use()])
