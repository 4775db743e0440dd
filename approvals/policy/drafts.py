"""Validates a submitted rule, reporting each problem by its field."""

import re
from collections.abc import Iterator, Mapping
from copy import copy
from datetime import datetime, time
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictBool, StringConstraints, ValidationError

from approvals.accounts.models import Team
from approvals.core import canonical
from approvals.core.errors import Invalid
from approvals.core.input import Body
from approvals.policy.conditions import ORDERINGS
from approvals.policy.models import Effect, Rule
from approvals.policy.readings import as_number, as_time

MAX_CONDITIONS = 20
MAX_LIMITS = 5
MAX_STAGE = 5
MAX_VALUE = 20_000
YEAR = 366 * 86_400
FIELD = re.compile(r"agent|requester|(args|context)(\.[^.\s]+( [^.\s]+)*)+")
FOR_REVIEW_ONLY = (
    "stage",
    "team",
    "approvals",
    "allow_starter",
    "batch",
    "passkey",
    "expires_in",
    "escalate_after",
    "escalate_to",
)

Line = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]*$")
]
Seconds = Annotated[int, Field(strict=True, ge=1, le=YEAR)]
Problems = Iterator[tuple[str, str]]

_VALID_RULE = {"name": "-", "tool": "-", "effect": Effect.REVIEW}
_VALID_ITEMS = {"conditions": {"field": "agent", "op": "eq", "value": ""}, "limits": {"max": 1, "window": 1}}
_TOO_LONG = 10**4300  # for Python to write it out


class ConditionDraft(Body):
    field: Line = Field(description="`args.NAME`, dotted further down; `context.NAME`; `agent`; or `requester`.")
    op: Literal["eq", "ne", "gt", "gte", "lt", "lte", "in", "glob"]
    value: Any

    def problems(self) -> Problems:
        if not FIELD.fullmatch(self.field):
            yield "field", "Use args.NAME, context.NAME, agent or requester."
        elif self.op in ORDERINGS and "." not in self.field:
            yield "op", f"The {self.field} is a name, so it cannot be more or less than something."
        if problem := self._value_problem():
            yield "value", problem

    def _value_problem(self) -> str | None:
        value = self.value
        items = value if isinstance(value, list) else [value]
        if any(map(_is_unusable_number, items)):
            return "Give a finite number, with fewer digits or a smaller exponent."
        if self.op in ORDERINGS:
            readable = as_number(value) is not None or as_time(value) is not None
            return None if readable else "Give a number such as 1500.50, or a date such as 2030-01-31."
        if any(isinstance(each, datetime | time) for each in items):
            return "Put the time in quotes, as the call spells it. Only gt, gte, lt and lte compare times by value."
        if self.op == "glob" and not (isinstance(value, str) and value):
            return "Give a pattern such as *@example.com."
        if self.op == "in" and not (isinstance(value, list) and value):
            return "Give a list of at least one value."
        options = value if self.op == "in" else [value]
        if not all(isinstance(option, str | int | float | Decimal | None) for option in options):
            return "Compare with text, a number, true, false or null. For several values, use `in` with a list."
        return f"Shorten it to {MAX_VALUE:,} characters." if len(canonical.dumps(value)) > MAX_VALUE else None


class LimitDraft(Body):
    max: Any = Field(description="A number, or a decimal as text. The total may reach it, and not pass it.")
    window: Seconds = Field(description="The total is over the last so many seconds.")
    sum: Line | None = Field(None, description="A field such as `args.amount`. Without it, calls are counted.")
    by: list[Line] = Field([], max_length=5, description="Fields. Each combination of their values has its own total.")

    def problems(self) -> Problems:
        number = None if _is_unusable_number(self.max) else as_number(self.max)
        if number is None or not 0 <= number < 10**30:
            yield "max", "Give a number such as 500 or 99.95, zero or more."
        elif not self.sum and number != number.to_integral_value():
            yield "max", "Give a whole number of calls, or name a field to add up in `sum`."
        if self.sum and not (FIELD.fullmatch(self.sum) and "." in self.sum):
            yield "sum", "Use args.NAME or context.NAME."
        if not all(map(FIELD.fullmatch, self.by)):
            yield "by", "Use args.NAME, context.NAME, agent or requester."
        elif len(set(self.by)) < len(self.by):
            yield "by", "Name each field once."


class RuleDraft(Body):
    name: Line
    tool: Line = Field(description="A tool's name, or a glob such as `refund_*`.")
    effect: Effect
    conditions: list[ConditionDraft] = Field([], max_length=MAX_CONDITIONS, description="All must hold.")
    limits: list[LimitDraft] = Field(
        [],
        max_length=MAX_LIMITS,
        description="An `allow` matches only within all of them; a `review` or a `block` only past one.",
    )
    stage: Annotated[int, Field(strict=True, ge=1, le=MAX_STAGE)] = Field(
        1, description="A review's stage opens once every lower one is met."
    )
    team: Line | None = Field(None, description="With none, any reviewer.")
    approvals: Annotated[int, Field(strict=True, ge=1, le=20)] = 1
    allow_starter: StrictBool = True
    batch: StrictBool = Field(True, description="False keeps its requests out of batch decisions.")
    passkey: StrictBool = Field(False, description="True counts an approval only if a passkey signed it.")
    expires_in: Seconds | None = None
    escalate_after: Seconds | None = None
    escalate_to: Line | None = Field(None, description="A team that may decide too, after `escalate_after` seconds.")

    @classmethod
    def read(cls, data: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise Invalid.in_fields({".".join(map(str, each["loc"])): each["msg"] for each in error.errors()}) from None

    @classmethod
    def all_problems(cls, data: Mapping[str, Any]) -> dict[str, str]:
        """All problems, by field. Unlike `read`, it replaces a malformed field with a valid one and checks the rest."""
        try:
            return dict(cls.model_validate(data)._problems())
        except ValidationError as error:
            errors = error.errors()
        found, rest = {}, {key: copy(value) for key, value in data.items()}
        for each in errors:
            path = each["loc"]
            found[".".join(map(str, path))] = each["msg"]
            if each["type"] == "extra_forbidden":
                model = cls if len(path) == 1 else ConditionDraft if path[0] == "conditions" else LimitDraft
                found[".".join(map(str, path))] = f"There is no such key. Use one of: {', '.join(model.model_fields)}."
            if not path:
                return found
            if len(path) > 1:
                rest[str(path[0])][path[1]] = _VALID_ITEMS[str(path[0])]
            else:
                rest.pop(str(path[0]), None)
        others = cls.model_validate(_VALID_RULE | rest)._problems()
        return found | {field: why for field, why in others if field not in found}

    def as_rule(self) -> Rule:
        """Builds an unsaved rule. Raises Invalid with the problems by field."""
        if problems := dict(self._problems()):
            raise Invalid.in_fields(problems)
        conditions = canonical.dumps([dict(condition) for condition in self.conditions])
        teams = {field: _team(getattr(self, field)) for field in ("team", "escalate_to")}
        limits = canonical.dumps([dict(limit) for limit in self.limits])
        fields = {field: getattr(self, field) for field in RuleDraft.model_fields}  # a subclass may have more
        rule = Rule(**{**fields, **teams, "conditions": conditions, "limits": limits})
        rule.count_on_from(None)
        return rule

    def _problems(self) -> Problems:
        if not re.fullmatch(r"[^\s,|]+", self.tool):
            yield "tool", "Give one tool's name, or one glob such as refund_*. For a second tool, add a second rule."
        for index, condition in enumerate(self.conditions):
            yield from ((f"conditions.{index}.{field}", why) for field, why in condition.problems())
        for index, limit in enumerate(self.limits):
            yield from ((f"limits.{index}.{field}", why) for field, why in limit.problems())
        if self.effect == Effect.REVIEW:
            yield from self._review_problems()
        else:
            changed = (
                field for field in FOR_REVIEW_ONLY if getattr(self, field) != RuleDraft.model_fields[field].default
            )
            yield from ((field, "Only a review rule has this. Leave it out.") for field in changed)

    def _review_problems(self) -> Problems:
        for field in ("team", "escalate_to"):
            if (name := getattr(self, field)) and not _team(name):
                known = ", ".join(Team.objects.values_list("name", flat=True)[:30]) or "none yet"
                yield field, f"There is no team named {name!r}. Teams: {known}."
        if self.escalate_to and not self.escalate_after:
            yield "escalate_after", "Say after how long it goes to that team."
        if self.escalate_after and not self.escalate_to:
            yield "escalate_to", "Say which team it goes to."
        if self.escalate_to and self.team and self.escalate_to.lower() == self.team.lower():
            yield "escalate_to", "Choose a team other than the one that is asked first."
        if self.escalate_after and self.expires_in and self.escalate_after >= self.expires_in:
            yield "escalate_after", "It would have expired by then. Escalate sooner, or let it expire later."


def _is_unusable_number(value: object) -> bool:
    """A decimal is stored as text, and one such as 1E+99999 would not be read back as a number."""
    if isinstance(value, Decimal):
        return as_number(str(value)) is None
    return isinstance(value, int) and abs(value) >= _TOO_LONG


def _team(name: str | None) -> Team | None:
    return Team.objects.filter(name__iexact=name).first() if name else None
