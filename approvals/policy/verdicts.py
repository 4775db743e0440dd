"""What the rules say of one call."""

import json
import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from typing import Any

from approvals.core import rows
from approvals.core.budget import Budget, Spent
from approvals.core.transactions import Outdated
from approvals.policy import labels, totals
from approvals.policy.limits import Limit, Share
from approvals.policy.models import Effect, Rule
from approvals.policy.readings import Found

logger = logging.getLogger(__name__)

STEPS = 300_000
"""For all the rules together, on one call."""


@dataclass(frozen=True)
class Facts:
    """All that a rule can ask about a call. The JSON texts are parsed once, and only if a rule names the tool."""

    tool: str
    arguments: str
    context: str
    agent: str
    starters: Sequence[str]
    schema: str = "{}"

    @cached_property
    def values(self) -> dict[str, Any]:
        """As limits read them. The requester is the person on whose behalf it was started, if there is one."""
        parsed = {"args": json.loads(self.arguments), "context": json.loads(self.context)}
        return parsed | {"agent": self.agent, "requester": self.starters[-1] if self.starters else None}

    @cached_property
    def fields(self) -> Found:
        return Found(self.values | {"requester": list(self.starters) or None})

    @cached_property
    def parameters(self) -> dict[str, Any]:
        return dict(json.loads(self.schema))


Totals = Callable[[Limit, str], Decimal]
"""How much of a limit is used, in the total that has a given key."""


@dataclass(frozen=True)
class Count:
    """A call's share of one limit of a rule whose tool and conditions it meets, and what was used before it."""

    rule: Rule
    share: Share
    used: Decimal

    @property
    def is_over(self) -> bool:
        return self.share.is_over(self.used)

    def __str__(self) -> str:
        return labels.overflow(self.rule, self.share, self.used)


@dataclass(frozen=True)
class Verdict:
    effect: Effect
    rules: Sequence[Rule]
    """Those that decided it. With none, it is the tool's default."""
    in_force: frozenset[int | None]
    """The ids of all the rules that it was worked out from."""
    unchecked: Sequence[Rule] = ()
    """Those of `rules` that apply because the call was too large to check against them."""
    counts: Sequence[Count] = ()
    """What a claim adds to the totals, whichever rules decided it."""

    @property
    def overflows(self) -> list[Count]:
        """The limits that are part of why the call is blocked, or goes to a person."""
        over = [count for count in self.counts if count.is_over and self.effect != Effect.ALLOW]
        return [count for count in over if count.rule in self.rules or not self.rules]

    @property
    def citations(self) -> list[dict[str, str | int]]:
        return [rule.citation for rule in self.rules]

    @property
    def names(self) -> str:
        names = " and ".join(f"“{rule.name}”" for rule in self.rules)
        if self.overflows:
            names += f" (past {', and '.join(labels.bound(count.share.limit) for count in self.overflows)})"
        return f"{names} (the call is too large to check against every rule)" if self.unchecked else names

    def confirm(self) -> None:
        """Under the audit lock, in place of evaluating there. A rule never changes: each version is a new row.

        Totals change only under that lock, so a claim that follows this in the same transaction cannot pass a limit.
        """
        if {id for id, *_ in _versions_in_force()} != self.in_force:
            raise Outdated
        for count in self.counts:
            if count.is_over != count.share.is_over(totals.used(count.share.limit, count.share.total)):
                raise Outdated


def evaluate(
    facts: Facts, *, needs_approval: bool, rules: Iterable[Rule] | None = None, used: Totals | None = totals.used
) -> Verdict:
    """Any block wins; else every review applies; else an allow lifts the tool's default.

    With no `used`, the call has been counted already, and is taken to be within every limit.
    """
    rules = list(_read(_versions_in_force()) if rules is None else rules)
    in_force, budget = frozenset(rule.pk for rule in rules), Budget(STEPS)
    counts: list[Count] = []
    verdict = None
    for effect in (Effect.BLOCK, Effect.REVIEW, Effect.ALLOW):
        deciding, unchecked = [], []
        # Once it is decided, a rule matters only for what its limits count.
        for rule in (rule for rule in rules if rule.effect == effect and (rule.counters or not verdict)):
            if (answer := _matches(rule, facts, budget)) is False:
                continue
            counts += (own := _counts(rule, facts, used) if used else [])
            if not rule.counters or any(count.is_over for count in own) != (effect == Effect.ALLOW):
                deciding.append(rule)
                unchecked += [rule] if answer is None else []
        if deciding and not verdict:
            verdict = Verdict(effect, deciding, in_force, unchecked)
    needs_approval = needs_approval or any(count.is_over for count in counts)
    verdict = verdict or Verdict(Effect.REVIEW if needs_approval else Effect.ALLOW, (), in_force)
    return replace(verdict, counts=counts)


def _versions_in_force() -> tuple[tuple[int, object, object], ...]:
    """With the key and the time, since a database that is restored or emptied gives ids out again."""
    query = "SELECT id, key, created_at FROM policy_rule_version WHERE retired_at IS NULL ORDER BY id"
    return tuple(rows.fetch(rows.Statement(query)))


@lru_cache(maxsize=1)
def _read(versions: tuple[tuple[int, object, object], ...]) -> Sequence[Rule]:
    """A version never changes, so a process reads the rules again only when other versions are in force.

    All its threads share these instances, so nothing may change one.
    """
    return tuple(Rule.objects.filter(pk__in=[id for id, *_ in versions]).select_related("team", "escalate_to"))


def _counts(rule: Rule, facts: Facts, used: Totals) -> list[Count]:
    shares = [limit.share_of(facts.values) for limit in rule.read_limits()]
    return [Count(rule, share, used(share.limit, share.total) if share.total else Decimal()) for share in shares]


def matches(rule: Rule, facts: Facts) -> bool:
    """Whether the call meets its tool and conditions, whatever its limits say.

    A condition that cannot be evaluated counts against the call: for a block or a review, and not for an allow.
    """
    return _matches(rule, facts, Budget(STEPS)) is not False


def _matches(rule: Rule, facts: Facts, budget: Budget) -> bool | None:
    """None if it matches only because the budget did not cover one of its conditions."""
    if not fnmatchcase(facts.tool, rule.tool):
        return False
    is_allow, is_checked = rule.effect == Effect.ALLOW, True
    try:
        for condition in rule.read_conditions():
            try:
                answers = condition.answers(facts.fields, facts.parameters, budget)
            except Spent:
                answers, is_checked = {None}, False
            if answers != {True} if is_allow else answers <= {False}:
                return False
    except Exception:
        logger.exception("The rule %r cannot be evaluated", rule.name)
        return not is_allow
    return is_checked or None
