"""The body of a request, and what to leave out of it for a server that does not take it all."""

import re
from collections.abc import Mapping, Set
from typing import Any

from agents.llm import opaque
from agents.llm.failures import Complaint
from agents.llm.interface import Message, Prompt

OTHER_NAME = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
UNSUPPORTED = re.compile(
    r"unsupported|unrecognized|unknown|unexpected|extra.forbidden|not (supported|permitted|allowed)", re.IGNORECASE
)


def request_body(prompt: Prompt, parameters: Mapping[str, Any], refused: Set[str]) -> dict[str, Any]:
    body = {OTHER_NAME.get(name, name) if name in refused else name: value for name, value in parameters.items()}
    body["messages"] = [_without(refused, message) for message in prompt.messages]
    if prompt.tools:
        body["tools"] = [{"type": "function", "function": tool} for tool in prompt.tools]
    else:  # servers refuse these without tools, and one model may serve agents with and without
        body.pop("tool_choice", None)
        body.pop("parallel_tool_calls", None)
    if "stream_options" not in refused:
        body["stream_options"] = {"include_usage": True}
    return body


def refused_fields(complaint: Complaint, body: dict[str, Any]) -> set[str]:
    """The fields of `body` that the server objects to, and that a request can do without."""
    if complaint.status not in (400, 422):
        return set()
    words = set(re.findall(r"\w+", complaint.body))
    if "stream_options" in body and words & {"stream_options", "include_usage"}:
        return {"stream_options"}
    if not UNSUPPORTED.search(complaint.body):
        return set()
    replayed = {name for message in body["messages"] for name in message} - opaque.MESSAGE_FIELDS
    return words & (replayed | (OTHER_NAME.keys() & body.keys()))


def _without(refused: Set[str], message: Message) -> Message:
    return {name: value for name, value in message.items() if name not in refused}
