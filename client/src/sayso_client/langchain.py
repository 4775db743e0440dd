"""LangChain agents and LangGraph graphs."""

import asyncio
import functools
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, Unpack, cast

from langchain.agents.middleware import HumanInTheLoopMiddleware, InterruptOnConfig, ToolCallRequest
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.errors import GraphInterrupt
from langgraph.func import task
from langgraph.runtime import get_runtime
from langgraph.types import Command, interrupt

from sayso_client import AlreadyClaimed, Claim, Denied, Request, Sayso
from sayso_client._claims import edit_notice
from sayso_client._decorator import Options, P, R, gated
from sayso_client._functions import GENERATOR, is_generator
from sayso_client._keys import key_of
from sayso_client._protocol import Filing

__all__ = ["SaysoMiddleware", "gate"]

Result = ToolMessage | Command[Any]


class SaysoMiddleware(HumanInTheLoopMiddleware[Any, Any, Any]):
    """`HumanInTheLoopMiddleware`, with the decisions made in Sayso. List it last, nearest to the tool.

    A call waits in place, or with `suspend` interrupts the graph. No resume value can approve it.
    """

    def __init__(
        self, sayso: Sayso, interrupt_on: dict[str, bool | InterruptOnConfig], *, suspend: bool = False
    ) -> None:
        super().__init__(interrupt_on, interrupt_mode="per_call")
        for name, config in self.interrupt_on.items():
            if "approve" not in config["allowed_decisions"]:
                raise ValueError(
                    f"The `allowed_decisions` of {name!r} leave out 'approve', but an approval in Sayso runs the tool. "
                    "Add 'approve', or leave this tool to a HumanInTheLoopMiddleware."
                )
        self._claims, self._suspend = sayso._claims, _interrupt if suspend else None
        self._running: dict[asyncio.Future[None], object] = {}

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Result]) -> Result:
        if not (filing := self._filing(request)):
            return handler(request)
        try:
            with self._claims.gate(filing, self._suspend) as claim:
                return _finish(claim, request, handler(_approved(claim, request)))
        except (Denied, AlreadyClaimed) as refusal:
            return _refusal_message(refusal, request)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Result]]
    ) -> Result:
        if not (filing := self._filing(request)):
            return await handler(request)
        try:
            async with self._delaying_interrupts(request), self._claims.agate(filing, self._suspend) as claim:
                return _finish(claim, request, await handler(_approved(claim, request)))
        except (Denied, AlreadyClaimed) as refusal:
            return _refusal_message(refusal, request)

    @asynccontextmanager
    async def _delaying_interrupts(self, request: ToolCallRequest) -> AsyncIterator[None]:
        """An interrupt waits for the thread's other gated calls to end, or to be interrupted too.

        A `ToolNode` ends at its first interrupt, and its other calls may then be cancelled: unfiled, or half done.
        """
        loop = asyncio.get_running_loop()
        turn, done = (loop, _thread(request)), loop.create_future()
        self._running[done] = turn
        try:
            try:
                yield
            finally:
                del self._running[done]
                done.set_result(None)
        except GraphInterrupt:
            if others := [other for other, its_turn in self._running.copy().items() if its_turn == turn]:
                await asyncio.wait(others)
            raise

    def _filing(self, request: ToolCallRequest) -> Filing | None:
        call = request.tool_call
        config = self.interrupt_on.get(call["name"])
        if config is None or ((when := config.get("when")) and not when(request)):
            return None
        # LangChain would hand back the generator's repr, as if the tool had run.
        if any(is_generator(getattr(request.tool, body, None)) for body in ("func", "coroutine")):
            raise TypeError(f"{call['name']} cannot be gated. {GENERATOR}")
        summary = config.get("description")
        if callable(summary):
            summary = summary(call, request.state, get_runtime())
        filing = Filing(call["name"], call["args"], _key(request), _schema(request, config), summary)
        return filing.unchecked() if filing.schema is None else filing


def gate(sayso: Sayso, *, key: str, **options: Unpack[Options]) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """`Sayso.gate` for a function that a node calls: it interrupts the graph instead of waiting."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        if isinstance(method := cast(Any, function), classmethod | staticmethod):
            return cast(Callable[P, R], type(method)(decorate(method.__func__)))
        waiting = gated(sayso._claims, function, key, options, _interrupt)
        # A node starts again when it is resumed. As a task, a call that has run gives its saved result.
        start: Any = task(waiting)

        def call(*args: Any, **kwargs: Any) -> Any:
            return start(*args, **kwargs).result()

        async def acall(*args: Any, **kwargs: Any) -> Any:
            return await start(*args, **kwargs)

        return cast(Callable[P, R], functools.wraps(waiting)(acall if inspect.iscoroutinefunction(waiting) else call))

    return decorate


def _interrupt(request: Request) -> None:
    while True:  # past any values that the graph was resumed with too early
        interrupt({"sayso_request": request.id, "url": request.url, "tool": request.tool})


def _key(request: ToolCallRequest) -> str:
    """Providers repeat call ids, so the message counts too. A checkpoint's id would change with each replay."""
    call, state = request.tool_call, request.state
    messages = state.get("messages", []) if isinstance(state, dict) else getattr(state, "messages", state)
    proposals = (
        each for each in reversed(messages if isinstance(messages, list) else []) if isinstance(each, AIMessage)
    )
    message_id = next((each.id for each in proposals if call["id"] in [one["id"] for one in each.tool_calls]), None)
    return key_of("langchain", _thread(request), message_id, call["id"], call["name"], call["args"])


def _thread(request: ToolCallRequest) -> object:
    return request.runtime.config.get("configurable", {}).get("thread_id")


def _schema(request: ToolCallRequest, config: InterruptOnConfig) -> dict[str, Any] | None:
    if "edit" not in config["allowed_decisions"]:
        return {"not": {"title": "This tool takes no edits."}}  # not `const`, whose value could get the schema refused
    schema: Any = config.get("args_schema") or (request.tool and request.tool.tool_call_schema)
    if isinstance(schema, dict):
        return schema
    return schema.model_json_schema() if hasattr(schema, "model_json_schema") else None


def _approved(claim: Claim, request: ToolCallRequest) -> ToolCallRequest:
    return request.override(tool_call={**request.tool_call, "args": claim.arguments})


def _finish(claim: Claim, request: ToolCallRequest, result: Result) -> Result:
    update = result.update if isinstance(result, Command) else None
    for message in update.get("messages", []) if isinstance(update, dict) else [result]:
        if isinstance(message, ToolMessage) and message.tool_call_id == request.tool_call["id"]:
            claim.result, claim.failed = message.text, message.status == "error"
            if notice := edit_notice(claim, request.tool_call["args"]):
                content = message.content
                is_text = isinstance(content, str)
                message.content = f"{notice}\n{content}" if is_text else [{"type": "text", "text": notice}, *content]
    return result


def _refusal_message(refusal: Denied | AlreadyClaimed, request: ToolCallRequest) -> ToolMessage:
    call, status = request.tool_call, "success" if refusal.request.outcome == "executed" else "error"
    return ToolMessage(str(refusal), name=call["name"], tool_call_id=call["id"], status=status)
