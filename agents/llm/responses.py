"""The Responses API: the body of a request, and a reply from the events of a response.

Prompts hold Chat Completions messages whichever API is in use, so a run can move between the two. The server
stores nothing: each reply keeps its output items, and they go back with the message that was made from them.
"""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from typing import Any

from agents.llm import exact_json, replies
from agents.llm.events import DONE, MalformedResponse
from agents.llm.failures import ServerError
from agents.llm.interface import NO_REPLY, BrokenReply, Message, ModelError, Prompt, Reply

Item = dict[str, Any]

OUTPUT_ITEMS = "output_items"
"""The key of a reply's `extra`, and so of its message, that holds the items."""
OLD_REASONING = "earlier reasoning"
"""Among what a server has refused: the reasoning items of the conversation so far."""

MAX_CALL_ID = 64
ENCRYPTED = "reasoning.encrypted_content"
ENDINGS = ("response.completed", "response.incomplete", "response.failed")
REASONING_REFUSED = re.compile(r"encrypted.content|items are not persisted|reasoning\W* item|\brs_\w+", re.IGNORECASE)


def request_body(prompt: Prompt, parameters: Mapping[str, Any], refused: Set[str]) -> dict[str, Any]:
    body = {"store": False, **_translated(parameters)}
    if "include" not in refused:
        body["include"] = list(dict.fromkeys([*body.get("include", []), ENCRYPTED]))
    try:
        body["input"] = [item for message in prompt.messages for item in _input_items(message, refused)]
    except (AttributeError, KeyError, TypeError) as error:
        raise ModelError(
            f"A message is not in the form of Chat Completions ({error!r}). Check `prepare_messages`."
        ) from None
    if prompt.tools:
        # Strict is the default here, and would make every optional parameter required.
        body["tools"] = [{"type": "function", "strict": False, **tool} for tool in prompt.tools]
    return body


def _translated(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Parameters under the names of this API. Those that it shares with Chat Completions, or alone has, stay."""
    body = dict(parameters)
    for name in ("max_completion_tokens", "max_tokens"):
        if name in body:
            body.setdefault("max_output_tokens", body.pop(name))
    if "response_format" in body:
        body["response_format"] = _flattened(body["response_format"])
    for name, group, member in (
        ("reasoning_effort", "reasoning", "effort"),
        ("verbosity", "text", "verbosity"),
        ("response_format", "text", "format"),
    ):
        if name in body:
            body[group] = {member: body.pop(name), **body.get(group, {})}
    if isinstance(body.get("tool_choice"), dict):
        choice = body["tool_choice"] = _flattened(body["tool_choice"])
        if "tools" in choice:
            choice["tools"] = [_flattened(tool) for tool in choice["tools"]]
    return body


def _flattened(value: Any) -> Any:
    """Chat Completions writes `{"type": "x", "x": {...}}` where this API writes `{"type": "x", ...}`."""
    if not isinstance(value, dict):
        return value
    kind = value.get("type")
    return {"type": kind, **value[kind]} if isinstance(value.get(kind), dict) else dict(value)


def _input_items(message: Message, refused: Set[str]) -> list[Item]:
    role, content = message["role"], message.get("content") or ""
    if role == "tool":
        call_id = _call_id(message["tool_call_id"])
        return [{"type": "function_call_output", "call_id": call_id, "output": _input_content(content)}]
    if role != "assistant":
        return [{"type": "message", "role": role, "content": _input_content(content)}]

    text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
    calls = [
        {"type": "function_call", "call_id": _call_id(call["id"]), **call["function"]}
        for call in message.get("tool_calls") or []
    ]
    stored: list[Item] = message.get(OUTPUT_ITEMS) or []
    if not _matches_message(stored, text, calls):
        # It came from Chat Completions, or was edited since. Its items would bring back what the edit took out.
        phases = [{"phase": item["phase"]} for item in stored if item.get("phase")]
        said = {"type": "message", "role": role, "content": text, **(phases[-1] if phases else {})}
        return [said, *calls] if text else calls

    # The conversation replaces a call's id if it was empty or used before.
    in_order = iter(calls)
    items = [item | next(in_order) if item["type"] == "function_call" else item for item in stored]
    # A reasoning item that is only an id refers to something that the server did not store.
    if OLD_REASONING in refused or not all(
        item.get("encrypted_content") or item.get("content") for item in items if item["type"] == "reasoning"
    ):
        # OpenAI refuses an item whose id ties it to reasoning that is missing.
        return [_without_id(item) for item in items if item["type"] != "reasoning"]
    return items


def _matches_message(stored: Sequence[Item], text: str, calls: Sequence[Item]) -> bool:
    if not any(item["type"] == "function_call" or _text_of(item) for item in stored):
        return False
    before = [(item["name"], item["arguments"]) for item in stored if item["type"] == "function_call"]
    now = [(call["name"], call["arguments"]) for call in calls]
    return before == now and text.strip() in (said := _reply_text(stored).strip(), said or NO_REPLY)


def _without_id(item: Item) -> Item:
    if item["type"] == "message":  # in the form of an output message, it would need one
        phase = {"phase": item["phase"]} if item.get("phase") else {}
        return {"type": "message", "role": "assistant", "content": _text_of(item), **phase}
    return {name: value for name, value in item.items() if name != "id"}


def _call_id(id: str) -> str:
    """LiteLLM's ids on Chat Completions hold a whole thought signature, and are too long for this API."""
    return id if len(id) <= MAX_CALL_ID else hashlib.sha256(id.encode()).hexdigest()


def _input_content(content: str | list[dict[str, Any]]) -> str | list[Item]:
    if isinstance(content, str):
        return content
    parts = []
    for part in content:
        match part:
            case {"type": "text", "text": text}:
                parts.append({"type": "input_text", "text": text})
            case {"type": "image_url", "image_url": {"url": url} as image}:
                parts.append({"type": "input_image", "image_url": url, "detail": image.get("detail", "auto")})
            case {"type": "file", "file": file}:
                parts.append({"type": "input_file", **file})
            case _:
                parts.append(part)
    return parts


def refused_fields(server_error: ServerError, body: dict[str, Any]) -> set[str]:
    """What in `body` the server objects to, and that a request can do without."""
    if server_error.status not in (400, 404, 422):
        return set()
    if ENCRYPTED in body.get("include", []) and re.search(r"""['"`]include\b|parameter\W+include""", server_error.body):
        return {"include"}
    if not REASONING_REFUSED.search(server_error.body):
        return set()
    return {OLD_REASONING if any(item["type"] == "reasoning" for item in body["input"]) else "include"}


def read_reply(events: Iterable[dict[str, Any]], prompt: Prompt, on_text: Callable[[str], None]) -> Reply:
    """Read a stream of events, or the one document of a server that does not stream."""
    streamed = replies.TextStream(on_text)
    finished: list[tuple[int, Item]] = []
    response = None
    began, calls_begun, gap = False, 0, ""
    for event in events:
        if event is DONE:
            break
        began = True
        match event:
            case {"type": "response.output_text.delta" | "response.refusal.delta", "delta": str(piece)}:
                streamed.add(gap + piece)
                gap = ""
            case {"type": "response.output_item.added", "item": {"type": "message"}}:
                gap = "\n\n" if streamed.pieces else ""
            case {"type": "response.output_item.added", "item": {"type": "function_call"}}:
                replies.check_call_count(calls_begun := calls_begun + 1)
            # Only this copy of an item is sure to have all of its encrypted content.
            case {"type": "response.output_item.done", "item": dict(item)}:
                place = event.get("output_index")
                finished.append((place if isinstance(place, int) else len(finished), item))
            case {"type": kind, "response": dict(whole)} if kind in ENDINGS:
                response = {"status": kind.removeprefix("response."), **whole}
                break
            case {"object": "response"}:
                response = event
                break
            case {"choices": _}:
                raise MalformedResponse(exact_json.as_written(event))
    if not began:
        raise BrokenReply(replies.EMPTY)
    if response is None:
        raise BrokenReply(replies.BROKE_OFF)
    if response.get("error"):
        raise ServerError.in_stream(response)
    items = [item for _, item in sorted(finished, key=lambda pair: pair[0])]
    try:
        reply = _reply(response, items, "".join(streamed.pieces), calls_begun)
    except (AttributeError, KeyError, TypeError):
        raise MalformedResponse(exact_json.as_written(response.get("output") or items)) from None
    if not streamed.pieces:
        streamed.add(reply.text)
    return reply


def _reply(response: dict[str, Any], items: list[Item], streamed: str, calls_begun: int) -> Reply:
    # Servers differ in where they give the items: one by one, in the last event, or in both.
    if len(listed := response.get("output") or []) > len(items):
        reasoning = {item.get("id"): item for item in items if item["type"] == "reasoning"}
        items = [reasoning.get(item.get("id"), item) if item["type"] == "reasoning" else item for item in listed]
    if streamed and not any(map(_text_of, items)):
        items = [{"type": "message", "role": "assistant", "content": streamed}, *items]
    calls = [item for item in items if item["type"] == "function_call"]
    replies.check_call_count(len(calls))
    arguments = [replies.arguments_text(call.get("arguments")) for call in calls]

    reason = (response.get("incomplete_details") or {}).get("reason") or ""
    completed = response.get("status", "completed") == "completed"
    counts = replies.token_counts(response.get("usage") or {})
    # Ollama calls a reply completed even when the limit cut it off. Only the count shows it.
    at_limit = 0 < (response.get("max_output_tokens") or 0) <= counts.get("output_tokens", 0)
    if completed and (at_limit or any(item.get("status") == "incomplete" for item in items)):
        reason = "max_output_tokens"
    ended = (completed or reason == "max_output_tokens") and len(calls) >= calls_begun
    replies.check_ending([reason], ended=ended, arguments=arguments)

    proposed = []
    for call, text in zip(calls, arguments, strict=True):
        proposed.append(one := replies.proposed_call(str(call.get("name") or ""), text, call.get("call_id"), {}))
        call.update(name=one.name, arguments=one.arguments)  # as the conversation will have them
    # Servers send nulls that they then refuse as input.
    stored = exact_json.plain([{name: value for name, value in item.items() if value is not None} for item in items])
    return replies.build_reply(_reply_text(stored), proposed, {OUTPUT_ITEMS: stored} if stored else {}, counts)


def _reply_text(items: Sequence[Item]) -> str:
    """Commentary explains the calls beside it. Without a call it is left out, or it would pass for the answer."""
    has_calls = any(item["type"] == "function_call" for item in items)
    texts = [_text_of(item) for item in items if has_calls or item.get("phase") != "commentary"]
    return "\n\n".join(filter(None, texts))


def _text_of(item: Item) -> str:
    content = (item.get("content") or "") if item["type"] == "message" else ""
    if isinstance(content, str):
        return content
    return "".join(part.get("text") or part.get("refusal") or "" for part in content)
