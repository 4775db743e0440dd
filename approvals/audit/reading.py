"""Reading files however they were saved, and refusing whatever could be read in two ways. Needs no Django."""

import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeVar

from pydantic import ValidationError

from approvals.audit import hashing
from approvals.audit.formats import Checkpoint, Shape
from approvals.audit.positions import Unverified

MAX_LINE = 64_000_000
MAX_CHECKPOINT = 10_000
S = TypeVar("S", bound=Shape)


@dataclass(frozen=True)
class Line:
    number: int
    text: str

    def fields(self) -> dict[str, Any]:
        """Raises ValueError, with the reason."""
        if len(self.text) > MAX_LINE:
            raise ValueError(f"it is longer than {MAX_LINE:,} characters")
        try:
            self.text.encode()
            fields = json.loads(self.text, object_pairs_hook=_without_repeats)
        except UnicodeError:
            raise ValueError("it is neither UTF-8 nor UTF-16") from None
        except (json.JSONDecodeError, RecursionError):
            raise ValueError("it is not one whole JSON object") from None
        if not isinstance(fields, dict):
            raise ValueError("it is not a JSON object")
        return fields


def lines(file: io.BufferedReader) -> Iterator[Line]:
    """Without the blank ones. Only CR and LF end a line."""
    with _as_text(file) as text:
        for number in count(1):
            if not (found := text.readline(MAX_LINE + 1)):
                return
            if not found.isspace() or len(found) > MAX_LINE:
                yield Line(number, found)


def shaped(fields: dict[str, Any], shape: type[S]) -> S:
    """Raises ValueError, with the reason."""
    version = fields.get("version")
    if isinstance(version, int) and version > hashing.VERSION:
        raise ValueError(f"it is in format {version}, which needs a newer Sayso")
    try:
        return shape.model_validate(fields)
    except ValidationError as invalid:
        first = invalid.errors()[0]
        problem = {"missing": "is missing", "extra_forbidden": "does not belong"}.get(first["type"], "is malformed")
        raise ValueError(f"the field {'.'.join(map(str, first['loc']))[:60]!a} {problem}") from None


def checkpoint(file: io.BufferedReader) -> Checkpoint:
    """It may have been spread over several lines."""
    try:
        with _as_text(file) as text:
            return shaped(Line(1, text.read(MAX_CHECKPOINT)).fields(), Checkpoint)
    except ValueError as reason:
        raise Unverified(f"That is not a checkpoint: {reason}. Use the file as Sayso gave it.") from None


def public_key(text: str) -> str:
    key = "".join(text.split()).lower()
    if not re.fullmatch("[0-9a-f]{64}", key):
        raise Unverified("A public key is 64 hex digits. Copy it from the Evidence page, or from `sayso audit key`.")
    return key


def _as_text(file: io.BufferedReader) -> io.TextIOWrapper:
    # Bytes that are not UTF-8 are let through here, so that the line that holds them can be named.
    encoding = json.detect_encoding(file.peek(4)[:4])
    return io.TextIOWrapper(file, encoding, errors="surrogateescape" if encoding.startswith("utf-8") else "replace")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError("it repeats a key")
    return fields
