"""Limits on a sum or a count over a rolling window, and what one call would add to each. It reads no database."""

import decimal
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from approvals.core import canonical
from approvals.core.text import normalised
from approvals.policy.readings import Reading, as_number

EXACT = decimal.Context(prec=3 * canonical.MAX_ARGUMENTS, traps=[decimal.Inexact])
"""The decimal context for totals. It has room for any numbers that a call can hold, so nothing is ever rounded."""


@dataclass(frozen=True)
class Limit:
    max: Decimal
    window: int
    sum: str | None = None
    """The field to add up. Without one, calls are counted."""
    by: Sequence[str] = ()
    counter: str = ""
    """The id of its totals. Limits of one rule that add up the same thing share it, through all the rule's versions."""

    @property
    def measure(self) -> str:
        """What the limit adds up, and by which fields. When this changes, its totals start again."""
        return canonical.dumps([self.sum, sorted(self.by)])

    def share_of(self, fields: Mapping[str, Any]) -> "Share":
        amount = as_number(_single_value(fields, self.sum)) if self.sum else Decimal(1)
        values = {field: _single_value(fields, field) for field in sorted(self.by)}
        keys = [_group_key(value) for value in values.values()]
        if amount is None or amount < 0:
            return Share(self, unreadable=self.sum or "")
        if None in keys:
            return Share(self, unreadable=list(values)[keys.index(None)])
        return Share(self, amount, canonical.digest([self.counter, keys]), values)


@dataclass(frozen=True)
class Share:
    """What one call adds to one limit."""

    limit: Limit
    amount: Decimal = Decimal()
    total: str = ""
    """The key of the total that it adds to: a hash of the limit's counter and the call's group."""
    group: Mapping[str, Any] | None = None
    unreadable: str = ""
    """A field without a usable value. The call then adds nothing, and counts as over the limit."""

    def is_over(self, used: Decimal) -> bool:
        return bool(self.unreadable) or EXACT.add(used, self.amount) > self.limit.max


def _single_value(fields: Mapping[str, Any], field: str) -> Any:
    """The field's value, or None unless it has exactly one. Unlike a condition, a limit does not look into lists."""
    value: Any = fields
    for key in normalised(field).split("."):
        found = [item for name, item in value.items() if normalised(name) == key] if isinstance(value, dict) else []
        value = found[0] if len(found) == 1 else None
    return value


def _group_key(value: Any) -> str | None:
    """Equal for values that differ only in case, outer spaces, Unicode form, invisible marks or a number's form."""
    if isinstance(value, bool):
        return str(value).lower()
    shown = isinstance(value, str) and "".join(each for each in value if unicodedata.category(each) != "Cf")
    loose = Reading.of(shown).loose if isinstance(value, str) else None
    text = loose and Reading.of(loose).loose  # the plain form of a variant letter may be a capital
    number = as_number(value if text is None else text.upper())
    return text if number is None else str(EXACT.normalize(EXACT.plus(number)))
