"""A plan, and how it differs from the one before."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Plan:
    steps: tuple[str, ...]
    """Those that are still to do."""
    is_replan: bool = False
    added: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()

    @classmethod
    def after(cls, earlier: "Plan | None", steps: Sequence[str]) -> Self:
        """Between two plans, the first step of the earlier one was worked on."""
        if not earlier:
            return cls(tuple(steps))
        expected = earlier.steps[1:]
        added = tuple(step for step in steps if step not in expected)
        return cls(tuple(steps), True, added, tuple(step for step in expected if step not in steps))

    @property
    def title(self) -> str:
        count = f"{len(self.steps)} step{'s' * (len(self.steps) != 1)}"
        return f"Replan, {count} left" if self.is_replan else f"Plan, {count}"

    @property
    def changes(self) -> str:
        counts = {"added": len(self.added), "dropped": len(self.dropped)}
        return ", ".join(f"{count} {change}" for change, count in counts.items() if count)
