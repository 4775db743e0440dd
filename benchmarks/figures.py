"""What a measurement reports."""

import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")


def number(value: float) -> str:
    """Three digits that count, and no exponent."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


@dataclass(frozen=True)
class Figure:
    """The median of some repeats, with their lowest and highest."""

    median: float
    low: float
    high: float

    @classmethod
    def of(cls, repeats: Iterable[float]) -> "Figure":
        values = list(repeats)
        return cls(statistics.median(values), min(values), max(values))

    def __str__(self) -> str:
        low, high = number(self.low), number(self.high)
        return low if low == high else f"{number(self.median)} ({low} to {high})"

    def __truediv__(self, other: "Figure") -> float:
        return self.median / other.median


@dataclass(frozen=True)
class Target:
    """`value` should be at most `limit`. `unit` follows it, as in "1.2 times DBOS"."""

    value: float
    limit: float
    unit: str = ""

    @property
    def is_met(self) -> bool:
        return self.value <= self.limit


@dataclass(frozen=True)
class Row:
    what: str
    figures: Mapping[str, Figure]
    """By column."""
    targets: Sequence[Target] = ()
    is_charted: bool = False


def summary(repeats: Mapping[str, Iterable[float]]) -> dict[str, Figure]:
    return {column: Figure.of(values) for column, values in repeats.items()}


def by_column(repeats: Mapping[str, Iterable[T]], part: Callable[[T], float]) -> dict[str, Figure]:
    return summary({column: map(part, values) for column, values in repeats.items()})


def percentile(values: Sequence[float], percent: int) -> float:
    return statistics.quantiles(values, n=100, method="inclusive")[percent - 1]
