"""Fields that are not in the standard, such as reasoning and its signatures. Servers want them back whole."""

from typing import Any

MESSAGE_FIELDS = {"role", "content", "tool_calls", "tool_call_id", "function_call", "refusal", "annotations", "name"}
CALL_FIELDS = {"id", "type", "function"}
PROSE = {"reasoning", "reasoning_content", "reasoning_text", "thinking", "text", "summary"}


def collect(found: dict[str, Any], fragment: dict[str, Any], standard: set[str]) -> None:
    """Add what is opaque in one fragment of a message or call to what was `found` in the earlier ones."""
    for key, value in fragment.items():
        if key not in standard and key != "index" and value is not None:
            found[key] = _joined(key, found.get(key), value)


def _joined(key: str, old: Any, new: Any) -> Any:
    match old, new:
        case _, None:
            return old
        case str(), str():
            # Prose may say a word twice; anything else that arrives twice was repeated.
            return old if old == new and key not in PROSE else old + new
        case dict(), dict():
            return old | {name: _joined(name, old.get(name), value) for name, value in new.items()}
        case [*earlier, dict() as last], [dict() as first, *later] if _same_block(last, first):
            return [*earlier, _joined(key, last, first), *later]
        case list(), list():
            return old if old == new else old + new
    return new


def _same_block(old: dict[str, Any], new: dict[str, Any]) -> bool:
    """A signature covers a whole block of reasoning, so the block's pieces must be put together again."""
    unfinished = not PROSE.isdisjoint(old) and not old.get("signature")
    return unfinished and all(old.get(key) == new.get(key) for key in ("type", "index"))
