"""The rule editor: turns its forms into a RuleChange, and previews that change's warnings and effect."""

import json
import uuid
from functools import cached_property
from typing import Any, Self

from django.forms import BoundField, Form

from approvals.accounts.actor import Actor
from approvals.calls.trial import EFFECT_WORDS, Trial, try_on_history
from approvals.core import canonical
from approvals.core.errors import Invalid
from approvals.policy import actions
from approvals.policy.catalogue import known_tools
from approvals.policy.cautions import cautions
from approvals.policy.drafts import MAX_CONDITIONS, MAX_LIMITS, RuleDraft
from approvals.policy.labels import bound, sentence
from approvals.policy.models import Effect, Rule
from approvals.views.rules.forms import ConditionForm, ReviewForm, RuleForm, Suggestions
from approvals.views.rules.limit_form import LimitForm
from approvals.views.rules.waiting import what_becomes_of_waiting

ROW_NUMBERS = range(200)


class Impact:
    """How past calls would have fared with the rule `new` in place of `old`."""

    def __init__(self, old: Rule | None, new: Rule | None) -> None:
        self.old, self.new = old, new

    @cached_property
    def trial(self) -> Trial:
        return try_on_history(self.new, replacing=self.old)

    @cached_property
    def cautions(self) -> list[str]:
        return cautions(self.new, known_tools()) if self.new else []

    @property
    def has_limits(self) -> bool:
        return any(rule and rule.counters for rule in (self.old, self.new))

    @cached_property
    def waiting(self) -> list[str]:
        return what_becomes_of_waiting(self.old, self.new)

    @property
    def tally(self) -> dict[str, int]:
        return {word: self.trial.effects[effect] for effect, word in EFFECT_WORDS.items()}

    @property
    def changes(self) -> list[tuple[int, str, str]]:
        return [
            (count, EFFECT_WORDS[today], EFFECT_WORDS[then])
            for (today, then), count in self.trial.changes.most_common()
        ]

    @property
    def digest(self) -> str:
        """A digest of the rules and warnings shown. A confirmation must quote it, so a stale one is refused."""
        rules = [rule and rule.definition for rule in (self.old, self.new)]
        return canonical.digest([rules, self.cautions, [each.decision.pk for each in self.trial.overruled]])


class RuleChange(Impact):
    new: Rule

    def __init__(self, old: Rule | None, draft: RuleDraft, nonce: str) -> None:
        super().__init__(old, draft.as_rule())
        self.draft = draft
        # The same page sent twice gives the same key. Going back to it to write another rule gives another.
        self.key = old.key if old else uuid.UUID(canonical.digest([nonce, self.new.definition])[:32], version=4)
        self.new.key = self.key
        self.new.count_on_from(old)

    @cached_property
    def namesake(self) -> Rule | None:
        """Another rule in force with the name that this change gives."""
        if self.old and self.old.name == self.new.name:
            return None
        return Rule.objects.in_force().filter(name__iexact=self.new.name).exclude(key=self.key).first()

    @cached_property
    def cautions(self) -> list[str]:
        found = cautions(self.new, known_tools())
        if other := self.namesake:
            found.append(
                f"Another rule is named “{other}”, and this one does not replace it. It says: {sentence(other)}"
            )
        if self.old and self.old.counters.keys() - self.new.counters.keys():
            found += [
                f"Saving restarts the total for “{bound(limit)}” at zero, "
                "because what is added up, or for each of what, has changed."
                for limit in self.new.restarted_since(self.old)
            ]
        return found

    @property
    def fresh_totals(self) -> list[str]:
        """A note on the totals that start at zero, worded to be true both before the change is saved and after."""
        limits = self.new.restarted_since(self.old) if self.old else self.new.read_limits()
        named = " and ".join(f"“{bound(limit)}”" for limit in limits)
        return [f"Counting starts at zero for {named}. Earlier calls are not included."] if limits else []

    @property
    def sentence(self) -> str:
        return sentence(self.new)

    @property
    def changes_nothing(self) -> bool:
        return self.old is not None and self.old.definition == self.new.definition

    @property
    def needs_confirming(self) -> bool:
        may_loosen = self.new.effect == Effect.ALLOW or self.old is not None
        is_risky = may_loosen and not self.changes_nothing and bool(self.cautions or self.trial.overruled)
        return is_risky or self.namesake is not None

    def save(self, *, by: Actor) -> Rule:
        if self.old:
            return actions.change_rule(self.old.key, self.draft, version=self.old.version, by=by)
        return actions.add_rule(self.draft, by=by, key=self.key)


class Editor:
    def __init__(self, data: dict[str, Any], old: Rule | None) -> None:
        limits = dict(enumerate(json.loads(old.limits) if old else []))
        # A page of release 0.1.0 sends neither the stage nor the limits. The rule keeps those that it has.
        data = {"stage": old.stage if old else 1} | data
        if "shows_limits" not in data:
            for number, limit in limits.items():
                data |= {f"limit{number}-{name}": text for name, text in LimitForm.showing(limit).items()}
        self.data, self.old = data | {"shows_limits": "yes"}, old
        self.suggestions = Suggestions(known_tools(), data.get("tool", "").strip())
        self.form, self.review = RuleForm(data), ReviewForm(data)
        stored = dict(enumerate(old.read_conditions() if old else []))
        numbers = [number for number in ROW_NUMBERS if f"{number}-op" in data][:MAX_CONDITIONS]
        self.rows = [ConditionForm(data, number, self.suggestions, stored.get(number)) for number in numbers]
        numbers = [number for number in ROW_NUMBERS if f"limit{number}-max" in data][:MAX_LIMITS]
        self.limits = [LimitForm(data, number, limits.get(number)) for number in numbers]

    @classmethod
    def opening(cls, rule: Rule) -> Self:
        """`rule` is the one to change, or if it is not saved, what a new one starts as."""
        data = RuleForm.showing(rule) | {"version": rule.version, "nonce": uuid.uuid4(), "0-op": "eq"}
        suggestions = Suggestions(known_tools(), rule.tool)
        for number, condition in enumerate(rule.read_conditions()):
            data |= {f"{number}-{name}": text for name, text in ConditionForm.showing(condition, suggestions).items()}
            data[f"{number}-meant"] = str(condition.value)  # nobody need be asked what a call's 1.125 means
        return cls(data, rule if rule.pk else None)

    @property
    def has_room(self) -> bool:
        return len(self.rows) < MAX_CONDITIONS

    @property
    def has_room_for_limit(self) -> bool:
        return len(self.limits) < MAX_LIMITS

    @property
    def is_staged(self) -> bool:
        return str(self.data["stage"]) != "1"

    @property
    def forms(self) -> list[Form]:
        """The forms to validate. The review form counts only if the effect is `review`."""
        review = [self.review] if self.data.get("effect") == Effect.REVIEW else []
        return [self.form, *self.rows, *self.limits, *review]

    @property
    def faults(self) -> list[BoundField]:
        return [field for form in self.forms for field in form if field.errors]

    def with_row(self) -> Self:
        number = max((int(row.prefix or 0) + 1 for row in self.rows), default=0)
        editor = type(self)(self.data | {f"{number}-op": "eq"}, self.old)
        for row in editor.rows[-1:]:
            row.fields["field"].widget.attrs["autofocus"] = True
        return editor

    def with_limit(self) -> Self:
        row = f"limit{max((each.number + 1 for each in self.limits), default=0)}"
        editor = type(self)(self.data | {f"{row}-max": "", f"{row}-window": "1", f"{row}-window_unit": "day"}, self.old)
        for added in editor.limits[-1:]:
            added.fields["max"].widget.attrs["autofocus"] = True
        return editor

    def without_row(self, prefix: str) -> Self:
        """A copy without the condition or the limit that has this prefix."""
        kept = {name: text for name, text in self.data.items() if not name.startswith(f"{prefix}-")}
        return type(self)(kept, self.old)

    def unnamed(self) -> Self:
        """A copy with a placeholder for an empty name, so that a rule can be previewed before it is named."""
        return type(self)(self.data | {"name": self.data.get("name", "").strip() or "Unnamed"}, self.old)

    def hide_errors(self, *, everywhere: bool) -> None:
        """Clears the errors of hidden forms, or with `everywhere`, of all forms."""
        for form in (self.form, self.review, *self.rows, *self.limits):
            if everywhere or form not in self.forms:
                form.errors.clear()

    def proposal(self) -> RuleChange | None:
        """The change that the forms describe. None if they have errors, which are then set on their fields."""
        if self.faults:
            return None
        rows = [row for row in self.rows if row.condition]
        demand = self.review.demand if self.review in self.forms else {}
        lists = {"conditions": [row.condition for row in rows], "limits": [row.limit for row in self.limits]}
        try:
            draft = RuleDraft.read(self.form.cleaned_data | demand | lists)
            return RuleChange(self.old, draft, str(self.data.get("nonce") or uuid.uuid4()))
        except Invalid as error:
            for path, why in error.fields.items():
                self._add_error(path, why, rows)
            return None

    def _add_error(self, path: str, why: str, rows: list[ConditionForm]) -> None:
        match path.split("."):
            case ["conditions", index, field]:
                rows[int(index)].add_error(field, why)
            case ["limits", index, field, *_]:
                self.limits[int(index)].add_error(field, why)
            case _:
                (self.form if path in self.form.fields else self.review).add_error(path, why)
