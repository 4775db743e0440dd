"""Text from people, models and tools, made fit to keep. Needs no Django."""

import unicodedata
from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from typing import Literal

import regex

MAX_HEADLINE = 200
_PILE = regex.compile(r"(?<![\p{M}\uff9e\uff9f])[\p{M}\uff9e\uff9f]{31}")


def encodable(text: str) -> str:
    """Spell out lone surrogates, which UTF-8 cannot carry."""
    return text.encode(errors="backslashreplace").decode()


def storable(text: str) -> str:
    """Also spell out NUL, which a PostgreSQL text column refuses."""
    return encodable(text).replace("\0", "\\x00")


def has_piled_accents(text: str) -> bool:
    """Whether it has more accents in a row than Unicode's stream-safe 30. Normalising them takes quadratic time."""
    return not text.isascii() and bool(_PILE.search(text))


def normalised(text: str, form: Literal["NFC", "NFKC"] = "NFC") -> str:
    """The text in a Unicode normal form. A text with piled accents is returned as it is."""
    return text if has_piled_accents(text) else unicodedata.normalize(form, text)


def excerpt(text: str, limit: int) -> str:
    """The start and end of a long text, with a mark that says how much lies between."""
    if len(text) <= limit:
        return text
    head, tail = limit * 3 // 4, limit // 4
    return f"{text[:head]}\n[… excerpt: {len(text) - head - tail:,} characters left out …]\n{text[-tail:]}"


def clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def headline(tool: str, arguments: Mapping[str, object]) -> str:
    """The default summary of a call, for a tool that has none of its own."""
    title = tool.replace("_", " ").strip().capitalize()
    simple = {name: value for name, value in arguments.items() if isinstance(value, str | int | float | Decimal | date)}
    simple |= {name: "yes" if value else "no" for name, value in simple.items() if isinstance(value, bool)}
    listed = ", ".join(f"{name} {value}" for name, value in simple.items() if value != "")
    return clipped(f"{title}: {listed}" if listed else title, MAX_HEADLINE)
