"""Pydantic AI agents."""

import inspect
import json
import math
import time
from collections.abc import Awaitable, Callable, Collection
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

from pydantic_ai import ApprovalRequired, DeferredToolRequests, DeferredToolResults, RunContext, ToolDefinition
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.messages import ModelResponse, ToolCallPart, ToolReturn

from sayso_client import AlreadyClaimed, Denied, Request, Sayso
from sayso_client._claims import edit_notice
from sayso_client._keys import key_of
from sayso_client._protocol import Filing

__all__ = ["SaysoGate", "collect"]


@dataclass
class SaysoGate(AbstractCapability[Any]):
    """Gates the `tools` that it names, or else all. A call waits in place, or with `suspend` is deferred."""

    sayso: Sayso
    tools: Collection[str] | None = None
    _: KW_ONLY
    suspend: bool = False

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: Callable[[dict[str, Any]], Awaitable[Any]],
    ) -> Any:
        if self.tools is not None and call.tool_name not in self.tools:
            return await handler(args)
        filing = Filing(call.tool_name, call.args_as_dict(), _key(ctx, call), tool_def.parameters_json_schema)
        try:
            async with self.sayso._claims.agate(filing, _defer if self.suspend else None) as claim:
                # Not `args`, which another capability may have made differ from what was shown.
                result = await handler(await _validate(ctx, call.tool_name, claim.arguments))
                claim.result = result.return_value if isinstance(result, ToolReturn) else result
        except (Denied, AlreadyClaimed) as refusal:
            if refusal.request.outcome == "executed":
                return str(refusal)
            raise ToolFailed(str(refusal)) from refusal
        return _with_notice(result, notice) if (notice := edit_notice(claim, filing.arguments)) else result


async def collect(
    sayso: Sayso, requests: DeferredToolRequests, *, wait: float = math.inf
) -> DeferredToolResults | None:
    """What to resume with once all of Sayso's requests are decided, or None if `wait` seconds pass first."""
    deadline = time.monotonic() + wait
    ids = {call: data["sayso_request"] for call, data in requests.metadata.items() if "sayso_request" in data}
    for request_id in ids.values():
        if (await sayso.aget(request_id, wait=deadline - time.monotonic())).is_pending:
            return None
    # This only lets each call as far as the gate, which applies the decision as it stands then.
    return requests.build_results(approvals=dict.fromkeys(ids, True))


def _defer(request: Request) -> None:
    raise ApprovalRequired({"sayso_request": request.id, "url": request.url})


def _key(ctx: RunContext[Any], call: ToolCallPart) -> str:
    """Providers repeat call ids, so the saved response counts too. The run's own id changes with each resume."""
    responses = (each for each in reversed(ctx.messages) if isinstance(each, ModelResponse))
    proposed_at = next((each.timestamp.timestamp() for each in responses), None)
    return key_of("pydantic-ai", proposed_at, call.tool_call_id, call.tool_name, call.args_as_dict())


async def _validate(ctx: RunContext[Any], name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """What was approved meets the checks that the model's own arguments did."""
    assert ctx.tool_manager
    assert ctx.tool_manager.tools
    tool = ctx.tool_manager.tools[name]
    values: dict[str, Any] = tool.args_validator.validate_json(json.dumps(arguments), context=ctx.validation_context)
    if tool.args_validator_func and inspect.isawaitable(checking := tool.args_validator_func(ctx, **values)):
        await checking
    return values


def _with_notice(result: Any, notice: str) -> ToolReturn[Any]:
    if not isinstance(result, ToolReturn):
        return ToolReturn(result, content=notice)
    content = [result.content] if isinstance(result.content, str) else result.content or []
    return replace(result, content=[notice, *content])
