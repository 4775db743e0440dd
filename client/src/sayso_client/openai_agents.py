"""The OpenAI Agents SDK."""

import asyncio
import copy
import inspect
import json
import math
import time
from dataclasses import dataclass, replace
from typing import Any

from agents import FunctionTool, ItemHelpers, RunState, ToolApprovalItem, ToolOutputText, ToolTimeoutError
from agents.tool import (
    default_tool_timeout_error_message,
    maybe_invoke_function_tool_failure_error_function,
    set_function_tool_failure_error_function,
)
from agents.tool_context import ToolContext
from openai.types.responses import ResponseFunctionToolCall
from pydantic_core import to_json

from sayso_client import AlreadyClaimed, Claim, Denied, Request, Sayso, SaysoError
from sayso_client._claims import edit_notice
from sayso_client._keys import key_of
from sayso_client._protocol import Filing

__all__ = ["collect", "gate"]

UNREADABLE = "The arguments were not one JSON object, so the tool did not run."


def gate(sayso: Sayso, tool: FunctionTool, *, suspend: bool = False) -> FunctionTool:
    """A copy of the tool whose calls wait in place, or with `suspend` interrupt the run.

    The SDK's own approval only lets a call as far as the gate, which is inside the tool.
    """
    invoker = _Gate(sayso, tool, is_resumable=suspend or bool(tool.needs_approval))
    return replace(
        tool,
        on_invoke_tool=invoker,
        needs_approval=invoker.must_wait if suspend else tool.needs_approval,
        timeout_seconds=None,  # the gate applies it, so that the wait does not count
        output_json_schema=None,  # a denial would not fit it
        _output_type_adapter=None,
    )


async def collect(state: RunState[Any, Any], *, wait: float = math.inf) -> bool:
    """Ready the state to resume once all of Sayso's requests are decided. False if `wait` seconds pass first."""
    deadline = time.monotonic() + wait
    gated = [(item, invoker) for item in state.get_interruptions() if (invoker := _gate_of(item))]
    for item, invoker in gated:
        request = await invoker.file(item.call_id or "", _read(item.arguments))
        if request and (await invoker.sayso.aget(request.id, wait=deadline - time.monotonic())).is_pending:
            return False
    for item, _ in gated:
        state.approve(item)
    return True


@dataclass
class _Gate:
    sayso: Sayso
    tool: FunctionTool
    is_resumable: bool

    async def __call__(self, context: ToolContext[Any], text: str) -> Any:
        if (arguments := _read(text)) is None:
            return UNREADABLE
        try:
            async with self.sayso._claims.agate(self._filing(context.tool_call_id, arguments)) as claim:
                claim.result = await self._run(context, claim)
        except (Denied, AlreadyClaimed) as refusal:
            return str(refusal)
        except SaysoError:
            raise
        except Exception as error:
            return await self._explain(context, error)
        output = to_json(claim.result).decode() if self._is_typed(claim.result) else claim.result
        return _with_notice(output, notice) if (notice := edit_notice(claim, arguments)) else output

    async def must_wait(self, _: object, arguments: dict[str, Any], call_id: str) -> bool:
        request = await self.file(call_id, arguments)
        return bool(request and request.is_pending)

    async def file(self, call_id: str, arguments: dict[str, Any] | None) -> Request | None:
        return None if arguments is None else await self.sayso._claims.afile(self._filing(call_id, arguments))

    def _filing(self, call_id: str, arguments: dict[str, Any]) -> Filing:
        """A saved state has nothing but the call's id to know it by, and some providers repeat those."""
        name = self.tool.qualified_name
        key = key_of("openai-agents", call_id, name, arguments) if self.is_resumable else ""
        return Filing(name, arguments, key, self.tool.params_json_schema)

    async def _run(self, context: ToolContext[Any], claim: Claim) -> Any:
        """Without the tool's own error handling, which would pass a failure off as a result."""
        bare = set_function_tool_failure_error_function(copy.copy(self.tool), None)
        context.tool_arguments = json.dumps(claim.arguments)
        try:
            async with asyncio.timeout(bare.timeout_seconds) as limit:
                return await bare.on_invoke_tool(context, context.tool_arguments)
        except TimeoutError as error:
            if limit.expired() and bare.timeout_seconds:
                raise ToolTimeoutError(tool_name=bare.name, timeout_seconds=bare.timeout_seconds) from error
            raise

    async def _explain(self, context: ToolContext[Any], error: Exception) -> Any:
        """What the tool would have told the model, had it not been gated."""
        tool, text = self.tool, None
        if not isinstance(error, ToolTimeoutError):
            explain = maybe_invoke_function_tool_failure_error_function
            text = await explain(function_tool=tool, context=context, error=error)
        elif tool.timeout_behavior == "error_as_result" and tool.timeout_error_function:
            explaining = tool.timeout_error_function(context, error)
            text = await explaining if inspect.isawaitable(explaining) else explaining
        elif tool.timeout_behavior == "error_as_result":
            text = default_tool_timeout_error_message(tool_name=tool.name, timeout_seconds=error.timeout_seconds)
        if text is None:
            raise error
        return text

    def _is_typed(self, output: object) -> bool:
        return self.tool.output_json_schema is not None and not isinstance(output, str)


def _gate_of(item: ToolApprovalItem) -> _Gate | None:
    tools = (tool for tool in item.agent.tools if isinstance(tool, FunctionTool))
    invoker = next((tool.on_invoke_tool for tool in tools if tool.qualified_name == item.qualified_name), None)
    return invoker if isinstance(invoker, _Gate) else None


def _read(text: str | None) -> dict[str, Any] | None:
    try:
        arguments = json.loads(text or "{}")
    except ValueError:
        return None
    return arguments if isinstance(arguments, dict) else None


def _with_notice(output: Any, notice: str) -> Any:
    """Images and files stay what they are. The SDK knows which outputs are such."""
    call = ResponseFunctionToolCall(type="function_call", call_id="", name="", arguments="")
    if isinstance(text := ItemHelpers.tool_call_output_item(call, output)["output"], str):
        return f"{notice}\n{text}"
    return [ToolOutputText(text=notice), *(output if isinstance(output, list | tuple) else [output])]
