"""The sentences that this system's demo model knows, and the values in them."""

import re
from dataclasses import replace
from datetime import date
from decimal import Decimal
from itertools import pairwise

from ...phrasebook import Clause, Phrasebook
from ..company import OPENING_BALANCES

MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
SCALES = {"": 1, "k": 1_000, "m": 1_000_000, "million": 1_000_000}

_MONTH = "|".join(MONTHS)
_WORD = r"(?!(?:and|but|not|or|then|except|to|from)\b)(?-i:[^\W\d_a-z])[\w'-]*"
_NAME = rf"{_WORD}(?: {_WORD}){{0,3}}"
_PLAIN = r"(?!(?:and|but|not|or|then)\b)[a-z][a-z-]*"
_FEATURE = rf"(?-i:{_PLAIN}(?: {_PLAIN})?)"
SLOTS = {
    "AMOUNT": r"\$?(?:\d{1,3}(?:,\d{3}){1,3}|\d{1,12})(?:\.\d\d?)?(?:k|m| million)?(?: dollars)?",
    "DATE": rf"\d{{4}}-\d\d-\d\d|(?:{_MONTH}) \d\d?, \d{{4}}|\d\d? (?:{_MONTH}) \d{{4}}",
    "DEPARTMENT": "|".join(OPENING_BALANCES),
    "DESCRIPTION": rf"an? {_FEATURE} with {_FEATURE}(?:, {_FEATURE}){{0,9}}(?: and {_FEATURE})?",
    "NAMES": rf"{_NAME}(?:(?:,? and|,) {_NAME}){{0,19}}",
    "PROJECT": rf'["“]\w[^"“”\n]{{0,79}}["”]|{_NAME}',
    "QUESTION": r"(?:what|which|who|how|why)(?: (?!(?:and|then)\b)[\w'-]+){1,30}\?",
}
TASKS = Phrasebook(
    {
        "QUESTION": "question",
        "set up a project PROJECT [for DEPARTMENT]": "heading",
        "(analyse|analyze) the requirements [of PROJECT[, DESCRIPTION]]": "analyse",
        "create a design [for PROJECT]": "design",
        "allocate (AMOUNT|a budget) [from DEPARTMENT] [to PROJECT]": "allocate",
        "allocate (AMOUNT|a budget) to PROJECT from DEPARTMENT": "allocate",
        "assign NAMES [to PROJECT] [(from|starting) DATE]": "assign",
    },
    SLOTS,
    notes='Join them with commas, "and" or "then". A question starts with what, which, who, how or why, and ends with '
    'a question mark. "Meanwhile" after one has the rest done at the same time. Names start with a capital. A date is '
    "like 2027-02-01. It asks for a value that is missing.",
)
OFFERS = Phrasebook(
    {
        "(at most|no more than|up to|try) AMOUNT [instead]": "offer",
        "(use|take it from) DEPARTMENT [instead]": "offer",
        "too (much|high)": "remark",
    },
    SLOTS,
)
"""What a reviewer may say, in a denial, to get another request."""
MEANWHILE = re.compile(r"(?<=\?)\s+meanwhile,?(?=\s)", re.IGNORECASE)
"""After a question, it asks for the research and the work at the same time."""


def read_task(task: str) -> list[Clause]:
    """A step that names no project is about the one that the task has named so far, if that is only one."""
    clauses, projects = TASKS.read(MEANWHILE.sub("", task)), set()
    kinds = [clause.kind for clause in clauses if clause.kind != "question"]
    if ("heading", "heading") in pairwise([*kinds, "heading"]):
        raise TASKS.refusal("Say what to do for the project, after a colon.")
    for place, clause in enumerate(clauses):
        if clause["DATE"] and not day(clause["DATE"]):
            raise TASKS.refusal(f"There is no such date as {clause['DATE']}.")
        if clause["PROJECT"]:
            projects.add(project(clause["PROJECT"]))
        elif len(projects) == 1:
            clauses[place] = replace(clause, slots={**clause.slots, "PROJECT": next(iter(projects))})
    return clauses


def project(text: str) -> str:
    return text.strip('"“” ')


def people(text: str) -> list[str]:
    return re.split(r",? and |, ", text, flags=re.IGNORECASE)


def dollars(text: str) -> Decimal:
    number, scale = re.findall(r"([\d,.]+) ?(k|million|m)?", text.lower())[0]
    return Decimal(f"{Decimal(number.replace(',', '')) * SCALES[scale]:.2f}".removesuffix(".00"))


def day(text: str) -> date | None:
    numbers, months = [int(each) for each in re.findall(r"\d+", text)], re.findall(_MONTH, text.lower())
    try:
        return date(numbers[1], MONTHS.index(months[0]) + 1, numbers[0]) if months else date(*numbers)
    except ValueError:
        return None
