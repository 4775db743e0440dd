"""A rule that is filled in from a decided request. It covers only calls like that one, and is the admin's to widen."""

import glob
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from approvals.calls.models import Kind, Request, Status
from approvals.core import canonical
from approvals.core.errors import Conflict
from approvals.policy.drafts import FIELD, MAX_CONDITIONS, MAX_VALUE
from approvals.policy.models import Effect, Rule
from approvals.policy.verdicts import matches
from approvals.views.rules.forms import name_of

NOTHING = object()
"""Stands for what no condition can be held against: an empty list or object, or a key with a dot in it."""


class Precedent:
    """A rule drafted from a request. `rule` is not saved, and `left_out` names the arguments with no condition."""

    def __init__(self, request: Request) -> None:
        if request.kind != Kind.APPROVAL or request.status not in (Status.APPROVED, Status.DENIED):
            raise Conflict("A rule can be started only from a call that was approved or denied.")
        if request.erased_at:
            raise Conflict("This request has been erased, so a rule cannot be started from its values.")
        self.request = request
        found: dict[str, dict[str, Any]] = defaultdict(dict)
        for field, value in _values(request.values):
            found[field][repr(value)] = value
        conditions: list[dict[str, Any]] = [{"field": "agent", "op": "eq", "value": request.agent}]
        self.left_out: list[str] = []
        for field, distinct in found.items():
            values = list(distinct.values())
            can_be_written = FIELD.fullmatch(field) and len(field) <= 200 and field.isprintable()
            fits = NOTHING not in values and len(canonical.dumps(values)) <= MAX_VALUE
            if can_be_written and fits and len(conditions) < MAX_CONDITIONS:
                op, value = ("in", values) if len(values) > 1 else ("eq", values[0])
                conditions.append({"field": field, "op": op, "value": value})
            else:
                self.left_out.append(name_of(field))
        # With an argument left out, an allow or a block would cover calls that nobody has seen.
        as_decided = Effect.ALLOW if request.status == Status.APPROVED else Effect.BLOCK
        self.rule = Rule(
            name=f"{request.tool[:150]}, as {request.status} on {request.closed_at or request.opened_at:%Y-%m-%d}",
            tool=glob.escape(request.tool),
            effect=Effect.REVIEW if self.left_out else as_decided,
            conditions=canonical.dumps(conditions),
        )

    def beaten_by(self) -> list[Rule]:
        """The reviews and blocks that would always win over this allow."""
        if self.rule.effect != Effect.ALLOW:
            return []
        stricter = Rule.objects.in_force().exclude(effect=Effect.ALLOW).order_by("stage", "name")
        facts = self.request.facts
        return [rule for rule in stricter if not rule.counters and matches(rule, facts)]


def _values(arguments: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each plain value with its field, in the call's order. A field's path looks through lists."""
    to_visit: list[tuple[str, Any]] = [("args", arguments)] if arguments else []
    while to_visit:
        field, value = to_visit.pop()
        if not isinstance(value, dict | list):
            yield field, value
        elif not value:
            yield field, NOTHING
        elif isinstance(value, list):
            to_visit += [(field, item) for item in reversed(value)]
        else:
            to_visit += [(f"{field}.{key}", NOTHING if "." in key else item) for key, item in reversed(value.items())]
