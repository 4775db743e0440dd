"""JSON-RPC, one message a line."""

import json
import sys
from contextlib import suppress
from typing import Any

Message = dict[str, Any]
Id = str | int

ENVELOPE = {"jsonrpc", "id", "method", "params", "result", "error"}
PARSE_ERROR, INVALID_REQUEST, INVALID_PARAMS = -32700, -32600, -32602


def encode(message: Message) -> bytes:
    return json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n"


def tell_client(message: Message) -> None:
    relay(encode(message))


def relay(line: bytes) -> None:
    with suppress(BrokenPipeError):  # the end of its input follows, and stops the gateway
        sys.stdout.buffer.write(line)
        sys.stdout.buffer.flush()


def refuse(request_id: object, code: int, why: str) -> None:
    tell_client({"id": request_id, "error": {"code": code, "message": why}})


def part(message: Message, name: str) -> Message:
    value = message.get(name)
    return value if isinstance(value, dict) else {}


def tool_error(text: str) -> Message:
    """A result, not a protocol error, so that the model reads it."""
    return {"result": {"content": [{"type": "text", "text": text}], "isError": True, "resultType": "complete"}}


def with_notice(answer: Message, notice: str) -> Message:
    """Puts the notice first, and `structuredContent` into text, since some clients show the model only one of them."""
    if not notice:
        return answer
    if error := part(answer, "error"):
        return {**answer, "error": {**error, "message": f"{notice}\n{error.get('message', '')}"}}
    result = dict(part(answer, "result"))
    if not (isinstance(result.get("content"), list) or "structuredContent" in result):
        return answer
    content = [{"type": "text", "text": notice}, *(result.get("content") or [])]
    if (data := result.pop("structuredContent", None)) is not None and not any(
        _block_holds(each, data) for each in content
    ):
        content.append({"type": "text", "text": json.dumps(data, ensure_ascii=False)})
    return {**answer, "result": {**result, "content": content}}


def _block_holds(block: Any, data: object) -> bool:
    """Whether a text block has the same data. The official Python server wraps a plain result in an object."""
    try:
        return data == {"result": block["text"]} or bool(data == json.loads(block["text"]))
    except (LookupError, TypeError, ValueError):
        return False


def text_of(answer: Message) -> str:
    content = part(answer, "result").get("content")
    blocks = content if isinstance(content, list) else []
    texts = [str(block["text"]) for block in blocks if isinstance(block, dict) and "text" in block]
    return "\n".join(texts) or json.dumps(answer, ensure_ascii=False)
