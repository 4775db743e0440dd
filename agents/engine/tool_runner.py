"""Runs a tool author's code: validation, the guard, the preview and the tool itself, within the tool's time-out."""

import asyncio
import hashlib
import inspect
import json
import logging
import os
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Future, wait
from copy import deepcopy
from dataclasses import replace
from functools import cache
from itertools import groupby, islice
from typing import Any, TypeVar

from asgiref.sync import ThreadSensitiveContext, sync_to_async
from django.db import connections
from django.db.models import Model, QuerySet
from django.db.models.fields.files import FieldFile
from django.db.models.query import RawQuerySet
from django.utils.crypto import salted_hmac

from agents.tools import callables, results
from agents.tools.call import ToolCall
from agents.tools.definition import AnyTool, Hook, render_summary
from agents.tools.errors import NotSent, OutcomeUnknown, describe
from agents.tools.images import Image
from agents.tools.results import MAX_ITEMS
from approvals.calls.sources import MAX_PREVIEW, ValidatedCall
from approvals.core.display.details import ShownImage, line_for
from approvals.core.secret_values import PREVIEW_WARNING, Secrets, masked
from approvals.core.text import encodable, excerpt, storable
from approvals.core.transactions import release_connection, require_no_transaction

logger = logging.getLogger(__name__)
T = TypeVar("T")

MAX_DETAILS = 20_000
MAX_IMAGES = 4
MAX_LEFT_RUNNING = 8
"""The most calls of one tool that may still be running in one process after their time-out."""
GRACE = 0.25
"""Seconds after a time-out in which a cancelled coroutine may unwind."""
USER_ERRORS = (Exception, SystemExit, asyncio.CancelledError)

_left_running: dict[Future[Any], tuple[str, str]] = {}
"""The key and the tool's name of each call that has timed out and not yet returned."""
_starting_loop = threading.Lock()


class Blocked(Exception):
    """The tool's own checks stop the call. The message says why."""


class StillRunning(OutcomeUnknown):
    """The call has outlasted its time-out, and its thread cannot be stopped."""


def validate(tool: AnyTool, text: str, given: str) -> ValidatedCall:
    """Validates a call's arguments, and renders its summary. Raises InvalidArguments."""
    require_no_transaction()
    arguments = tool.signature.read(text, given)
    return ValidatedCall(
        tool=tool.name,
        fingerprint=tool.fingerprint,
        arguments=arguments.text,
        given=arguments.given,
        identity=arguments.identity,
        schema=json.dumps(tool.signature.schema),  # unsorted, to keep the order of the parameters
        summary=storable(render_summary(tool.summary, tool.name, tool.signature.load(arguments.text, arguments.given))),
    )


def guard(tool: AnyTool, validated: ValidatedCall, call: ToolCall) -> None:
    """Runs the tool's guard. Raises Blocked if it objects or fails, or if too many timed-out calls still run."""
    if sum(name == tool.name for _, name in _left_running.copy().values()) >= MAX_LEFT_RUNNING:
        raise Blocked(f"{MAX_LEFT_RUNNING} earlier calls of it have timed out and are still running. Try again later.")
    if not tool.guard:
        return
    try:
        reason = _invoke(tool, tool.guard, validated.arguments, validated.given, call)
    except USER_ERRORS as error:
        logger.exception("The guard of %s failed", tool.name)
        raise Blocked(f"Its guard failed with {explain(error, call)}") from error
    # False could mean "no objection" or "not allowed", so only None lets a call through.
    if reason is not None:
        if not (isinstance(reason, str) and reason.strip()):
            reason = f"Its guard returned {reason!r}, not None or a reason."
        raise Blocked(excerpt(masked(reason, call.secrets), 2000))


def with_preview(tool: AnyTool, validated: ValidatedCall, call: ToolCall) -> ValidatedCall:
    """The call with its preview and details, for a person to read. Raises Blocked if there can be no preview."""

    def result_of(hook: Hook | None) -> object:
        return _invoke(tool, hook, validated.arguments, validated.given, call) if hook else None

    try:
        preview = "" if (value := result_of(tool.preview)) is None else str(value)
    except USER_ERRORS as error:
        raise Blocked(f"Its preview failed with {explain(error, call)}") from error
    if _has_images(value):
        raise Blocked("Its preview returned an image. An approval is bound to text, so return images from details.")
    if len(preview) > MAX_PREVIEW:
        raise Blocked(f"Its preview is longer than {MAX_PREVIEW:,} characters, too long to review. Do less at once.")
    if (shown := masked(preview, call.secrets)) != preview:
        # An approval is bound to the preview that is stored, so that must change whenever the whole text does.
        whole = salted_hmac("sayso preview", encodable(preview), algorithm="sha256").hexdigest()
        shown = f"{PREVIEW_WARNING} The whole has the digest {whole[:32]}.\n\n{shown}"
    validated = replace(validated, preview=storable(shown))
    try:
        return _with_details(validated, result_of(tool.details), call)
    except USER_ERRORS as error:
        logger.exception("The details of %s failed", tool.name)
        return _with_details(validated, f"The details could not be loaded: {explain(error, call)}", call)


def explain(error: BaseException, call: ToolCall, limit: int = 2000) -> str:
    return excerpt(masked(describe(error), call.secrets), limit)


def _has_images(value: object) -> bool:
    return any(isinstance(part, Image) for part in (value if isinstance(value, list | tuple) else [value]))


def _with_details(validated: ValidatedCall, value: Any, call: ToolCall) -> ValidatedCall:
    """`value` is a text, an image, or a list of those. Anything else is shown as `str` gives it."""
    is_list = isinstance(value, list | tuple) and any(isinstance(part, str | Image) for part in value)
    parts = [part for part in (value if is_list else [value]) if part is not None]
    if (count := sum(isinstance(part, Image) for part in parts)) > MAX_IMAGES:
        raise ValueError(f"They have {count} images, and the most is {MAX_IMAGES}.")
    text, images, files = "", list[ShownImage](), {}
    for are_images, group in groupby(parts, lambda part: isinstance(part, Image)):
        if not are_images:
            lines = masked("\n".join(map(str, group)), call.secrets)
            text += storable(excerpt(lines, MAX_DETAILS // (count + 1))) + "\n"
            continue
        for image in group:
            sha256, (width, height) = hashlib.sha256(image.png).hexdigest(), image.size
            alt = storable(masked(image.alt, call.secrets))
            images.append(ShownImage(sha256=sha256, alt=alt, width=width, height=height, at=len(text)))
            text, files[sha256] = f"{text}{line_for(alt)}\n", image.png
    return replace(validated, details=text.removesuffix("\n"), images=images, new_files=files)


def run(tool: AnyTool, arguments: str, given: str, call: ToolCall) -> results.Stored:
    """Raises OutcomeUnknown if the call may or may not have taken effect, and otherwise whatever the tool raises."""
    try:
        result = _invoke(tool, tool.function, arguments, given, call)
    except (OutcomeUnknown, NotSent):
        raise
    except USER_ERRORS as error:
        # A time-out says that no answer came, not that nothing happened.
        if _caused_by(error, OutcomeUnknown if tool.read_only else (OutcomeUnknown, TimeoutError)):
            raise OutcomeUnknown(f"it got no answer ({describe(error)})") from error
        raise
    hidden = {value: value for held in (call.secrets, tool.credentials or {}) for value in held.values()}
    return results.store(result, tool.returns, _as_rows, hidden)


def left_running() -> dict[str, str]:
    """The calls in this process that have outlasted their time-out and not yet returned, each with its tool."""
    return dict(_left_running.copy().values())


def start_thread(function: Callable[[], T], *, name: str) -> Future[T]:
    """Runs `function` in a daemon thread. A ThreadPoolExecutor would keep the process alive if it never returned."""
    outcome: Future[T] = Future()

    def work() -> None:
        try:
            outcome.set_result(function())
        except BaseException as error:
            outcome.set_exception(error)
        finally:
            connections.close_all()

    threading.Thread(target=work, name=name, daemon=True).start()
    return outcome


def _invoke(tool: AnyTool, function: Callable[..., Any], arguments: str, given: str, call: ToolCall) -> Any:
    """Call the tool's function or one of its hooks, with values of its own that nothing else has touched."""
    release_connection()
    values = tool.signature.load(arguments, given)
    if tool.signature.call_parameter:
        values[tool.signature.call_parameter] = replace(
            call, context=deepcopy(call.context), secrets=Secrets(call.secrets)
        )

    def run_to_completion() -> Any:
        result = callables.call(function, values)
        # A decorator can hide that the body has yet to run. The call is over only once it has.
        while True:
            if inspect.isawaitable(result):
                result = _await(result, tool.timeout)
            elif inspect.isasyncgen(result):
                result = _collect(result)
            elif isinstance(result, Future):
                result = result.result()
            else:
                return list(islice(result, MAX_ITEMS)) if inspect.isgenerator(result) else result

    if tool.timeout is None:
        return run_to_completion()
    outcome = start_thread(run_to_completion, name="tool")
    if not wait([outcome], tool.timeout + GRACE).done:
        _left_running[outcome] = (call.key, tool.name)
        outcome.add_done_callback(_left_running.pop)
        logger.warning("%s has outlasted its time-out of %s s, and is left running.", tool.name, tool.timeout)
        raise StillRunning(f"it did not finish within its time-out of {tool.timeout} s, and may still be running")
    return outcome.result()


def _caused_by(error: BaseException, kinds: type[Exception] | tuple[type[Exception], ...]) -> bool:
    """Libraries wrap a time-out in errors of their own, and a TaskGroup gathers those of its parts."""
    to_visit, visited = [error], set()
    while to_visit:
        if isinstance(each := to_visit.pop(), kinds):
            return True
        visited.add(id(each))
        parts = each.exceptions if isinstance(each, BaseExceptionGroup) else ()
        to_visit += [
            cause for cause in (each.__cause__, each.__context__, *parts) if cause and id(cause) not in visited
        ]
    return False


def _as_rows(value: object) -> object:
    """A query's rows, or one row's columns. Raises TypeError for anything else."""
    if isinstance(value, QuerySet | RawQuerySet):
        return list(value[:MAX_ITEMS])
    if isinstance(value, FieldFile):
        return value.name
    if not isinstance(value, Model):
        raise TypeError(f"{type(value).__name__} is not data")
    left_out = {*value.get_deferred_fields(), "password"}  # an account's hash is for no model and no journal
    columns = (field.attname for field in value._meta.concrete_fields)
    return {column: getattr(value, column) for column in columns if column not in left_out}


async def _collect(items: AsyncIterator[Any]) -> list[Any]:
    collected = []
    async for item in items:
        collected.append(item)
        if len(collected) == MAX_ITEMS:
            break
    return collected


def _await(awaitable: Awaitable[Any], seconds: float | None) -> Any:
    outcome: Future[Any] = Future()

    async def run() -> None:
        # As for a web request, the ORM's async methods get a thread and a connection for this call alone.
        async with ThreadSensitiveContext():
            try:
                async with asyncio.timeout(seconds) as deadline:
                    outcome.set_result(await awaitable)
            except BaseException as error:
                cancelled = OutcomeUnknown(f"it did not finish within its time-out of {seconds} s, and was cancelled")
                outcome.set_exception(cancelled if deadline.expired() else error)
            await sync_to_async(connections.close_all)()

    with _starting_loop:
        loop = _event_loop(os.getpid())
    _running = asyncio.run_coroutine_threadsafe(run(), loop)  # held, since the loop keeps only a weak reference
    return outcome.result()


@cache
def _event_loop(process_id: int) -> asyncio.AbstractEventLoop:
    """The loop for async tools. It lasts as long as the process, since a client that tools share is bound to it."""
    loop = asyncio.new_event_loop()

    def serve() -> None:
        while True:
            try:
                loop.run_forever()
            except (SystemExit, KeyboardInterrupt):  # asyncio lets these out of any task, and stops
                logger.exception("A tool's task tried to end the process")

    threading.Thread(target=serve, name="async-tools", daemon=True).start()
    return loop
