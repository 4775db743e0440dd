"""From a task in a person's words to questions and steps. Where it would have to guess, it says what is missing."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest

from ...demo import CannotHandle
from . import names, values
from .steps import Allocate, Analyse, Assign, Design, Step

ABILITIES = (
    "It can answer questions from the company's notes, and for a named project it can analyse the requirements, "
    "create a design, allocate a budget and assign a team."
)

_POLITE = r"(?:(?:first|then|also|and|please|(?:can|could|would|will) you),? )*+"
_LOOK_UP = r"research|find out|look up|search for|tell me about"
_OTHER_WORK = r"send|delete|cancel|deploy|hire|buy|notify|remove|refund|(?:e-?mail|order|book) (?:an?|the|me|them)"
_VERB = rf"(?:{_LOOK_UP}|{_OTHER_WORK}|set up|analy[sz]e|create|allocate|assign)\b"

CLAUSE_BREAK = re.compile(rf"(?<=[.?!;]) |,? (?:and )?then\b,? |(?:, and|,| and) (?={_VERB})", re.IGNORECASE)
QUESTION = re.compile(rf"{_POLITE}((?:what|which|who|how|why|{_LOOK_UP})\b.*|(?<!you )(?!{_VERB}).*\?)", re.IGNORECASE)
OTHER_WORK = re.compile(rf"{_POLITE}((?:{_OTHER_WORK})\b.*?)[.;?!]?", re.IGNORECASE)
LOOSE_ENDS = re.compile(r"^(?:[ ,]|and\b|then\b)+|,? (?:and then|and|then)? ?$", re.IGNORECASE)
CUE = re.compile(
    r"""\b(?P<negated>(?:no|not|don.t|never|without|skip)\ (?:(?:an?|the|any|need|to|for|creat\w+|make)\ )*)?(?:
        (?P<analyse>analy[sz](?:e|is|ing)|estimate|(?:gather|list|work\ out)\ (?:the\ |its\ )?requirements)
      | (?P<design>(?:design|architecture)(?!\ team))
      | (?P<allocate>allocat\w+|budget|fund(?:ing)?|spend|give(?=[^.;]*\d)|(?:assign|put|with)(?=\ \$))
      | (?P<assign>assign(?:ing)?|staff|(?<!design\ )team(?=:|\ of\b|\ is\b))
    )\b""",
    re.IGNORECASE | re.VERBOSE,
)


@dataclass(frozen=True)
class Task:
    questions: list[str]
    work: str
    """What is left for the execution agent, if it holds any steps."""
    left_out: list[str]
    """Requests that no agent here has a tool for."""


def read_task(text: str) -> Task:
    text = _one_line(text)
    questions, left_out = [], []
    for clause in CLAUSE_BREAK.split(text):
        if clause.count('"') % 2:  # the break fell inside a name
            continue
        if match := OTHER_WORK.fullmatch(clause):
            left_out.append(match[1])
        elif match := QUESTION.fullmatch(clause):
            questions.append(match[1])
        if match:
            text = text.replace(clause, "", 1)
    work = LOOSE_ENDS.sub("", text) if read_steps(text) else ""
    if not (questions or work):
        raise CannotHandle(ABILITIES)
    return Task(questions, work, left_out)


def read_steps(text: str) -> list[Step]:
    """The steps that the text asks for, in its order."""
    set_up = re.search(r"\b(?:set ?up|start|create)\b.*\bproject\b", text, re.IGNORECASE)
    if not (set_up or CUE.search(text)):
        return []
    project, text = names.project(text)
    if not CUE.search(text):
        return [Analyse(project), Design(project)] if set_up else []
    steps = (step for kind, phrase in _phrases(text) for step in _steps(kind, project, phrase, text))
    return list(dict.fromkeys(steps))


def _one_line(text: str) -> str:
    """Each line becomes a sentence, without its bullet or number."""
    text = re.sub(r"^ *(?:[-*•]|\d+[.)]) ", "", text, flags=re.MULTILINE)
    return " ".join(re.sub(r"(?<=\w) *\r?\n", ". ", text).split())


def _phrases(text: str) -> Iterator[tuple[str | None, str]]:
    """Each kind of step, with the words from its cue up to the next step's."""
    cues: list[re.Match[str]] = []
    for cue in CUE.finditer(text):
        if not (cues and _continues(cues[-1], cue)):
            cues.append(cue)
    for cue, following in zip_longest(cues, cues[1:]):
        if not cue["negated"]:
            yield cue.lastgroup, text[cue.end() : following.start() if following else None]


def _continues(first: re.Match[str], cue: re.Match[str]) -> bool:
    """Whether two cues are for one step, as in "allocate a budget". A "don't" lasts until its sentence ends."""
    negation_ended = first["negated"] and re.search(r"[.;] ", cue.string[first.end() : cue.start()])
    return cue.lastgroup == first.lastgroup and not cue["negated"] and not negation_ended


def _steps(kind: str | None, project: str, phrase: str, text: str) -> list[Step]:
    match kind:
        case "analyse":
            return [Analyse(project)]
        case "design":
            return [Design(project)]
        case "assign":
            return [_assignment(project, phrase, text)]
    if re.search(r"[€£¥₹]|\b(?:euros?|pounds|yen|eur|gbp)\b", phrase, re.IGNORECASE):
        raise CannotHandle("Budgets are kept in dollars. Give the amount in dollars.")
    if len(values.amounts(phrase)) > 1:
        return list(_shared_allocation(project, phrase))
    return [_allocation(project, phrase, text)]


def _allocation(project: str, phrase: str, text: str) -> Allocate:
    # In "a $5,000 budget" the amount comes before its cue.
    found = values.amounts(phrase) or [match for match in values.amounts(text) if not match[0].isdigit()]
    if len(found) != 1:
        raise CannotHandle("Say how much to allocate, in figures, such as $150,000.")
    mentioned = set(re.findall(rf"\b(?:{names.DEPARTMENT})\b", text.lower()))
    department = names.department(phrase) or (mentioned.pop() if len(mentioned) == 1 else None)
    if not department:
        raise CannotHandle('Say which department pays, such as "from engineering".')
    return Allocate(project, values.dollars(found[0]), department)


def _shared_allocation(project: str, phrase: str) -> Iterator[Allocate]:
    amounts = values.amounts(phrase)
    for amount, following in zip_longest(amounts, amounts[1:]):
        department = names.department(phrase[amount.end() : following.start() if following else None])
        if not department:
            raise CannotHandle("Give one amount, or follow each amount with the department that pays it.")
        yield Allocate(project, values.dollars(amount), department)


def _assignment(project: str, phrase: str, text: str) -> Assign:
    if not (members := names.people(phrase)):
        raise CannotHandle('Say who is on the team, such as "assign Alice and Bob".')
    if not (start := values.first_date(phrase) or values.first_date(text)):
        raise CannotHandle('Say when the team starts, such as "from 2025-02-01" or "from 1 February 2025".')
    return Assign(project, members, start)
