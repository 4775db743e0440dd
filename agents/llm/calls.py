"""Tool calls from their streamed fragments. Neither `index` nor `id` alone tells where a call begins."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from agents.llm import exact_json, opaque
from agents.llm.interface import BrokenReply, ProposedCall

MAX_CALLS = 500
FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)


@dataclass
class Draft:
    """A call so far, or one fragment of it."""

    index: object
    id: object
    name: str
    arguments: str
    extra: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def read(cls, fragment: dict[str, Any]) -> "Draft":
        function = fragment.get("function") or {}
        arguments = function.get("arguments")
        if not isinstance(arguments, str):
            arguments = "" if arguments is None else exact_json.as_written(arguments)
        draft = cls(fragment.get("index"), fragment.get("id") or None, str(function.get("name") or ""), arguments)
        opaque.collect(draft.extra, fragment, opaque.CALL_FIELDS)
        return draft

    @property
    def text(self) -> str:
        fenced = FENCED.fullmatch(self.arguments.strip())
        return fenced[1].strip() if fenced else self.arguments.strip()

    def is_whole(self) -> bool:
        try:
            return self.text.endswith("}") and isinstance(exact_json.loads(self.text), dict)
        except ValueError:
            return False

    def extend(self, piece: "Draft") -> None:
        if self.arguments == "{}" and piece.arguments.startswith("{"):
            self.arguments = ""  # a placeholder that came with the name
        self.id = self.id or piece.id
        self.name += piece.name if piece.name != self.name else ""
        self.arguments += piece.arguments
        opaque.collect(self.extra, piece.extra, opaque.CALL_FIELDS)

    def echoes(self, other: "Draft") -> bool:
        """Some servers close a call by sending its name, or all of it, once more."""
        same = (self.index, self.id, self.name) == (other.index, other.id, other.name)
        return same and (not self.text or (self.id is not None and self.text == other.text))

    def proposed(self) -> ProposedCall:
        # Half a surrogate pair cannot be stored. Its escape means the same in JSON, and the gate refuses it.
        arguments = exact_json.rejoined(self.text).encode(errors="backslashreplace").decode()
        id = self.id if isinstance(self.id, str) and self.id.isprintable() else ""
        return ProposedCall(exact_json.plain(self.name), arguments or "{}", exact_json.plain(self.extra), id.strip())


class Calls:
    def __init__(self, offered: Collection[str]) -> None:
        self._offered = offered
        self._drafts: list[Draft] = []

    def add_whole(self, call: dict[str, Any]) -> None:
        self.add_fragment({**call, "index": len(self._drafts)})

    def add_fragment(self, fragment: dict[str, Any]) -> None:
        piece = Draft.read(fragment)
        draft = self._latest(piece)
        if draft is None or self._begins_another(draft, piece):
            self._drafts.append(piece)
        else:
            draft.extend(piece)
        if len(self._drafts) > MAX_CALLS:
            raise BrokenReply(f"The model's reply was too large: it made more than {MAX_CALLS} calls at once.")

    def finish(self) -> list[Draft]:
        calls: list[Draft] = []
        for draft in self._drafts:
            if original := next(filter(draft.echoes, reversed(calls)), None):
                opaque.collect(original.extra, draft.extra, opaque.CALL_FIELDS)
            elif draft.name or draft.text:
                calls.append(draft)
        return calls

    def _latest(self, piece: Draft) -> Draft | None:
        in_place = [draft for draft in reversed(self._drafts) if piece.index in (None, draft.index)]
        with_id = [draft for draft in in_place if piece.id and piece.id == draft.id]
        return next(iter(with_id or in_place), None)

    def _begins_another(self, draft: Draft, piece: Draft) -> bool:
        if not (piece.name and draft.name):
            return False
        if piece.id and draft.id and piece.id != draft.id:
            return True
        if piece.name != draft.name:
            name_goes_on = any(name.startswith(draft.name + piece.name) for name in self._offered)
            return bool(draft.arguments) or not name_goes_on
        return piece.arguments.lstrip()[:1] in ("", "{", "`") and draft.is_whole()
