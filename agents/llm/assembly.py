"""One reply from the chunks of a response, and the judgement of whether it is whole."""

import codecs
from collections.abc import Collection
from typing import Any

from agents.llm import exact_json, opaque
from agents.llm.calls import Calls, Draft
from agents.llm.chunks import DONE, Garbled
from agents.llm.interface import BrokenReply, ModelError, Reply

MAX_CHARACTERS = 2_000_000
OUT_OF_TOKENS = {"length", "max_tokens", "model_length", "model_context_window_exceeded"}
FILTERED = {"content_filter", "safety", "sensitive"}
ABORTED = {"error", "abort", "network_error", "insufficient_system_resource"}


class Assembly:
    def __init__(self, offered: Collection[str]) -> None:
        self._text: list[str] = []
        self._calls = Calls(offered)
        self._extra: dict[str, Any] = {}
        self._usage: dict[str, int] = {}
        self._reasons: set[str] = set()
        self._began = self._ended = False
        # Holds back half a surrogate pair until the next chunk brings the rest.
        self._characters = codecs.getincrementaldecoder("utf-16-le")("replace")

    def add(self, chunk: dict[str, Any]) -> str:
        """Take one chunk, or a whole unstreamed response, and return the text that it adds."""
        self._ended |= chunk is DONE
        try:
            self._count(chunk.get("usage") or {})
            piece = "".join(self._add_choice(choice) for choice in (chunk.get("choices") or [])[:1])
        except (AttributeError, KeyError, TypeError):
            raise Garbled(exact_json.as_written(chunk)) from None
        self._text.append(self._characters.decode(piece.encode("utf-16-le", "surrogatepass")))
        return self._text[-1]

    def reply(self) -> Reply:
        calls = self._calls.finish()
        self._require_whole(calls)
        reply = Reply(
            text="".join(self._text),
            calls=tuple(call.proposed() for call in calls),
            extra=exact_json.plain(self._extra),
            input_tokens=self._usage.get("prompt_tokens"),
            output_tokens=self._usage.get("completion_tokens"),
        )
        if len(str(reply)) > MAX_CHARACTERS:
            raise BrokenReply("The model's reply was too large to keep. Set `max_tokens` of its OpenAIModel.")
        return reply

    def _count(self, usage: dict[str, Any]) -> None:
        self._usage |= {name: count for name, count in usage.items() if type(count) is int and 0 <= count < 2**31}

    def _add_choice(self, choice: dict[str, Any]) -> str:
        if reason := choice.get("finish_reason"):
            self._reasons.add(reason.lower())
            self._ended = True
        unstreamed = not self._began and "delta" not in choice and "message" in choice
        self._began = True
        self._ended |= unstreamed
        message = choice.get("message" if unstreamed else "delta") or {}
        for call in message.get("tool_calls") or []:
            (self._calls.add_whole if unstreamed else self._calls.add_fragment)(call)
        opaque.collect(self._extra, message, opaque.MESSAGE_FIELDS)
        return _text(message.get("content")) + _text(message.get("refusal"))

    def _require_whole(self, calls: list[Draft]) -> None:
        if not self._began:
            raise BrokenReply("The model server answered with no reply.")
        if not self._ended or self._reasons & ABORTED:
            raise BrokenReply("The model server broke off in the middle of its reply.")
        if self._reasons & FILTERED:
            raise ModelError("The model server's content filter stopped the reply. Reword the task or instructions.")
        # Cut-off arguments go to the gate, which tells the model. Arguments that never began would pass for `{}`.
        if self._reasons & OUT_OF_TOKENS and not (calls and calls[-1].text):
            raise BrokenReply(
                "The model ran out of tokens before it finished its reply. Raise `max_tokens` of its OpenAIModel, "
                "or the server's context size."
            )


def _text(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content or [] if part.get("type") == "text")
