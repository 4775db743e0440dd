"""Matches the items or lines of a value with those of its edited version, so that removing one changes no other."""

import difflib
from collections.abc import Iterator
from itertools import accumulate, takewhile, zip_longest
from typing import Any

from approvals.core.budget import Budget, Spent

STEPS = 300_000
"""The budget for comparing two versions of a call."""
MAX_COMPARED = 200
"""Comparing takes quadratic time, so a longer stretch of differences is matched by position."""

Pair = tuple[int | None, int | None]


class _Matcher(difflib.SequenceMatcher[str]):
    def __init__(self, old: list[str], new: list[str], budget: Budget, *, autojunk: bool) -> None:
        super().__init__(None, old, new, autojunk)
        self._budget = budget
        places = self.b2j  # type: ignore[attr-defined]
        self._steps_before = [0, *accumulate(1 + len(places.get(each, ())) for each in old)]

    def find_longest_match(self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None) -> Any:
        self._budget.spend(self._steps_before[-1 if ahi is None else ahi] - self._steps_before[alo])
        return super().find_longest_match(alo, ahi, blo, bhi)


def unified_diff(old: str, new: str, budget: Budget) -> str:
    """The diff without its header. Empty if the budget does not cover it."""
    before, after = old.split("\n"), new.split("\n")
    try:
        budget.spend(len(before) + len(after))
        _Matcher(before, after, budget, autojunk=True).get_matching_blocks()  # difflib takes no matcher of ours
    except Spent:
        return ""
    return "\n".join(list(difflib.unified_diff(before, after, lineterm=""))[2:])


def matched(old: list[Any], new: list[Any], budget: Budget) -> Iterator[Pair]:
    """Each item's index in `old` and in `new`, in order. One that was added or removed has only one of them."""
    before, after = list(map(repr, old)), list(map(repr, new))  # True equals 1
    start = _common_start(before, after)
    end = _common_start(before[start:][::-1], after[start:][::-1])
    olds, news = range(start, len(old) - end), range(start, len(new) - end)
    yield from zip(range(start), range(start), strict=True)
    try:
        if max(len(olds), len(news)) > MAX_COMPARED:
            raise Spent
        matcher = _Matcher([before[at] for at in olds], [after[at] for at in news], budget, autojunk=False)
        stretches = [(olds[slice(*each[1:3])], news[slice(*each[3:])]) for each in matcher.get_opcodes()]
        for gone, come in stretches:
            budget.spend(abs(len(gone) - len(come)) * sum(len(before[at]) for at in gone[: len(come)]) // 10)
    except Spent:
        yield from zip_longest(olds, news)
    else:
        for stretch in stretches:
            yield from _most_alike(old, new, *stretch)
    yield from zip(range(olds.stop, len(old)), range(news.stop, len(new)), strict=True)


def _common_start(one: list[str], other: list[str]) -> int:
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))))


def _most_alike(old: list[Any], new: list[Any], olds: range, news: range) -> list[Pair]:
    """Slides the shorter stretch along the longer, for a record that was edited while its neighbour was removed."""

    def shifted(by: int) -> list[Pair]:
        gap = [None] * by
        return list(zip_longest(olds, [*gap, *news]) if len(olds) > len(news) else zip_longest([*gap, *olds], news))

    def shared_fields(pairs: list[Pair]) -> int:
        both = [(old[was], new[now]) for was, now in pairs if was is not None and now is not None]
        records = [(one, other) for one, other in both if isinstance(one, dict) and isinstance(other, dict)]
        return sum(one[key] == other[key] for one, other in records for key in one.keys() & other.keys())

    return max(map(shifted, range(abs(len(olds) - len(news)) + 1)), key=shared_fields)
