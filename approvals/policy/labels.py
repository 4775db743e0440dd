"""Describes a rule as a plain-text sentence."""

import json
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from approvals.core.display.values import grouped
from approvals.core.text import clipped
from approvals.policy.conditions import Condition
from approvals.policy.limits import EXACT, Limit, Share
from approvals.policy.models import Effect, Rule
from approvals.policy.readings import as_number, as_time

VERBS = {
    "eq": "is",
    "ne": "is not",
    "gt": "is more than",
    "gte": "is at least",
    "lt": "is less than",
    "lte": "is at most",
    "in": "is one of",
    "glob": "matches",
}
VERBS_OF_TIME = {"gt": "is after", "gte": "is on or after", "lt": "is before", "lte": "is on or before"}
UNITS = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}


def sentence(rule: Rule) -> str:
    conditions = " and ".join(map(_condition, rule.read_conditions()))
    call = f"A call of {_tools(rule.tool)}" + (f" where {conditions}" if conditions else "")
    limits = [bound(limit) for limit in rule.read_limits()]
    if rule.effect == Effect.ALLOW:
        within = f", up to {', and '.join(limits)}. Past that it goes to a person" if limits else ""
        return f"{call} runs without approval{within}."
    if limits:
        call = f"Past {', or '.join(limits)}, a{call[1:]}"
    return f"{call} is blocked." if rule.effect == Effect.BLOCK else f"{call} needs {_requirement(rule)}"


def bound(limit: Limit) -> str:
    """A limit in words, such as "a total amount of 500 in 1 day for each customer"."""
    most = f"a total {field_label(limit.sum)} of {grouped(limit.max)}" if limit.sum else counted(int(limit.max), "call")
    each = f" for each {' and '.join(map(field_label, limit.by))}" if limit.by else ""
    return f"{most} in {span(limit.window)}{each}"


def overflow(rule: Rule, share: Share, used: Decimal) -> str:
    """Which limit a call has met, and how full it is."""
    met = f"“{rule.name}” has a limit: {bound(share.limit)}."
    if share.unreadable:
        needed = "number, zero or more" if share.unreadable == share.limit.sum else "single value"
        return (
            f"{met} This call cannot be held against it, because its {field_label(share.unreadable)} is not a {needed}."
        )
    of_group = f" for {group(share.group)}" if share.group else ""
    after = grouped(EXACT.add(used, share.amount))
    return f"{met} When this was asked it stood at {grouped(used)}{of_group}, and this call would make it {after}."


def group(values: Mapping[str, Any]) -> str:
    return " and ".join(f"{field_label(field)} {clipped(_value(value), 100)}" for field, value in values.items())


def field_label(field: str) -> str:
    return field.removeprefix("args.")


def is_glob(pattern: str) -> bool:
    return any(character in pattern for character in "*?[")


def in_units(seconds: int) -> tuple[int, str]:
    """A duration as a whole number of the largest unit that divides it."""
    unit = next(unit for unit, length in UNITS.items() if seconds % length == 0)
    return seconds // UNITS[unit], unit


def span(seconds: int) -> str:
    return counted(*in_units(seconds))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _tools(pattern: str) -> str:
    if not pattern.strip("*"):
        return "any tool"
    return f"any tool that matches {pattern}" if is_glob(pattern) else pattern


def _condition(condition: Condition) -> str:
    root, _, rest = condition.field.partition(".")
    name = {"args": rest, "context": f"the context's {rest}"}.get(root, f"the {root}")
    verb = (VERBS | VERBS_OF_TIME if as_time(condition.value) else VERBS)[condition.op]
    values = condition.value if condition.op == "in" else [condition.value]
    return f"{name} {verb} {', '.join(map(_value, values))}"


def _value(value: Any) -> str:
    if (number := as_number(value)) is not None:
        # As a decimal, 5000 gets its separator as 50,000 does. A text such as 007 stays as it was written.
        return grouped(number if str(number) == str(value) else value)
    if isinstance(value, str):
        return value if as_time(value) else f"“{value}”"
    return json.dumps(value)


def _requirement(rule: Rule) -> str:
    text = f"{counted(rule.approvals, 'approval')} from {rule.team or 'any reviewer'}"
    text += f" in stage {rule.stage}" if rule.stage > 1 else ""
    text += "." if rule.allow_starter else ", not counting whoever started the run."
    if rule.passkey:
        text += " An approval counts only with a passkey."
    if not rule.batch:
        text += " Each request must be opened, and cannot be decided in a batch."
    if rule.escalate_to and rule.escalate_after:
        text += f" After {span(rule.escalate_after)} it goes to {rule.escalate_to} too."
    if rule.expires_in:
        text += f" After {span(rule.expires_in)} it expires, and nothing runs."
    return text
