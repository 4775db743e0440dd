"""The order in which a request's requirements are asked, and how far it has come. It reads no database.

Rules may leave gaps between the numbers of their stages. People are shown stages counted from 1, without gaps.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Self

from approvals.calls.models import Request, Requirement

Stage = Sequence[Requirement]


def in_stages(requirements: Sequence[Requirement]) -> list[Stage]:
    """Groups the requirements by stage, in order. A recovery has no requirements, and so one empty stage."""
    ordered = sorted(requirements, key=lambda each: each.stage)
    return [list(stage) for _, stage in groupby(ordered, key=lambda each: each.stage)] or [[]]


def who_is_asked(stage: Stage) -> str:
    return " and ".join(sorted({each.team for each in stage if each.team})) or "any reviewer"


@dataclass(frozen=True)
class Progress:
    """Where a request with several stages stands."""

    stages: Sequence[Stage]
    number: int
    """The number of the stage that is open, or that was when the request closed."""

    @classmethod
    def of(cls, request: Request) -> Self | None:
        """The request's stored progress. None for a request without stages."""
        stages = in_stages(request.current_requirements)
        if len(stages) == 1:
            return None
        return cls(stages, sum(stage[0].stage <= request.open_stage for stage in stages))

    def __str__(self) -> str:
        return f"Stage {self.number} of {len(self.stages)}: {', then '.join(map(who_is_asked, self.stages))}"

    @property
    def open(self) -> Stage:
        return self.stages[self.number - 1]

    @property
    def waits_for(self) -> str:
        return who_is_asked(self.open)
