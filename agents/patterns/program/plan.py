"""Extracts a plan from a model's reply, and parses it."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from itertools import dropwhile
from typing import Self

from agents.patterns.program.errors import PlanRefused

MAX_REPLY = 200_000
MAX_PLAN = 20_000
FENCE = re.compile(r"(?P<indent> *)(?P<marks>`{3,}|~{3,}) *(?P<language>\w*)")
SENTENCE = re.compile(r"(?:[-*]|\d+[.)]) |\**[A-Z][\w'\u2019]*(?:[,:!.]?\** +[^\s(]|[:!.]\**$)")
PYTHON = ("python", "python3", "py")


class Plan:
    def __init__(self, source: str, rationale: str = "") -> None:
        self.source, self.rationale = source, rationale
        self.statements = _parse(source)
        # The tree counts columns in bytes.
        self._lines = source.encode().split(b"\n")
        # A loop asks for these again on every pass.
        self.value_of = cache(self._value_of)
        self.assigned_in = cache(self._assigned_in)
        self.jumps_in = cache(self._jumps_in)

    @classmethod
    def in_reply(cls, reply: str) -> Self:
        if len(reply) > MAX_REPLY:
            raise PlanRefused(f"The reply is longer than {MAX_REPLY:,} characters.")
        return cls(*_split(reply))

    def text_of(self, node: ast.stmt | ast.expr) -> str:
        lines = self._lines[node.lineno - 1 : node.end_lineno] or [b""]
        lines[-1] = lines[-1][: node.end_col_offset]
        return b"\n".join(lines)[node.col_offset :].decode(errors="replace")

    def start_of(self, node: ast.stmt | ast.expr) -> int:
        """How many characters come before it."""
        before = [*self._lines[: node.lineno - 1], self._lines[node.lineno - 1][: node.col_offset]]
        return len(b"\n".join(before).decode(errors="replace"))

    def _value_of(self, node: ast.Constant) -> object:
        """A number is taken as it was written: the parser has already rounded it to a float."""
        if not isinstance(node.value, float):
            return node.value
        # Before Python 3.12, positions inside an f-string can be wrong.
        with suppress(ArithmeticError, ValueError):
            if float(written := Decimal(self.text_of(node))) == node.value:
                return written
        return Decimal(repr(node.value))

    def _assigned_in(self, node: ast.AST) -> set[str]:
        """The variables that a statement may assign. Those of a comprehension are its own."""
        if isinstance(node, ast.Name):
            return {node.id} if isinstance(node.ctx, ast.Store) else set()
        parts = () if isinstance(node, ast.comprehension) else ast.iter_child_nodes(node)
        return {name for part in parts for name in self.assigned_in(part)}

    def _jumps_in(self, node: ast.stmt) -> set[type[ast.stmt]]:
        if isinstance(node, ast.If | ast.For):
            return {jump for inner in (*node.body, *node.orelse) for jump in self.jumps_in(inner)}
        return {type(node)} if isinstance(node, ast.Return | ast.Break | ast.Continue) else set()


def _parse(source: str) -> list[ast.stmt]:
    if len(source) > MAX_PLAN:
        raise PlanRefused(f"The plan is longer than {MAX_PLAN:,} characters.")
    try:
        return ast.parse(source, "plan").body
    except SyntaxError as error:
        raise PlanRefused(f"This is not valid Python: {error.msg}.", error.lineno) from None
    except ValueError:
        raise PlanRefused("The plan holds a NUL or half of a surrogate pair.") from None
    except (RecursionError, MemoryError):  # how the parser reports that its own stack is full
        raise PlanRefused("The plan is nested too deeply.") from None


@dataclass(frozen=True)
class _Block:
    language: str
    code: str
    start: int
    end: int
    """`start` and `end` are line numbers in the reply, and include the fences."""


def _split(reply: str) -> tuple[str, str]:
    """The plan, and the prose around it. Only what is plainly prose is dropped, so that half a plan never runs."""
    if reply.lstrip().startswith("<think>"):
        reply = reply.partition("</think>")[2]
    lines = re.split(r"\r\n?|\n", reply.strip("\ufeff"))
    blocks = list(_fenced(lines)) or [_bare(lines)]
    plans = [block for block in blocks if block.language in PYTHON] or [each for each in blocks if not each.language]
    if len({block.code for block in plans}) > 1:
        raise PlanRefused(f"The reply holds {len(plans)} code blocks. Put the whole plan in one.")
    if not plans or not plans[0].code:
        raise PlanRefused("The reply holds no plan.")
    return plans[0].code, _joined(lines[: plans[0].start] + lines[plans[0].end :])


def _fenced(lines: list[str]) -> Iterator[_Block]:
    opening, start, quoted = None, 0, False
    for number, line in enumerate(lines):
        if opening and not quoted and line.strip().startswith(opening["marks"]):
            code = (each.removeprefix(opening["indent"]) for each in lines[start + 1 : number])
            yield _Block(opening["language"].lower(), _joined(list(code)), start, number + 1)
            opening = None
        elif not opening and not quoted and (opening := FENCE.fullmatch(line.rstrip())):
            start = number
        elif line.count('"""') % 2:  # A fence inside a string, such as a message's body, is text.
            quoted = not quoted
    if opening:
        raise PlanRefused("The code block, or a string in it, is not closed.")


def _bare(lines: list[str]) -> _Block:
    start = len(lines) - len(list(dropwhile(_is_prose, lines)))
    end = start + len(list(dropwhile(_is_prose, reversed(lines[start:]))))
    return _Block("", _joined(lines[start:end]).strip().strip("`"), start, end)


def _is_prose(line: str) -> bool:
    return not line.strip() or (bool(SENTENCE.match(line.rstrip())) and "=" not in line and '"""' not in line)


def _joined(lines: list[str]) -> str:
    return "\n".join(lines).strip("\n").rstrip()
