"""The names of projects, departments and people in a task."""

import re

from ...demo import CannotHandle
from ..database import OPENING_BALANCES
from .values import MONTHS

DEPARTMENT = "|".join(OPENING_BALANCES)
PROJECT = "§"
"""Stands in for the project's name once it is read, so that "Design System 2000" is neither a step nor an amount."""

_QUOTED = re.compile(r"""["“]([^"“”]*\w[^"“”]*)["”]|(?<!\w)['\u2018](\w[^'"\u2019]*)['\u2019](?!\w)""")
_TITLE = r"[A-Z][\w-]*(?: (?:[A-Z][\w-]*|\d{1,2}\b(?![,\d]))){0,7}\b(?!'s)"
_SMALL_WORD = r"(?:a|an|the|and|then|to|for|from|with|on|in|at|as|of|by|it|its|that|is|start\w*|begin\w*)\b"
_UNQUOTED = [
    re.compile(rf"\b(?:called|named) ({_TITLE}|\w[\w-]*)"),
    re.compile(rf"\b[Pp]roject:? ({_TITLE})"),
    re.compile(rf"\b(?:[Tt]he|[Aa]n?|new) ({_TITLE}) project\b"),
    re.compile(rf"\b(?i:to|for|of|on|set up|fund|give|design|analy[sz]e) (?:the )?({_TITLE})"),
    re.compile(rf"\bproject (?!{_SMALL_WORD}|team|budget|design|req)(\w[\w-]*)"),
]
_NOT_A_PROJECT = re.compile(rf"{DEPARTMENT}|usd.*|q\d|(?:{'|'.join(MONTHS)})[a-z]* \d+", re.IGNORECASE)


def project(text: str) -> tuple[str, str]:
    """The project's name, and the text with PROJECT in its place."""
    quoted = {(double or single).strip(" ,") for double, single in _QUOTED.findall(text)}
    if len(quoted) > 1:
        raise CannotHandle("Ask for one project at a time, and put only its name in quotes.")
    if quoted:
        return quoted.pop(), _QUOTED.sub(PROJECT, text)
    for name in (name for form in _UNQUOTED for name in form.findall(text)):
        if not _NOT_A_PROJECT.fullmatch(name):
            return name, re.sub(rf"\b{re.escape(name)}\b", PROJECT, text)
    raise CannotHandle('Name the project in quotes, such as "Customer Portal".')


def department(text: str) -> str | None:
    """One that the company does not have is passed on too: refusing it is the tool's job."""
    source = rf"\b(?:from|out of) (?:(?:the|our|its|their) )?+(?!budget|today|tomorrow|{_SMALL_WORD})([a-z&]+)\b(?! \d)"
    match = re.search(source, text, re.IGNORECASE) or re.search(rf"\b({DEPARTMENT})\b", text, re.IGNORECASE)
    return match[1].lower() if match else None


def people(text: str) -> tuple[str, ...]:
    """The list of names that follows a word such as "assign"."""
    lead_in = rf"(?:[\s:{PROJECT}]|\b(?:a|the|it|project|team|members|of|to|with|for|is)\b)*"
    end = rf"(?!and\b)\b(?:{_SMALL_WORD}|today|tomorrow|effective)(?![-'])|(?<!\bDr)(?<!\bM[rs])\.|[;:!?(\d{PROJECT}]|$"
    match = re.match(rf"{lead_in}(.*?)(?:{end})", text)
    names = [name.strip() for name in re.split(r",|&|\band\b", match[1] if match else "")]
    # Beside "Alice", a word in lower case belongs to the rest of the sentence.
    capitalised = [name for name in names if name and not name[0].islower()]
    return tuple(dict.fromkeys(capitalised or filter(None, names)))
