"""Estimates the cost of compiling a pattern in an agent's schema, since compiling, unlike matching, has no timeout."""

import re

from approvals.core.budget import Budget, Spent

# Without the extensions that JSON Schema lacks, such as recursion and comments, which change how the rest reads.
_TOKEN = re.compile(
    r"""
    (?P<flags>\(\?[aimsu]++\))  # a repeat after them is of what came before
  | (?P<open>\((?!\?)|\(\?(?:[:=!>]|<[=!]|P?<\w++>|P=|[aimsu]++:))
  | (?P<close>\))
  | (?P<repeat>\+|\{(?P<least>\d++),?\d*+\})
  | (?P<atom>
        \\. | (?!\{[\ddeis,+=]*+<)[^(\[\\]  # not a limit for fuzzy matching
      | \[\^?+\]?+(?:\\.|\[:\^?(?:alnum|alpha|blank|digit|lower|punct|space|upper|xdigit):\]|(?!\[:)[^\]\\])*+\]
    )
  | (?P<unknown>.)
    """,
    re.VERBOSE | re.DOTALL,
)
STEPS_A_CHARACTER = 10


def charge_for_compiling(pattern: str, budget: Budget) -> None:
    """A step is one part of the compiled pattern, in which each repeat is written out as often as it must match."""
    budget.spend(len(pattern) * STEPS_A_CHARACTER)
    groups, last = [0], 0
    for token in _TOKEN.finditer(pattern):
        if token["unknown"]:
            raise Spent
        if token["open"]:
            groups.append(0)
        elif token["close"] and len(groups) > 1:
            last = groups.pop() + 1
            groups[-1] += last
        elif not token["flags"]:
            added = last * int(token["least"] or 1) if token["repeat"] else len(token[0])
            budget.spend(added)
            groups[-1] += added
            last = last + added if token["repeat"] else added
