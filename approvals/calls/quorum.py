"""Who may approve a request, and whose approvals count. It reads accounts as they are now, and decisions once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, groupby, zip_longest
from operator import attrgetter

from django.db.models import Q, QuerySet

from approvals.accounts.models import Role, StandIn, User
from approvals.calls.models import Decision, Kind, Request, Requirement
from approvals.calls.stages import Progress, Stage, in_stages
from approvals.core import rows


@dataclass(frozen=True)
class Approver:
    """A person who decides in their own right, or for someone who is away."""

    user: User
    stand_in: StandIn | None = None
    is_unsigned: bool = False
    """They have approved, and without a passkey. Someone who has yet to decide could use one."""

    @property
    def people(self) -> set[User]:
        return {self.user, self.stand_in.away} if self.stand_in else {self.user}

    @cached_property
    def teams(self) -> set[str]:
        return (self.stand_in.away if self.stand_in else self.user).team_names


Approval = tuple[Decision, Approver]


class Quorum:
    def __init__(self, request: Request, requirements: Sequence[Requirement] | None = None) -> None:
        self.request = request
        self.requirements = request.current_requirements if requirements is None else requirements
        self.stages = in_stages(self.requirements)

    @cached_property
    def progress(self) -> Progress | None:
        """A stage opens only when that is put on record, but it closes as soon as an earlier one is not met."""
        if len(self.stages) == 1:
            return None
        on_record = sum(stage[0].stage <= self.request.open_stage for stage in self.stages)
        return Progress(self.stages, max(min(on_record, self.first_unmet()), 1))

    @property
    def asked(self) -> Stage:
        """The requirements of the stage that is open."""
        return self.stages[self._number - 1]

    def first_unmet(self) -> int:
        """The number of the stage that should be open: the last, if all are met."""
        return len(self._counted)

    def bars(self, user: User) -> bool:
        return user.username in self.request.all_starters and not all(
            requirement.allow_starter for requirement in self.requirements
        )

    def admits(self, approver: Approver, stage: Stage | None = None) -> bool:
        """To `stage`, or else to the one that is open."""
        if approver.stand_in and approver.stand_in.revoked_at:
            return False
        in_order = all(user.is_active and user.is_reviewer and not self.bars(user) for user in approver.people)
        return in_order and any(self._accepts(each, approver) for each in stage or self.asked)

    def asks_for_passkey(self, approver: Approver) -> bool:
        """Even if another requirement would take their approval without one: each person has only one to give."""
        return any(each.passkey and each.admits(self._teams_of(approver)) for each in self.asked)

    def approver_for(self, user: User) -> Approver | None:
        """`user` as they help most: in their own right, unless standing in fills a seat that it does not."""
        if not self._by_team and self.admits(own := Approver(user)):
            return own
        admitted = [each for each in _capacities(user) if self.admits(each)]
        if len(admitted) < 2:
            return next(iter(admitted), None)
        given = self._counted[self._number - 1]
        return min(
            admitted, key=lambda each: self._lacks(self.asked, given, *([] if self.has_approved(each) else [each]))
        )

    def approver_in(self, stages: Sequence[Stage], user: User) -> Approver | None:
        admitted = (each for each in _capacities(user) if any(self.admits(each, stage) for stage in stages))
        return next(admitted, None)

    def approvals(self) -> list[Decision]:
        return [decision for decision, _ in chain(*self._counted)]

    def standing_of(self, user: User) -> Decision | None:
        """Their approval of this revision, even if it counts for nothing now that they have lost a right."""
        return next((decision for decision, _ in self._given if decision.by == user), None)

    def after(self, decision: Decision) -> "Quorum":
        """The quorum once `decision` is stored. It replaces any approval that the same person had given."""
        later = Quorum(self.request, self.requirements)
        others = [each for each in self._given if each[0].by != decision.by]
        later._given = [*others, _approval(decision)] if decision.counts else others
        return later

    def has_approved(self, approver: Approver) -> bool:
        return _overlaps(approver, chain(*self._counted))

    def has_no_more_to_give(self, approver: Approver) -> bool:
        """A stage can come to be met with no decision, as by escalating. One of its approvers may then confirm it."""
        *earlier, given = self._counted[: self._number]
        return _overlaps(approver, chain(*earlier)) or (_overlaps(approver, given) and self.missing_in_stage() > 0)

    def needed(self) -> int:
        return approvals_needed(self.requirements) if self.request.kind == Kind.APPROVAL else 1

    def missing(self) -> int:
        return sum(self._lacks(stage, given) for stage, given in zip_longest(self.stages, self._counted, fillvalue=()))

    def missing_in_stage(self) -> int:
        return self._lacks(self.asked, self._counted[self._number - 1])

    def missing_with(self, approver: Approver | None) -> list[int]:
        """In each stage, if theirs were the only approval."""
        first, *later = self.stages
        return [self._lacks(first, (), *filter(None, [approver])), *(self._lacks(stage, ()) for stage in later)]

    def is_met(self) -> bool:
        return bool(self.requirements) and self.missing() == 0

    def would_meet(self, requirements: Sequence[Requirement]) -> bool:
        """Whether the same approvals, in the order in which they were given, meet other requirements."""
        other, given = Quorum(self.request, requirements), iter(self._given)
        used: list[Approval] = []
        for stage in other.stages:
            start = len(used)
            while other._lacks(stage, used[start:]):
                fitting = (each for each in given if other.admits(each[1], stage) and not _overlaps(each[1], used))
                if not (approval := next(fitting, None)):
                    return False
                used.append(approval)
        return True

    def eligible(self) -> QuerySet[User]:
        """Everyone who may decide it now. It asks in SQL what `admits` does, since there may be thousands."""
        if self.request.kind == Kind.RECOVERY:
            return User.objects.active(Role.OPERATOR)
        own = Q(is_active=True)
        if not all(requirement.allow_starter for requirement in self.requirements):
            own &= ~Q(username__in=self.request.all_starters)
        if not any(requirement.admits(()) for requirement in self.asked):
            teams = [team for each in self.asked for team in (each.team, each.escalate_to) if each.admits({team})]
            own &= Q(pk__in=User.objects.memberships().filter(team__name__in=teams).values("user"))
        stand_ins = StandIn.objects.current().select_related("away", "deputy")
        deputies = [each.deputy_id for each in stand_ins if self.admits(Approver(each.deputy, each))]
        return User.objects.with_role(Role.REVIEWER).filter(own | Q(pk__in=deputies))

    def eligible_names(self) -> list[str]:
        is_for_anyone = any(each.admits(()) for each in self.asked) and all(
            each.allow_starter for each in self.requirements
        )
        if is_for_anyone and self.request.kind != Kind.RECOVERY:  # and a stand-in must be a reviewer too
            return sorted(User.objects.reviewer_names())
        return sorted(self.eligible().order_by().values_list("username", flat=True))

    def _lacks(self, stage: Stage, approvals: Sequence[Approval], *more: Approver) -> int:
        """How many more people it takes."""
        seats, given = _seats(stage), [*(approver for _, approver in approvals), *more]
        fits = [[all(self._accepts(each, person) for each in seat) for seat in seats] for person in given]
        from_anyone = (
            each.approvals - sum(self._accepts(each, person) for person in given) for each in stage if not each.team
        )
        return max(len(seats) - _most_seated(fits), *from_anyone, 0)

    def _accepts(self, requirement: Requirement, approver: Approver) -> bool:
        return requirement.admits(self._teams_of(approver)) and not (requirement.passkey and approver.is_unsigned)

    @property
    def _number(self) -> int:
        return self.progress.number if self.progress else 1

    @property
    def _by_team(self) -> bool:
        return any(requirement.team for requirement in self.requirements)

    def _teams_of(self, approver: Approver) -> set[str]:
        return approver.teams if self._by_team else set()

    @cached_property
    def _given(self) -> list[Approval]:
        decisions = rows.select(Decision, request_id=self.request.pk, revision=self.request.revision, counts=True)
        for decision in decisions:
            decision.request, decision.by = self.request, rows.get(User, decision.by_id)
        return [_approval(each) for each in sorted(decisions, key=attrgetter("pk"))]

    @cached_property
    def _counted(self) -> list[list[Approval]]:
        """For each stage up to the first that is not met: the approvals that were given in its turn."""
        counted: list[list[Approval]] = []
        opened_by = 0
        for number, stage in enumerate(self.stages, 1):
            counted.append(given := [])
            for decision, approver in self._given:
                is_in_turn = (decision.stage or 1) == number and decision.pk > opened_by
                if is_in_turn and self.admits(approver, stage) and not _overlaps(approver, chain(*counted)):
                    given.append((decision, approver))
            if number == len(self.stages) or self._lacks(stage, given):
                break
            opened_by = next(each.pk for at, (each, _) in enumerate(given, 1) if not self._lacks(stage, given[:at]))
        return counted


def _approval(decision: Decision) -> Approval:
    return decision, Approver(decision.by, decision.stand_in, is_unsigned=not decision.passkey_id)


def _capacities(user: User) -> list[Approver]:
    return [Approver(user), *(Approver(user, each) for each in user.standing_in.current().select_related("away"))]


def _overlaps(approver: Approver, approvals: Iterable[Approval]) -> bool:
    """One person is one approval, whether they gave it or it was given for them."""
    return any(approver.people & other.people for _, other in approvals)


def approvals_needed(requirements: Sequence[Requirement]) -> int:
    """How many people it takes at the least."""
    return sum(max(len(_seats(stage)), _from_anyone(stage)) for stage in in_stages(requirements))


def _from_anyone(requirements: Sequence[Requirement]) -> int:
    return max((requirement.approvals for requirement in requirements if not requirement.team), default=0)


def _seats(requirements: Sequence[Requirement]) -> list[list[Requirement]]:
    """Each team has seats of its own. Rules that name the same team share them."""
    named = sorted((each for each in requirements if each.team), key=lambda each: each.team)
    seats = []
    for _, group in groupby(named, key=lambda each: each.team):
        sharing = list(group)
        for index in range(max(each.approvals for each in sharing)):
            seats.append([each for each in sharing if each.approvals > index])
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
