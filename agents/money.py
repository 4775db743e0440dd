"""Costs are added up as whole billionths of a US dollar, because SQLite would round a decimal."""

from decimal import Decimal
from math import ceil


def in_nanodollars(dollars: Decimal | str) -> int:
    return ceil(Decimal(dollars).scaleb(9))


def as_text(nanodollars: int) -> str:
    """In dollars, with no exponent and no trailing zeros."""
    return f"{Decimal(nanodollars).scaleb(-9).normalize():f}"
