"""Running users' functions: sync or async, and within a tool's time-out."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from copy import deepcopy
from dataclasses import replace
from typing import Any

from django.db import connections

from agents.tools.call import ToolCall
from agents.tools.definition import AnyTool
from agents.tools.errors import OutcomeUnknown

USER_ERRORS = (Exception, SystemExit, asyncio.CancelledError)


def invoke(tool: AnyTool, function: Callable[..., Any], arguments: str, call: ToolCall) -> Any:
    """Call the tool's function or one of its hooks, with values of its own that nothing else has touched."""
    values = tool.signature.load(arguments)
    if tool.signature.call_parameter:
        values[tool.signature.call_parameter] = replace(call, context=deepcopy(call.context))
    wanted = inspect.signature(function).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in wanted.values()):
        values = {name: value for name, value in values.items() if name in wanted}

    def run() -> Any:
        result = function(**values)
        return asyncio.run(_within(tool.timeout, result)) if inspect.isawaitable(result) else result

    try:
        return run() if tool.timeout is None else _in_thread(tool.timeout, run)
    except ExceptionGroup as group:  # from a TaskGroup, in which one part's doubt is the whole call's
        if group.subgroup(OutcomeUnknown):
            raise OutcomeUnknown(f"a part of it could not tell how it ended: {group.exceptions}") from group
        raise


async def _within(seconds: float | None, result: Awaitable[Any]) -> Any:
    try:
        async with asyncio.timeout(seconds) as deadline:
            return await result
    except TimeoutError:
        if deadline.expired():
            raise _timed_out(seconds) from None
        raise


def _in_thread(seconds: float, run: Callable[[], Any]) -> Any:
    """A thread cannot be stopped, so one that outlasts its time is left behind."""
    future: Future[Any] = Future()

    def work() -> None:
        try:
            future.set_result(run())
        except BaseException as error:
            future.set_exception(error)
        finally:
            connections.close_all()

    threading.Thread(target=work, name="tool", daemon=True).start()
    if not wait([future], seconds).done:
        raise _timed_out(seconds)
    return future.result()


def _timed_out(seconds: float | None) -> OutcomeUnknown:
    return OutcomeUnknown(f"it did not finish within its time-out of {seconds} s, and may still be running")
