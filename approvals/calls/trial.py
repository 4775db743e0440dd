"""Trying rules on history: what would have become of past calls under them, and under the rules now in force.

Limits are replayed in time order from zero, separately for each set of rules. The live totals are never read.
"""

import heapq
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import count, islice

from approvals.calls.models import DENIALS, Call, Choice, Decision, Kind, Request, State
from approvals.policy import catalogue
from approvals.policy.catalogue import PastCall
from approvals.policy.limits import EXACT, Limit
from approvals.policy.models import Effect, Rule
from approvals.policy.verdicts import Verdict, evaluate, matches

MAX_CALLS = 20_000
EFFECT_WORDS: dict[str, str] = {Effect.ALLOW: "allowed", Effect.REVIEW: "reviewed", Effect.BLOCK: "blocked"}


@dataclass(frozen=True)
class Overruled:
    """A call that a person denied or changed, and that would have run as it was."""

    decision: Decision
    arguments: str


@dataclass
class Trial:
    examined: int = 0
    since: datetime | None = None
    effects: Counter[str] = field(default_factory=Counter)
    """Counts the calls that the change affects, by the effect that all the new rules together would have had."""
    changes: Counter[tuple[str, str]] = field(default_factory=Counter)
    """Counts the calls whose effect would change, by (effect today, effect under the new rules)."""
    overruled: list[Overruled] = field(default_factory=list)

    @property
    def touched(self) -> int:
        return self.effects.total()

    @property
    def is_cut_short(self) -> bool:
        return self.examined == MAX_CALLS


def try_on_history(new: Rule | None, *, replacing: Rule | None = None) -> Trial:
    """With no `new`, it tries removing `replacing`. Nothing is saved."""
    return try_rules([rule for rule in Rule.objects.in_force() if rule != replacing] + ([new] if new else []))


def try_rules(then: list[Rule]) -> Trial:
    """Try a whole set of rules in place of those in force. Unchanged ones are the saved rows; others are unsaved."""
    today = list(Rule.objects.in_force())
    in_both = {rule.pk for rule in today} & {rule.pk for rule in then}
    changed = [rule for rule in today + then if rule.pk not in in_both]
    limited = [rule for rule in today + then if rule.counters] if changed else []
    trial, refusals = Trial(), _refusals()
    calls = []
    for call in islice(_past_calls(), MAX_CALLS):
        trial.examined, trial.since = trial.examined + 1, call.at
        # A call that no changed rule touches can still fill a limit. An edit may have brought it under one.
        if call.id in refusals or any(matches(rule, call.facts) for rule in changed + limited):
            calls.append(replace(call, facts=replace(call.facts)))  # without its parsed values, which are large

    calls.sort(key=lambda call: call.at, reverse=True)  # a catalogue goes by runs, whose calls interleave
    actuals = _what_happened(calls) if limited else {}
    old, new = Replay(today), Replay(then)
    while calls:
        call = calls.pop()
        actual = actuals.get(call.id, Actual())
        decisions = [Decision.objects.select_related("by", "request").get(pk=pk) for pk in refusals.get(call.id, ())]
        if edits := [each for each in decisions if each.action == Choice.EDIT]:
            # An outside agent's call is read from its request, where an edit has replaced what was proposed.
            call = replace(call, facts=replace(call.facts, arguments=edits[-1].old_arguments))
        for decision in decisions:
            arguments = decision.old_arguments if decision.action == Choice.EDIT else decision.request.arguments
            refused = replace(call, facts=replace(call.facts, arguments=arguments))
            if new.judge(refused).effect == Effect.ALLOW and (
                any(matches(rule, refused.facts) for rule in changed) or old.judge(refused).effect != Effect.ALLOW
            ):
                trial.overruled.append(Overruled(decision, arguments))
        before, after = old.play(call, actual), new.play(call, actual)
        if before != after:
            trial.changes[before, after] += 1
        if before != after or any(matches(rule, call.facts) for rule in changed):
            trial.effects[after] += 1
    trial.overruled.reverse()
    return trial


@dataclass
class Actual:
    """What really happened to a past call."""

    claimed: PastCall | None = None
    """The call with the time and the arguments of its claim, if it had one."""
    was_held: bool = False
    """A rule blocked it, or a person was asked. Otherwise, if it did not run, no rule would have made it."""


def _what_happened(calls: list[PastCall]) -> dict[str, Actual]:
    """By call id. A call that an operator found to have taken no effect is left out, and so never counts."""
    actuals = {call.id: Actual(call if call.has_started else None) for call in calls}
    for start in range(0, len(calls), catalogue.ROWS_AT_ONCE):
        batch = {call.id: call for call in calls[start : start + catalogue.ROWS_AT_ONCE]}
        approvals = Request.objects.filter(call__in=batch, kind=Kind.APPROVAL)
        asked = approvals.filter(requirements__approvals__gt=0).values_list("call", flat=True)
        blocked = Call.objects.filter(pk__in=batch, state=State.BLOCKED).values_list("pk", flat=True)
        for call_id in [*asked, *blocked]:
            actuals[call_id].was_held = True
        for call_id, at, arguments in approvals.exclude(claimed_at=None).values_list("call", "claimed_at", "arguments"):
            call = batch[call_id]
            actuals[call_id].claimed = replace(call, at=at or call.at, facts=replace(call.facts, arguments=arguments))
        undone = Decision.objects.filter(request__call__in=batch, action=Choice.MARK_FAILED)
        for call_id in undone.values_list("request__call", flat=True):
            actuals.pop(call_id, None)
    return actuals


class Replay:
    """One set of rules, with the totals that past calls would have built up under it. Give it calls oldest first."""

    def __init__(self, rules: list[Rule]) -> None:
        self._rules = rules
        self._running: dict[str, list[tuple[datetime, Decimal]]] = {}
        """For each total, the time of each claim and the sum up to it."""
        self._approved: list[tuple[datetime, int, PastCall]] = []
        """A heap of the claims that come later than their calls, because people took their time."""
        self._order = count()

    def judge(self, call: PastCall) -> Verdict:
        while self._approved and self._approved[0][0] <= call.at:
            claim = heapq.heappop(self._approved)[2]
            if (verdict := self._evaluate(claim)).effect != Effect.BLOCK:
                self._count(verdict, claim.at)
        return self._evaluate(call)

    def play(self, call: PastCall, actual: Actual) -> Effect:
        """An allowed call is claimed at once, as proposed. A reviewed one is claimed only if, and as, it really was."""
        verdict = self.judge(call)
        if verdict.effect == Effect.ALLOW and (actual.claimed or actual.was_held):
            self._count(verdict, call.at)
        elif verdict.effect == Effect.REVIEW and actual.claimed:
            heapq.heappush(self._approved, (actual.claimed.at, next(self._order), actual.claimed))
        return verdict.effect

    def _evaluate(self, call: PastCall) -> Verdict:
        def used(limit: Limit, total: str) -> Decimal:
            if not (claims := self._running.get(total)):
                return Decimal()
            gone = bisect_right(claims, call.at - timedelta(seconds=limit.window), key=lambda claim: claim[0])
            return EXACT.subtract(claims[-1][1], claims[gone - 1][1] if gone else 0)

        return evaluate(call.facts, needs_approval=call.needs_approval, rules=self._rules, used=used)

    def _count(self, verdict: Verdict, at: datetime) -> None:
        for total, amount in {each.share.total: each.share.amount for each in verdict.counts}.items():
            if total:
                claims = self._running.setdefault(total, [])
                claims.append((at, EXACT.add(claims[-1][1] if claims else 0, amount)))


def _past_calls() -> Iterator[PastCall]:
    return heapq.merge(*(each.calls() for each in catalogue.registered), key=lambda call: call.at, reverse=True)


def _refusals() -> dict[str, list[int]]:
    decisions = Decision.objects.filter(action__in=[*DENIALS, Choice.EDIT], request__kind=Kind.APPROVAL)
    found: dict[str, list[int]] = {}
    for call_id, pk in decisions.order_by("-id").values_list("request__call_id", "pk")[: 2 * MAX_CALLS]:
        found.setdefault(call_id, []).append(pk)
    return found
