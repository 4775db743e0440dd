"""Finds what a reader would not see, or would see in the wrong order. Needs no Django."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

# Letters, marks and symbols that draw nothing. Unicode's categories do not set them apart.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2065\u2800\u3164\ufe00-\ufe0f\uffa0\ufff0-\ufff8\ufffc"
    "\U0001d159\U000e0000-\U000e0fff]"
)
_GAPS = r"(?P<lines>\n(?:[ \t]*+\r?\n){4,}+)|(?P<gap>[ \t](?<![ \t].)[ \t]{40,})|\r(?!\n)"
_GAP, _CANDIDATE = re.compile(_GAPS), re.compile(rf"{_GAPS}|\0")
_JOINERS = "\u200c\u200d"
_JOINING_SCRIPTS = re.compile("[\u0620-\u06ff\u0710-\u074f\u0900-\u0dff]")
_EMOJI = re.compile("[\xa9\xae\u203c\u2049\u2122\u2139\u2194-\u27bf\u2934\u2935\u2b05-\u2b55\U0001f000-\U0001faff]")
_EMOJI_STYLE = "\ufe0f"
_KEYCAP = "\u20e3"
_IDEOGRAPHIC_SPACE = "\u3000"

MAX_REPLACED = 16
"""Up to this many distinct characters, `str.replace` for each is many times quicker than one `str.translate`."""
MAX_MARKS = 1000
MAX_CANDIDATES = 20_000
"""Past either limit, each possibly hidden character in the rest of the text is spelled out, without a highlight."""


class Piece(NamedTuple):
    """Text to show. With a `meaning`, it stands in for something hidden."""

    text: str
    meaning: str = ""


def pieces(text: str) -> Iterator[Piece]:
    done = marked = 0
    for seen, match in enumerate(_CANDIDATE.finditer(spelled(text, lambda _: "\0"))):
        if marked == MAX_MARKS or seen == MAX_CANDIDATES:
            yield Piece(text[done : match.start()])
            yield Piece("[the rest is spelled out]", "There are too many marks to highlight")
            yield Piece(_all_spelled_out(text[match.start() :]))
            return
        if marks := _marks(match, text):
            yield Piece(text[done : match.start()])
            yield from marks
            done, marked = match.end(), marked + 1
    yield Piece(text[done:])


def spelled(text: str, spell: Callable[[str], str]) -> str:
    """The text with `spell` applied to each character that may be hidden. Tabs and line endings stay."""
    suspects = {each for each in set(text).difference("\t\r\n ") if not each.isprintable() or _BLANK.match(each)}
    table = {ord(each): spell(each) for each in suspects if _is_hidden(each)}
    if len(table) > MAX_REPLACED:
        return text.translate(table)
    for code, spelling in table.items():
        text = text.replace(chr(code), spelling)
    return text


def reveal(text: str) -> str:
    """The text with everything hidden spelled out, terminal escapes included."""
    return "".join(piece.text for piece in pieces(text))


def has_hidden(text: str) -> bool:
    return any(piece.meaning for piece in pieces(text))


def count(text: str) -> int:
    """How many marks of hidden text it takes to show the text."""
    return sum(1 for piece in pieces(text) if piece.meaning)


def _all_spelled_out(text: str) -> str:
    in_words = cache(reveal)
    return spelled(_GAP.sub(lambda gap: in_words(gap[0]), text), _code)


def _code(character: str) -> str:
    return f"[U+{ord(character):04X}]"


def _marks(match: re.Match[str], text: str) -> list[Piece]:
    found = text[match.start() : match.end()]
    if match["lines"]:
        blank = found.count("\n") - 1
        return [Piece("\n"), Piece(f"[{blank:,} blank lines]", "Blank lines, folded"), Piece("\n")]
    if match["gap"]:
        return [Piece(f"[{len(found):,} spaces]", "Spaces, folded")]
    if not _is_ordinary_spelling(text, match.start()):
        return [Piece(_code(found), unicodedata.name(found, "control character").capitalize())]
    return []


def _is_hidden(character: str) -> bool:
    category = unicodedata.category(character)
    if category == "Cn" and _EMOJI.match(character):
        return False  # an emoji newer than this Python
    return category[0] in "CZ" or bool(_BLANK.match(character))


def _is_ordinary_spelling(text: str, at: int) -> bool:
    """Whether the character is normal here: one joiner inside a Persian word or an emoji, a space in Chinese."""
    character, before, after = text[at], text[max(at - 1, 0) : at], text[at + 1 : at + 2]
    if character == _EMOJI_STYLE:
        return bool(_EMOJI.match(before)) or after == _KEYCAP
    if character in _JOINERS:
        in_emoji = (_EMOJI.match(before) or before == _EMOJI_STYLE) and _EMOJI.match(after)
        return bool(in_emoji or (_JOINING_SCRIPTS.match(before) and _JOINING_SCRIPTS.match(after)))
    return character == _IDEOGRAPHIC_SPACE and before.isalnum() and unicodedata.east_asian_width(before) == "W"
