"""Warnings about a valid rule that may not do what its author expects."""

import re
from collections.abc import Iterator
from decimal import Decimal
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import combinations, islice, product

from approvals.accounts import passkeys
from approvals.accounts.models import Role, Team, User
from approvals.policy.catalogue import KnownTool
from approvals.policy.conditions import ORDERINGS, Condition
from approvals.policy.labels import counted, field_label, is_glob
from approvals.policy.models import Effect, Rule
from approvals.policy.readings import Readings, as_number, as_time

IF_MISSING: dict[str, str] = {
    Effect.ALLOW: "the rule never allows its calls",
    Effect.REVIEW: "that condition holds of all its calls",
    Effect.BLOCK: "that condition holds of all its calls",
}
CURRENCY = re.compile(r"currenc|(^|[._])(ccy|curr?)([._]|$)", re.I)
MAX_CHAINS = 200
"""How many combinations of rules in different stages are tried against the people there are."""


class Coverage:
    """Roughly which calls a rule covers, in a form that is quick to compare with that of every other rule."""

    def __init__(self, rule: Rule) -> None:
        self.rule, self.is_glob = rule, is_glob(rule.tool)
        self.choices: dict[str, set[object]] = {}
        self.floors: dict[str, tuple[Decimal, int]] = {}
        self.ceilings: dict[str, tuple[Decimal, int]] = {}
        """Each bound is a number and an offset: 1 or -1 if the bound excludes the number itself, else 0."""
        for each in rule.read_conditions():
            if each.op in ("eq", "in"):
                options = Readings(each.value if each.op == "in" else [each.value])
                self.choices[each.field] = {*options.by_key, *(option.value for option in options.all)}
            elif each.op in ORDERINGS and (number := as_number(each.value)) is not None:
                bounds = self.floors if each.op in ("gt", "gte") else self.ceilings
                bounds[each.field] = number, {"gt": 1, "lt": -1}.get(each.op, 0)

    def overlaps(self, other: "Coverage") -> bool:
        """Whether one call could match both rules. True if that cannot be determined."""
        for field, options in self.choices.items():
            if options.isdisjoint(other.choices.get(field, options)):
                return False
        for low, high in ((self, other), (other, self)):
            for field, floor in low.floors.items():
                if floor > high.ceilings.get(field, floor):
                    return False
        if self.is_glob == other.is_glob:
            return self.is_glob or self.rule.tool == other.rule.tool
        return fnmatchcase(self.rule.tool, other.rule.tool) or fnmatchcase(other.rule.tool, self.rule.tool)


class ReviewSetup:
    """The reviewers, and the review rules in force. Each is read once, however many rules are checked."""

    def __init__(self) -> None:
        self._people: dict[Team | None, set[int]] = {}

    def reviewers(self, team: Team | None, escalate_to: Team | None = None) -> set[int]:
        """The ids of the active reviewers in either team. With no `team`, those of all active reviewers."""
        if team not in self._people:
            people = User.objects.active(Role.REVIEWER)
            if team:
                people = people.filter(pk__in=User.objects.memberships().filter(team=team).values("user"))
            self._people[team] = set(people.values_list("pk", flat=True))
        return self._people[team] | self.reviewers(escalate_to) if escalate_to else self._people[team]

    @cached_property
    def passkey_holders(self) -> set[int]:
        return set(passkeys.usable().values_list("user", flat=True))

    @cached_property
    def reviews(self) -> dict[tuple[int, object], list[Coverage]]:
        """The review rules in force, grouped by their stage and what they demand."""
        found: dict[tuple[int, object], list[Coverage]] = {}
        for rule in Rule.objects.in_force().filter(effect=Effect.REVIEW):
            found.setdefault((rule.stage, (rule.team_id, rule.escalate_to_id, rule.approvals)), []).append(
                Coverage(rule)
            )
        return found


def cautions(rule: Rule, known: list[KnownTool], setup: ReviewSetup | None = None) -> list[str]:
    tools = [tool for tool in known if fnmatchcase(tool.name, rule.tool)]
    found = [
        *_missing_fields(rule, tools),
        *_impossible_values(rule, tools),
        *_times_without_zone(rule, tools),
        *_limit_cautions(rule, tools),
    ]
    if not tools:
        found.append(f"No known tool matches {rule.tool}, so check its spelling. Names are case-sensitive.")
    if rule.effect == Effect.ALLOW:
        found += _allow_cautions(rule, tools)
    if rule.effect == Effect.REVIEW:
        setup = setup or ReviewSetup()
        found += [*_quorum_cautions(rule, setup), *_stage_cautions(rule, setup)]
    return found


def _missing_fields(rule: Rule, tools: list[KnownTool]) -> Iterator[str]:
    for field in dict.fromkeys(each.field for each in rule.read_conditions() if each.field.startswith("args.")):
        if lacking := [tool for tool in tools if tool.schema and not _has_field(tool, field)]:
            which = "it has" if len({tool.name for tool in lacking}) == 1 else "each has"
            yield f"{_names(lacking)}: {which} no value at {field_label(field)}, so {IF_MISSING[rule.effect]}."


def _impossible_values(rule: Rule, tools: list[KnownTool]) -> Iterator[str]:
    for condition in rule.read_conditions():
        choices = [tool.fields.get(condition.field, {}).get("enum") for tool in tools]
        if condition.op in ("eq", "ne", "in") and choices and all(choices):
            offered = dict.fromkeys(str(choice) for each in choices for choice in each or ())
            for value in condition.value if condition.op == "in" else [condition.value]:
                if isinstance(value, str) and value not in offered:
                    yield f"{field_label(condition.field)} is never “{value}”. It is one of: {', '.join(offered)}."


def _times_without_zone(rule: Rule, tools: list[KnownTool]) -> Iterator[str]:
    for condition in rule.read_conditions():
        formats = {tool.fields.get(condition.field, {}).get("format") for tool in tools}
        if "date-time" in formats and (bound := as_time(condition.value)) and not bound.tzinfo:
            yield (
                f"{condition.value} has no time zone, so it cannot be compared with a time that has one. "
                f"For UTC, write {bound.isoformat(timespec='minutes')}Z."
            )


def _limit_cautions(rule: Rule, tools: list[KnownTool]) -> Iterator[str]:
    limits = rule.read_limits()
    named = dict.fromkeys(field for limit in limits for field in (limit.sum, *limit.by) if field)
    for field in (field for field in named if field.startswith("args.")):
        result = "so every such call counts as past the limit"
        label = field_label(field)
        if lists := [tool for tool in tools if field in tool.lists]:
            yield f"{_names(lists)}: {label} is a list or inside one, and a limit needs one value, {result}."
        if lacking := [tool for tool in tools if tool.schema and not _has_field(tool, field)]:
            yield f"{_names(lacking)}: there is no value at {label}, {result}."
    if not (sums := [limit for limit in limits if limit.sum]):
        return
    fixed = {
        each.field for each in rule.read_conditions() if each.op == "eq" or (each.op == "in" and len(each.value) == 1)
    }
    currencies = dict.fromkeys(
        field
        for tool in tools
        for field, schema in tool.fields.items()
        if CURRENCY.search(field) and field not in fixed and "const" not in schema and len(schema.get("enum", ())) != 1
    )
    mixed = ((limit.sum, field) for limit in sums for field in currencies if field not in (limit.sum, *limit.by))
    for summed, field in dict.fromkeys(mixed):
        yield (
            f"The total of {field_label(summed or '')} could mix currencies, and nothing is converted. "
            f"Keep a total for each {field_label(field)}, or add a condition that {field_label(field)} is one value."
        )


def _has_field(tool: KnownTool, field: str) -> bool:
    open_ended = [name for name, schema in tool.fields.items() if schema.get("type", "object") == "object"]
    return field in tool.fields or any(field.startswith(f"{name}.") for name in open_ended)


def _allow_cautions(rule: Rule, tools: list[KnownTool]) -> Iterator[str]:
    if is_glob(rule.tool):
        gated = [tool for tool in tools if tool.needs_approval]
        today = f"lifts the approval from {_names(gated)}, and" if gated else "lifts the approval"
        yield f"{rule.tool} {today} from any tool added later whose name matches."
    conditions = rule.read_conditions()
    summed = {limit.sum for limit in rule.read_limits()}  # a negative number counts as past the limit
    for condition in conditions:
        if condition.op == "glob" and (example := _unintended_match(condition.value)):
            yield f"A * matches anything, so “{condition.value}” also allows “{example}”."
        if condition.field not in summed and _has_no_floor(condition, conditions, tools):
            name = field_label(condition.field)
            yield f"The rule allows any negative number too. To stop that, add “{name} is at least 0”."


def _unintended_match(pattern: str) -> str | None:
    """A value that matches, and that the author is unlikely to have had in mind."""
    if "*" not in pattern or "[" in pattern:
        return None
    if re.match(r"\*@", pattern):
        pattern = pattern.replace("*", "outsider@elsewhere.test, someone", 1)
    elif re.search(r"/\*$", pattern):
        pattern = pattern[:-1] + "../../elsewhere"
    else:
        pattern = re.sub(r"(?<=.)\*$", ".elsewhere.test", re.sub(r"^\*", "not-", pattern))
    return pattern.replace("*", "anything").replace("?", "x")


def _has_no_floor(condition: Condition, conditions: list[Condition], tools: list[KnownTool]) -> bool:
    if condition.op not in ("lt", "lte") or as_number(condition.value) is None:
        return False
    if any(other.field == condition.field and other.op in ("gt", "gte", "eq", "in") for other in conditions):
        return False
    schemas = [tool.fields[condition.field] for tool in tools if condition.field in tool.fields]
    return any(not {"minimum", "exclusiveMinimum"} & schema.keys() for schema in schemas)


def _quorum_cautions(rule: Rule, setup: ReviewSetup) -> Iterator[str]:
    count, where = len(setup.reviewers(rule.team)), f"in {rule.team}" if rule.team else "in all"
    there = f"There {'is' if count == 1 else 'are'} {counted(count, 'active reviewer')} {where}"
    if count < rule.approvals:
        until = " until it escalates" if len(setup.reviewers(rule.team, rule.escalate_to)) >= rule.approvals else ""
        yield f"{there}, and the rule needs {rule.approvals}. No such call could be approved{until}."
    elif count == rule.approvals and not rule.allow_starter:
        yield f"{there}, and the rule needs {rule.approvals}. That is too few for a run that one of them starts."
    if rule.escalate_to and not setup.reviewers(rule.escalate_to):
        yield f"There is no active reviewer in {rule.escalate_to}, so escalating reaches nobody."
    if rule.passkey and (obstacle := passkeys.Site.here().obstacle):
        yield f"No such call could be approved. {obstacle}"
    elif rule.passkey and (holders := len(setup.reviewers(rule.team) & setup.passkey_holders)) < rule.approvals:
        yield (
            f"{counted(holders, 'active reviewer')} {where} {'has' if holders == 1 else 'have'} a passkey, and the "
            f"rule needs {rule.approvals}. People add one on their account page."
        )


def _stage_cautions(rule: Rule, setup: ReviewSetup) -> Iterator[str]:
    # For each other stage, the rules that could apply beside this one: one for each demand that they make.
    beside: dict[int, list[Coverage]] = {}
    own = Coverage(rule)
    for (stage, _), alike in setup.reviews.items():
        overlapping = (other for other in alike if own.overlaps(other) and other.rule.key != rule.key)
        if stage != rule.stage and (other := next(overlapping, None)):
            beside.setdefault(stage, []).append(other)
    if rule.stage > 1 and not any(stage < rule.stage for stage in beside):
        yield f"No review in a lower stage covers these calls, so stage {rule.stage} opens at once."

    rule_sets = (
        others
        for size in range(1, len(beside) + 1)
        for stages in combinations(beside.values(), size)
        for others in product(*stages)
    )
    for others in islice(rule_sets, MAX_CHAINS):
        chain = [rule, *(other.rule for other in others)]
        pools = [setup.reviewers(each.team, each.escalate_to) for each in chain]
        count, needed = len(set().union(*pools)), sum(each.approvals for each in chain)
        # A rule that cannot be met by itself has its own caution.
        each_can_be_met = all(len(pool) >= each.approvals for pool, each in zip(pools, chain, strict=True))
        if count < needed and each_can_be_met and all(a.overlaps(b) for a, b in combinations(others, 2)):
            names = " and ".join(f"“{each}” (stage {each.stage})" for each in chain[1:])
            yield (
                f"Together with {names} it takes {needed} different people, since one person approves only once. "
                f"Their teams have {counted(count, 'active reviewer')} in all, so such a call could not be approved."
            )
            return


def _names(tools: list[KnownTool]) -> str:
    return ", ".join(dict.fromkeys(tool.name for tool in tools))
