"""Amounts and dates, as people write them."""

import re
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

from ...demo import CannotHandle

SCALES = {"": 1, "k": 1_000, "thousand": 1_000, "m": 1_000_000, "million": 1_000_000}
AMOUNT = re.compile(
    r"""(?<![\w.#/$-])(?<!\d[,\ ])(?P<minus>-)?(?:(?:US)?\$\ ?|USD\ ?)?(?P<minus_after>-)?
    (?P<number>(?:\d{1,3}(?:,\d{3}){1,4}|\d{1,15})(?:\.\d{1,2})?)
    (?:\ ?(?P<scale>k|thousand|m|million)\b)?(?:\ ?(?:dollars?|USD)\b)?
    # Not part of something longer: 150.000 and 150 000 must not be read as 150, nor 3 months as $3.
    (?![\w%/]|[-.,\ ]\d|\ (?:%|percent|hundred|billion|(?:hour|day|week|month|year|user)s?|people)\b)""",
    re.IGNORECASE | re.VERBOSE,
)

MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH, _DAY = rf"(?P<month>{'|'.join(MONTHS)})[a-z]*\.?", r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
DATES = [
    re.compile(rf"\b{form}\b", re.IGNORECASE)
    for form in (
        r"(?P<year>\d{4})[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)",
        rf"{_DAY} (?:of )?{_MONTH},? (?P<year>\d{{4}})",
        rf"{_MONTH} {_DAY},? (?P<year>\d{{4}})",
    )
]


def amounts(text: str) -> list[re.Match[str]]:
    """Where the text names amounts. The numbers in a date or a year are none."""
    years = re.compile(r"\b(?:in|for|of|the|until|fy|q[1-4]) 20\d\d\b(?! dollars| usd)", re.IGNORECASE)
    for form in (*DATES, years):
        text = form.sub(lambda match: "_" * len(match[0]), text)
    return list(AMOUNT.finditer(text))


def dollars(match: re.Match[str]) -> Decimal:
    amount = Decimal(match["number"].replace(",", "")) * SCALES[(match["scale"] or "").lower()]
    amount = Decimal(f"{amount:.2f}".removesuffix(".00"))
    return -amount if match["minus"] or match["minus_after"] else amount


def first_date(text: str) -> date | None:
    if found := [match for form in DATES if (match := form.search(text))]:
        return _date(min(found, key=lambda match: match.start()))
    if near := re.search(r"\b(?:today|(tomorrow))\b", text, re.IGNORECASE):
        return datetime.now(UTC).date() + timedelta(days=1 if near[1] else 0)
    return None


def _date(match: re.Match[str]) -> date:
    month = int(match["month"]) if match["month"].isdigit() else MONTHS.index(match["month"].lower()) + 1
    try:
        return date(int(match["year"]), month, int(match["day"]))
    except ValueError:
        raise CannotHandle(f"There is no such date as {match[0]}.") from None
