"""Finding the plan in a reply. Only what is plainly prose is dropped, so that half a plan never runs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import dropwhile

from agents.patterns.program.errors import PlanRefused

FENCE = re.compile(r"(?P<indent> *)(?P<marks>`{3,}|~{3,}) *(?P<language>\w*)")
SENTENCE = re.compile(r"(?:[-*]|\d+[.)]) |\**[A-Z][\w'\u2019]*(?:[,:!.]?\** +[^\s(]|[:!.]\**$)")
PYTHON = ("python", "python3", "py")


@dataclass(frozen=True)
class Block:
    language: str
    code: str
    prose: str


def split(reply: str) -> tuple[str, str]:
    """The plan, and what the model said around it."""
    if reply.lstrip().startswith("<think>"):
        reply = reply.partition("</think>")[2]
    lines = re.split(r"\r\n?|\n", reply.strip("\ufeff"))
    blocks = list(_fenced(lines)) or [_bare(lines)]
    plans = [block for block in blocks if block.language in PYTHON] or [each for each in blocks if not each.language]
    if len({block.code for block in plans}) > 1:
        raise PlanRefused(f"The reply holds {len(plans)} code blocks. Put the whole plan in one.")
    if not plans or not plans[0].code:
        raise PlanRefused("The reply holds no plan.")
    return plans[0].code, plans[0].prose


def _fenced(lines: list[str]) -> Iterator[Block]:
    opening, start, quoted = None, 0, False
    for number, line in enumerate(lines):
        if opening and not quoted and line.strip().startswith(opening["marks"]):
            code = (each.removeprefix(opening["indent"]) for each in lines[start + 1 : number])
            yield Block(opening["language"].lower(), _joined(list(code)), _joined(lines[:start] + lines[number + 1 :]))
            opening = None
        elif not opening and not quoted and (opening := FENCE.fullmatch(line.rstrip())):
            start = number
        elif line.count('"""') % 2:  # A fence inside a string, such as a message's body, is text.
            quoted = not quoted
    if opening:
        raise PlanRefused("The code block, or a string in it, is not closed.")


def _bare(lines: list[str]) -> Block:
    start = len(lines) - len(list(dropwhile(_is_prose, lines)))
    end = start + len(list(dropwhile(_is_prose, reversed(lines[start:]))))
    return Block("", _joined(lines[start:end]).strip().strip("`"), _joined(lines[:start] + lines[end:]))


def _is_prose(line: str) -> bool:
    return not line.strip() or (bool(SENTENCE.match(line.rstrip())) and "=" not in line and '"""' not in line)


def _joined(lines: list[str]) -> str:
    return "\n".join(lines).strip("\n").rstrip()
