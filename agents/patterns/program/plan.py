"""A plan's text, with its syntax tree."""

import ast
from contextlib import suppress
from decimal import Decimal
from typing import Self

from agents.patterns.program import extraction
from agents.patterns.program.errors import PlanRefused

MAX_REPLY = 200_000
MAX_PLAN = 20_000


class Plan:
    def __init__(self, source: str, rationale: str = "") -> None:
        self.source, self.rationale = source, rationale
        self.statements = _parse(source)
        # The tree counts columns in bytes.
        self._lines = source.encode().split(b"\n")

    @classmethod
    def in_reply(cls, reply: str) -> Self:
        if len(reply) > MAX_REPLY:
            raise PlanRefused(f"The reply is longer than {MAX_REPLY:,} characters.")
        return cls(*extraction.split(reply))

    def text_of(self, node: ast.stmt | ast.expr) -> str:
        lines = self._lines[node.lineno - 1 : node.end_lineno] or [b""]
        lines[-1] = lines[-1][: node.end_col_offset]
        return b"\n".join(lines)[node.col_offset :].decode(errors="replace")

    def start_of(self, node: ast.stmt) -> int:
        """How many characters come before it."""
        before = [*self._lines[: node.lineno - 1], self._lines[node.lineno - 1][: node.col_offset]]
        return len(b"\n".join(before).decode(errors="replace"))

    def value_of(self, node: ast.Constant) -> object:
        """A number is taken as it was written: the parser has already rounded it to a float."""
        if not isinstance(node.value, float):
            return node.value
        # Before Python 3.12, positions inside an f-string can be wrong.
        with suppress(ArithmeticError, ValueError):
            if float(written := Decimal(self.text_of(node))) == node.value:
                return written
        return Decimal(repr(node.value))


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
