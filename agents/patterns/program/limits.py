"""The bounds on what one plan may do. They are counted, never timed, so a replay meets them at the same place."""

from decimal import Decimal

from agents.patterns.program.errors import OverLimit
from agents.patterns.program.values import Unknown, text_of

MAX_CALLS = 100
MAX_STEPS = 50_000
MAX_SIZE = 2_000_000
"""The most characters in all the values that one plan builds or compares."""
ITEM_SIZE = 10
MAX_DEPTH = 40

TOO_MANY_CALLS = f"A plan can make at most {MAX_CALLS} calls, and each pass of a loop counts."


class Budget:
    def __init__(self) -> None:
        self.calls = 0
        self._steps = self._size = 0

    def expect_calls(self, count: int) -> None:
        if self.calls + count > MAX_CALLS:
            raise OverLimit(f"{TOO_MANY_CALLS} Do less at once, or give one call a list.")

    def take_steps(self, count: int) -> None:
        self._steps += count
        if self._steps > MAX_STEPS:
            raise OverLimit(f"The plan takes more than {MAX_STEPS:,} steps. Use fewer or shorter loops.")

    def spend(self, value: object, depth: int = 0) -> bool:
        """Count a value's size, and return whether all of it is known. A shared part counts each time it is used."""
        self._size += ITEM_SIZE + (len(text_of(value)) if isinstance(value, (str, int, Decimal)) else 0)
        if self._size > MAX_SIZE:
            raise OverLimit(f"The plan's values have grown past {MAX_SIZE:,} characters in all. Do less at once.")
        if depth > MAX_DEPTH:
            raise OverLimit(f"A value is nested more than {MAX_DEPTH} levels deep.")
        if not isinstance(value, (list, dict)):
            return not isinstance(value, Unknown)
        is_known = True
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            is_known &= self.spend(item, depth + 1)
        return is_known
