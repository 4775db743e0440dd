"""Finds a whole value in a text: as a word of it, or as a number of the same value. Needs no Django."""

from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property
from typing import Any

import regex

from approvals.core.budget import Budget

Value = str | Decimal
Span = tuple[int, int]

# These scripts put no space between words, so their letters do not lengthen a value that they touch.
_LETTER = r"[\w--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]"
# bob@example.com is not in bob@example.com.test, nor A-104 in A-104-B.
_STARTS = regex.compile(rf"(?V1)(?<!{_LETTER}[-.@+]?)")
_ENDS = regex.compile(rf"(?V1)(?![-.@+]?{_LETTER})")
_NUMERAL = regex.compile(r"-?(?:0|[1-9][0-9]{0,39})(?:\.[0-9]{1,40})?")
_SCALES = {"k": 3, " thousand": 3, " million": 6, " billion": 9}
_NUMBER_IN_TEXT = regex.compile(
    rf"(?V1)(?<!{_LETTER}[-.@+]?|[0-9][,:/]|[-.])(-?[1-9][0-9]{{0,2}}(?:,[0-9]{{3}}){{1,12}}(?:\.[0-9]{{1,40}})?|"
    rf"{_NUMERAL.pattern})({'|'.join(_SCALES)})?(?![-.@+]?{_LETTER}|[,:/][0-9])"
)


def value_of(leaf: Any) -> Value:
    """Equal for 300 and "300.00", and for texts that differ only in the case of A to Z.

    Folding more would make a look-alike address equal to the real one.
    """
    text = str(leaf).strip()
    return Decimal(text) if type(leaf) in (int, float) or _NUMERAL.fullmatch(text) else _lower(text)


class Text:
    """A text to look for values in. A step of the budget is about a character read."""

    def __init__(self, text: str, budget: Budget) -> None:
        budget.spend(len(text))
        self._text, self._budget = _lower(text), budget

    def spans(self, value: Value) -> Iterator[Span]:
        if isinstance(value, Decimal):
            yield from self._numbers.get(value, ())
            return
        self._budget.spend(len(self._text))
        start = -1
        while (start := self._text.find(value, start + 1)) >= 0:
            self._budget.spend(len(value) + 1000)
            end = start + len(value)
            is_part_of_a_link = "/" in value and regex.match(r"[/?#]\w", self._text[end : end + 2])
            if _STARTS.match(self._text, start) and _ENDS.match(self._text, end) and not is_part_of_a_link:
                yield start, end

    @cached_property
    def _numbers(self) -> dict[Decimal, list[Span]]:
        self._budget.spend(100 * len(self._text))
        numbers: dict[Decimal, list[Span]] = {}
        for match in _NUMBER_IN_TEXT.finditer(self._text):
            self._budget.spend(1000)
            number = Decimal(f"{match[1].replace(',', '')}e{_SCALES.get(match[2], 0)}")
            numbers.setdefault(number, []).append(match.span())
        return numbers


def _lower(text: str) -> str:
    return text.encode(errors="surrogatepass").lower().decode(errors="surrogatepass")
