"""What a request needs before it is approved, and whether some people together provide it. Needs no database."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, Self

Teams = Collection[str]


@dataclass(frozen=True)
class Demand:
    """With no `rule`, it is the default: one approval by any reviewer. With no `approvals`, its rule has decided."""

    rule: dict[str, Any] | None = None
    team: str | None = None
    approvals: int = 1
    allow_starter: bool = True
    expires_in: int | None = None
    escalate_after: int | None = None
    escalate_to: str | None = None

    def admits(self, teams: Teams, age: float) -> bool:
        """Whether someone in `teams` may approve, `age` seconds after the request opened."""
        escalated = self.escalate_after is not None and age >= self.escalate_after
        return self.approvals > 0 and (self.team in (None, *teams) or (escalated and self.escalate_to in teams))

    def begun_at(self, age: float) -> Self:
        """As first made of a request that is `age` seconds old."""
        return self if self.escalate_after is None else replace(self, escalate_after=self.escalate_after + round(age))


def needed(demands: Sequence[Demand]) -> int:
    """How many people it takes at the least."""
    return max(len(_seats(demands)), _from_anyone(demands))


def missing(demands: Sequence[Demand], approvers: Sequence[Teams], age: float) -> int:
    """How many more people it takes. `approvers` holds the teams of each person who has approved."""
    seats = _seats(demands)
    fits = [[all(demand.admits(teams, age) for demand in seat) for seat in seats] for teams in approvers]
    return max(len(seats) - _most_seated(fits), _from_anyone(demands) - len(approvers), 0)


def _from_anyone(demands: Sequence[Demand]) -> int:
    return max((demand.approvals for demand in demands if demand.team is None), default=0)


def _seats(demands: Sequence[Demand]) -> list[list[Demand]]:
    """Each team has seats of its own. Rules that name the same team share them."""
    named = sorted((demand for demand in demands if demand.team), key=lambda demand: demand.team or "")
    seats = []
    for _, group in groupby(named, key=lambda demand: demand.team):
        sharing = list(group)
        for index in range(max(demand.approvals for demand in sharing)):
            seats.append([demand for demand in sharing if demand.approvals > index])
    return seats


def _most_seated(fits: list[list[bool]]) -> int:
    """A largest matching, so that someone in two teams sits where they are needed, and only there."""
    sitting: dict[int, int] = {}

    def place(person: int, tried: set[int]) -> bool:
        for seat, fitting in enumerate(fits[person]):
            if fitting and seat not in tried:
                tried.add(seat)
                if seat not in sitting or place(sitting[seat], tried):
                    sitting[seat] = person
                    return True
        return False

    return sum(place(person, set()) for person in range(len(fits)))
