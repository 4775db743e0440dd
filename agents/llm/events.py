"""Reads the bytes of a response as server-sent events, each a JSON document.

The SDK's own reader hides whether the stream was ended or cut off, rounds numbers, and finds nothing in
a body that is not a stream.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from agents.llm import exact_json
from agents.llm.failures import ServerError

DONE: dict[str, Any] = {}
"""Stands for `data: [DONE]`. Compare by identity."""


class MalformedResponse(Exception):
    """The response is not a reply of the API in use. The argument is the part that showed it."""


def read_events(pieces: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    """Raises ServerError at an event that reports an error."""
    for kind, data in _events(_lines(pieces)):
        if data.strip() == b"[DONE]":
            yield DONE
        elif kind == b"error":
            raise ServerError.in_stream(data.decode(errors="replace"))
        elif kind != b"ping" and data.strip():
            document = _document(data)
            if document.get("error") or "error" in (document.get("object"), document.get("type")):
                raise ServerError.in_stream(document)
            yield document


def _lines(pieces: Iterable[bytes]) -> Iterator[bytes]:
    line = bytearray()
    for piece in pieces:
        first, *others = piece.split(b"\n")
        line += first
        for other in others:
            yield bytes(line).removeprefix(b"\xef\xbb\xbf").removesuffix(b"\r")
            line = bytearray(other)
    yield bytes(line)
    yield b""  # ends a last event that the server left open


def _events(lines: Iterable[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """Server-sent events as (type, data), then whatever was not part of one: a body that was not streamed."""
    kind, body = b"", bytearray()
    data: list[bytes] = []
    for line in lines:
        name, _, value = line.partition(b":")
        if not line:
            yield kind, b"\n".join(data)
            kind, data = b"", []
        elif name == b"data":
            if body.startswith(b"{"):  # an error, written into the stream as if it were the whole body
                yield b"", bytes(body)
            body.clear()
            data.append(value)
        elif name == b"event":
            kind = value.strip()
        elif name == b"error":  # llama.cpp's server has used this field
            yield name, value
        elif name not in (b"", b"id", b"retry"):
            body += line + b"\n"
    yield b"", bytes(body)


def _document(data: bytes) -> dict[str, Any]:
    try:
        document = exact_json.loads(data.decode())
    except ValueError:
        document = None
    if not isinstance(document, dict):
        raise MalformedResponse(data.decode(errors="replace"))
    return document
