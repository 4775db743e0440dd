"""The rules that a reply must meet on either API: how it may end, its size, and its token counts."""

import codecs
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from agents.llm import exact_json
from agents.llm.interface import BrokenReply, ModelError, ProposedCall, Reply

MAX_CHARACTERS = 2_000_000
MAX_CALLS = 500
BROKE_OFF = "The model server broke off in the middle of its reply."
EMPTY = "The model server answered with no reply."
FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)

# Servers invent their own finish reasons, such as "content_filter: RECITATION". Any other one is an ordinary end.
ABORTED = re.compile(
    r"error|abort|cancel|malformed|function_call_filter|unexpected_tool_call|too_many_tool_calls"
    r"|insufficient_system_resource"
)
FILTERED = re.compile(r"filter|safety|sensitive|recitation|blocklist|prohibited|spii|guardrail|refusal")
OUT_OF_TOKENS = re.compile(r"length|max_(output_)?tokens|context_window")


class TextStream:
    """Collects a reply's text, and passes each piece to `on_text`."""

    def __init__(self, on_text: Callable[[str], None]) -> None:
        self._on_text = on_text
        self.pieces: list[str] = []
        # Holds back half a surrogate pair until the next piece brings the rest.
        self._characters = codecs.getincrementaldecoder("utf-16-le")("replace")

    def add(self, piece: str) -> None:
        if text := self._characters.decode(piece.encode("utf-16-le", "surrogatepass")):
            self.pieces.append(text)
            self._on_text(text)


def arguments_text(arguments: object) -> str:
    """A call's arguments as text, also if the server sent them as an object."""
    if isinstance(arguments, str):
        return arguments
    return "" if arguments is None else exact_json.as_written(arguments)


def unfenced(arguments: str) -> str:
    fenced = FENCED.fullmatch(arguments.strip())
    return (fenced[1] if fenced else arguments).strip()


def proposed_call(name: str, arguments: str, id: object, extra: dict[str, Any]) -> ProposedCall:
    # Half a surrogate pair cannot be stored. Its escape means the same in JSON, and the gate refuses it.
    text = exact_json.join_surrogates(unfenced(arguments)).encode(errors="backslashreplace").decode()
    usable_id = id.strip() if isinstance(id, str) and id.isprintable() else ""
    return ProposedCall(exact_json.plain(name), text or "{}", exact_json.plain(extra), usable_id)


def check_call_count(count: int) -> None:
    if count > MAX_CALLS:
        raise BrokenReply(f"The model's reply was too large: it made more than {MAX_CALLS} calls at once.")


def check_ending(reasons: Collection[str], *, ended: bool, arguments: Sequence[str]) -> None:
    """Raise unless the model finished its reply. `arguments` are those of its calls, as the server sent them."""
    reason = ", ".join(sorted(reasons)).lower()
    # Only the word that matched is shown: the rest is the server's own text.
    if aborted := ABORTED.search(reason):
        raise BrokenReply(f"{BROKE_OFF} (finish reason: {aborted[0]})")
    if FILTERED.search(reason):
        raise ModelError("The model server's content filter stopped the reply. Reword the task or instructions.")
    # Cut-off arguments go to the gate, which tells the model. Arguments that never began would pass for `{}`.
    if OUT_OF_TOKENS.search(reason) and not (arguments and unfenced(arguments[-1])):
        raise BrokenReply(
            "The model ran out of tokens before it finished its reply. Raise `max_tokens` of its OpenAIModel, "
            "or the server's context size."
        )
    if not ended:
        raise BrokenReply(BROKE_OFF)


def token_counts(usage: Mapping[str, Any]) -> dict[str, int]:
    """The counts in `usage` that make sense."""
    details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details")
    counts = {**usage, "cached_tokens": details.get("cached_tokens")} if isinstance(details, dict) else usage
    return {name: count for name, count in counts.items() if type(count) is int and 0 <= count < 2**31}


def build_reply(text: str, calls: Sequence[ProposedCall], extra: dict[str, Any], counts: Mapping[str, int]) -> Reply:
    sent = counts.get("prompt_tokens", counts.get("input_tokens"))
    received = counts.get("completion_tokens", counts.get("output_tokens"))
    if sent is not None and counts.get("total_tokens", 0) > sent:
        # Gemini and xAI charge for thinking, but count it only in the total.
        received = max(received or 0, counts["total_tokens"] - sent)
    reply = Reply(text, tuple(calls), exact_json.plain(extra), sent, received, counts.get("cached_tokens", 0))
    if len(str(reply)) > MAX_CHARACTERS:
        raise BrokenReply("The model's reply was too large to keep. Set `max_tokens` of its OpenAIModel.")
    return reply
