"""JSON that remembers how it was written, for servers that send a call's arguments as an object.

An ordinary parse would round long numbers and choose between repeated keys before the gate could see them.
"""

import io
import json
import math
from typing import Any


class _Number(float):
    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        self.text = text


class _Object(dict[str, Any]):
    __slots__ = ("pairs",)

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


loads = json.JSONDecoder(parse_float=_Number, parse_constant=_Number, object_pairs_hook=_Object, strict=False).decode


def as_written(value: object) -> str:
    match value:
        case _Number():
            return value.text
        case _Object():
            return "{" + ",".join(f"{as_written(key)}:{as_written(item)}" for key, item in value.pairs) + "}"
        case list():
            return "[" + ",".join(map(as_written, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def plain(value: Any) -> Any:
    """The value in built-in types that strict JSON and UTF-8 can hold."""
    match value:
        case dict():
            return {plain(key): plain(item) for key, item in value.items()}
        case list():
            return [plain(item) for item in value]
        case float():
            return float(value) if math.isfinite(value) else None
        case io.StringIO():
            return plain(value.getvalue())
        case str():
            return join_surrogates(value).encode(errors="replace").decode()
    return value


def join_surrogates(text: str) -> str:
    """Mend the characters that a server split between two chunks, as the halves of a surrogate pair."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")
