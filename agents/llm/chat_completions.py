"""The Chat Completions API: the body of a request, and a reply from the chunks of a response."""

import io
import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Set
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from agents.llm import exact_json, replies
from agents.llm.events import DONE, MalformedResponse
from agents.llm.failures import UNSUPPORTED, ServerError
from agents.llm.interface import BrokenReply, Message, Prompt, Reply
from agents.llm.responses import OUTPUT_ITEMS
from approvals.core.budget import Budget, Spent

# Any other field of a message or a call is opaque, such as reasoning and its signatures. Servers want it back whole.
MESSAGE_FIELDS = {"role", "content", "tool_calls", "tool_call_id", "function_call", "refusal", "annotations", "name"}
CALL_FIELDS = {"id", "type", "function"}
TEXT_FIELDS = {"reasoning", "reasoning_content", "reasoning_text", "thinking", "text", "summary"}

THINKING = "thinking_chunks"
"""Mistral's thinking comes and goes as parts of `content`. It is stored under this key, so `content` stays text."""

BUFFER_ABOVE = 1000
"""A longer text grows in a buffer. Adding to a string copies it, and a reply can come in 100,000 pieces."""
ANY = object()

ALTERNATIVE_NAME = {
    "max_tokens": "max_completion_tokens",
    "max_completion_tokens": "max_tokens",
    "max_output_tokens": "max_completion_tokens",
}


def request_body(prompt: Prompt, parameters: Mapping[str, Any], refused: Set[str]) -> dict[str, Any]:
    body = {ALTERNATIVE_NAME.get(name, name) if name in refused else name: value for name, value in parameters.items()}
    body["messages"] = [_message(message, refused) for message in prompt.messages]
    if prompt.tools:
        body["tools"] = [{"type": "function", "function": tool} for tool in prompt.tools]
    if "stream_options" not in refused:
        body["stream_options"] = {"include_usage": True}
    return body


def _message(stored: Message, refused: Set[str]) -> Message:
    message = {name: value for name, value in stored.items() if name not in refused and name != OUTPUT_ITEMS}
    if thinking := message.pop(THINKING, None):
        content = message.get("content") or []
        message["content"] = [
            *thinking,
            *([{"type": "text", "text": content}] if isinstance(content, str) else content),
        ]
    return message


def refused_fields(server_error: ServerError, body: dict[str, Any]) -> set[str]:
    """The fields of `body` that the server objects to, and that a request can do without."""
    if server_error.status not in (400, 422):
        return set()
    words = set(re.findall(r"\w+", server_error.body))
    if "stream_options" in body and words & {"stream_options", "include_usage"}:
        return {"stream_options"}
    in_parts = any(
        each.get("role") == "assistant" and isinstance(each.get("content"), list) for each in body["messages"]
    )
    if in_parts and "thinking" in words:
        return {THINKING}
    if not UNSUPPORTED.search(server_error.body):
        return set()
    replayed = {name for message in body["messages"] for name in message} - MESSAGE_FIELDS
    return words & (replayed | (ALTERNATIVE_NAME.keys() & body.keys()))


def read_reply(chunks: Iterable[dict[str, Any]], prompt: Prompt, on_text: Callable[[str], None]) -> Reply:
    """Read a stream of chunks, or the one document of a server that does not stream."""
    text, calls = replies.TextStream(on_text), _CallAssembler([tool["name"] for tool in prompt.tools])
    extra: dict[str, Any] = {}
    counts: dict[str, int] = {}
    reasons: set[str] = set()
    began = ended = False
    for chunk in chunks:
        if chunk is DONE:
            ended = True
            break
        try:
            counts |= replies.token_counts(chunk.get("usage") or {})
            if not chunk.get("choices"):
                continue
            choice = chunk["choices"][0]
            if choice.get("error"):
                raise ServerError.in_stream(choice)
            # OpenRouter gives the upstream server's reason beside its own, which may be a plain "stop".
            reasons |= {
                reason.lower() for name in ("finish_reason", "native_finish_reason") if (reason := choice.get(name))
            }
            unstreamed = not began and "delta" not in choice and "message" in choice
            began, ended = True, ended or unstreamed or bool(reasons)
            message = choice.get("message" if unstreamed else "delta") or {}
            for call in message.get("tool_calls") or []:
                (calls.add_whole if unstreamed else calls.add_fragment)(call)
            _collect(extra, message, MESSAGE_FIELDS)
            parts = _parts(message.get("content")) + _parts(message.get("refusal"))
            for part in parts:
                if part.get("type") == "thinking" and (part.get("thinking") or part.get("signature")):
                    _collect(extra, {THINKING: [part]}, MESSAGE_FIELDS)
            piece = "".join(part["text"] for part in parts if part.get("type") == "text")
        except (AttributeError, KeyError, TypeError):
            raise MalformedResponse(exact_json.as_written(chunk)) from None
        text.add(piece)  # outside `try`: what `on_text` raises is not the server's fault
    if not began:
        raise BrokenReply(replies.EMPTY)
    drafts = calls.finish()
    replies.check_ending(reasons, ended=ended, arguments=[draft.arguments for draft in drafts])
    proposed = [replies.proposed_call(draft.name, draft.arguments, draft.id, draft.extra) for draft in drafts]
    return replies.build_reply("".join(text.pieces), proposed, extra, counts)


def _parts(content: Any) -> list[dict[str, Any]]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content or [])


@dataclass
class _PartialCall:
    """A tool call as far as it has arrived, or one fragment of it."""

    index: object
    id: object
    name: str
    pieces: list[str]
    """The text of its arguments, in the pieces that arrived."""
    size: int
    end: str
    """The last character of its arguments that is not a space."""
    extra: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def read(cls, fragment: dict[str, Any]) -> "_PartialCall":
        function = fragment.get("function") or {}
        arguments = replies.arguments_text(function.get("arguments"))
        name = str(function.get("name") or "")
        draft = cls(
            fragment.get("index"),
            fragment.get("id") or None,
            name,
            [arguments],
            len(arguments),
            arguments.rstrip()[-1:],
        )
        _collect(draft.extra, fragment, CALL_FIELDS)
        return draft

    @property
    def arguments(self) -> str:
        return "".join(self.pieces)

    @property
    def text(self) -> str:
        return replies.unfenced(self.arguments)

    def is_whole(self, budget: Budget) -> bool:
        """Whether the arguments are whole JSON. Past the budget it says no: calls then merge, and are refused."""
        if not self.end.endswith(("}", "`")):
            return False
        try:
            budget.spend(self.size)
            return isinstance(json.loads(self.text, strict=False), dict)
        except (ValueError, Spent):
            return False

    def extend(self, piece: "_PartialCall") -> None:
        if self.size == 2 and self.arguments == "{}" and piece.arguments.startswith("{"):
            self.pieces, self.size = [], 0  # a placeholder that came with the name
        self.id = self.id or piece.id
        self.name += piece.name if piece.name != self.name else ""
        self.pieces += piece.pieces
        self.size, self.end = self.size + piece.size, piece.end or self.end
        _collect(self.extra, piece.extra, CALL_FIELDS)

    def echoes(self, other: "_PartialCall") -> bool:
        """Some servers close a call by sending its name, or all of it, once more."""
        same = (self.index, self.id, self.name) == (other.index, other.id, other.name)
        return same and (not self.text or (self.id is not None and self.text == other.text))


class _CallAssembler:
    """Puts tool calls together from fragments. Neither `index` nor `id` alone tells where a call begins."""

    def __init__(self, offered: Collection[str]) -> None:
        self._offered = offered
        self._drafts: list[_PartialCall] = []
        self._places: dict[tuple[object, object], int] = {}  # of the latest draft, by its index and its id
        self._parsing_budget = Budget(2 * replies.MAX_CHARACTERS)

    def add_whole(self, call: dict[str, Any]) -> None:
        self.add_fragment({**call, "index": len(self._drafts)})

    def add_fragment(self, fragment: dict[str, Any]) -> None:
        piece = _PartialCall.read(fragment)
        place = self._latest(piece)
        if place is None or self._begins_another(self._drafts[place], piece):
            place = len(self._drafts)
            self._drafts.append(piece)
        else:
            self._drafts[place].extend(piece)
        draft = self._drafts[place]
        for key in product((ANY, repr(draft.index)), (ANY, repr(draft.id))):
            self._places[key] = max(place, self._places.get(key, place))
        replies.check_call_count(len(self._drafts))

    def finish(self) -> list[_PartialCall]:
        calls: list[_PartialCall] = []
        for draft in self._drafts:
            if original := next(filter(draft.echoes, reversed(calls)), None):
                _collect(original.extra, draft.extra, CALL_FIELDS)
            elif draft.name or draft.text:
                calls.append(draft)
        return calls

    def _latest(self, piece: _PartialCall) -> int | None:
        index = ANY if piece.index is None else repr(piece.index)
        return self._places.get((index, repr(piece.id) if piece.id else ANY), self._places.get((index, ANY)))

    def _begins_another(self, draft: _PartialCall, piece: _PartialCall) -> bool:
        if not (piece.name and draft.name):
            return False
        if piece.id and draft.id and piece.id != draft.id:
            return True
        if piece.name != draft.name:
            name_goes_on = any(name.startswith(draft.name + piece.name) for name in self._offered)
            return bool(draft.size) or not name_goes_on
        return piece.arguments.lstrip()[:1] in ("", "{", "`") and draft.is_whole(self._parsing_budget)


def _collect(found: dict[str, Any], fragment: dict[str, Any], standard: set[str]) -> None:
    """Add what is opaque in one fragment of a message or call to what was `found` in the earlier ones."""
    for key, value in fragment.items():
        if key not in standard and key != "index" and value is not None:
            found[key] = _merged(key, found.get(key), value)


def _merged(key: str, old: Any, new: Any) -> Any:
    """Adds a later fragment of a field to the earlier ones. It may change `old` in place."""
    match old, new:
        case _, None:
            return old
        case _, io.StringIO():
            return _merged(key, old, new.getvalue())
        case str(), str() if len(old) > BUFFER_ABOVE:
            (buffer := io.StringIO()).write(old)
            return _merged(key, buffer, new)
        case str(), str():
            # Prose may say a word twice; anything else that arrives twice was repeated.
            return old if old == new and key not in TEXT_FIELDS else old + new
        case io.StringIO(), str():
            if key in TEXT_FIELDS or old.tell() != len(new) or old.getvalue() != new:
                old.write(new)
            return old
        case dict(), dict():
            old.update({name: _merged(name, old.get(name), value) for name, value in new.items()})
            return old
        case [*_, dict() as last], [dict() as first, *later] if _same_block(last, first):
            old[-1:] = [_merged(key, last, first), *later]
            return old
        case list(), list():
            old += [] if old == new else new
            return old
    return new


def _same_block(old: dict[str, Any], new: dict[str, Any]) -> bool:
    """A signature covers a whole block of reasoning, so the block's pieces must be put together again."""
    unfinished = not old.keys().isdisjoint(TEXT_FIELDS) and not old.get("signature")
    return unfinished and all(old.get(key) == new.get(key) for key in ("type", "index"))
