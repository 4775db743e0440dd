"""Who may approve a request, and whose approvals count. It reads accounts as they are now."""

from collections.abc import Sequence
from dataclasses import dataclass

from approvals.accounts.models import StandIn, User
from approvals.models import Decision, Kind, Request
from approvals.policy import demands as arithmetic
from approvals.policy.demands import Demand


@dataclass(frozen=True)
class Capacity:
    """A person who decides in their own right, or for someone who is away."""

    user: User
    stand_in: StandIn | None = None

    @property
    def people(self) -> set[User]:
        return {self.user, self.stand_in.away} if self.stand_in else {self.user}

    @property
    def teams(self) -> set[str]:
        return (self.stand_in.away if self.stand_in else self.user).team_names


class Quorum:
    def __init__(self, request: Request, demands: Sequence[Demand] | None = None) -> None:
        self.request = request
        self.demands = request.demands if demands is None else demands

    def bars(self, user: User) -> bool:
        return user.username in self.request.starters and not all(demand.allow_starter for demand in self.demands)

    def admits(self, capacity: Capacity) -> bool:
        if capacity.stand_in and capacity.stand_in.revoked_at:
            return False
        in_order = all(user.is_active and user.is_reviewer and not self.bars(user) for user in capacity.people)
        return in_order and any(demand.admits(capacity.teams, self.request.age) for demand in self.demands)

    def capacity_of(self, user: User) -> Capacity | None:
        """The capacity in which `user` helps most: their own, unless standing in fills a seat that it does not."""
        stand_ins = user.standing_in.current().select_related("away")
        admitted = [each for each in (Capacity(user), *(Capacity(user, one) for one in stand_ins)) if self.admits(each)]
        if len(admitted) < 2:
            return next(iter(admitted), None)
        given = [capacity for _, capacity in self._standing()]
        return min(admitted, key=lambda each: self._missing(given if _overlaps(each, given) else [*given, each]))

    def approvals(self) -> list[Decision]:
        return [decision for decision, _ in self._standing()]

    def has_approved(self, capacity: Capacity) -> bool:
        return _overlaps(capacity, [given for _, given in self._standing()])

    def needed(self) -> int:
        return arithmetic.needed(self.demands) if self.request.kind == Kind.APPROVAL else 1

    def missing(self) -> int:
        return self._missing([capacity for _, capacity in self._standing()])

    def is_met(self) -> bool:
        return bool(self.demands) and self.missing() == 0

    def eligible(self) -> list[User]:
        """Everyone who may decide it now."""
        active = User.objects.filter(is_active=True)
        if self.request.kind == Kind.RECOVERY:
            return list(active.filter(is_operator=True))
        capacities = [Capacity(user) for user in active.filter(is_reviewer=True).prefetch_related("teams")]
        stand_ins = StandIn.objects.current().select_related("away", "deputy")
        capacities += [Capacity(stand_in.deputy, stand_in) for stand_in in stand_ins]
        return sorted({each.user for each in capacities if self.admits(each)}, key=lambda user: user.username)

    def _missing(self, given: Sequence[Capacity]) -> int:
        return arithmetic.missing(self.demands, [capacity.teams for capacity in given], self.request.age)

    def _standing(self) -> list[tuple[Decision, Capacity]]:
        decisions = Decision.objects.filter(request=self.request, revision=self.request.revision, counts=True)
        standing: list[tuple[Decision, Capacity]] = []
        for decision in decisions.select_related("by", "stand_in__away").prefetch_related("by__teams"):
            capacity = Capacity(decision.by, decision.stand_in)
            if self.admits(capacity) and not _overlaps(capacity, [given for _, given in standing]):
                standing.append((decision, capacity))
        return standing


def _overlaps(capacity: Capacity, others: Sequence[Capacity]) -> bool:
    """One person is one approval, whether they gave it or it was given for them."""
    return any(capacity.people & other.people for other in others)
