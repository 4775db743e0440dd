"""What it takes to bring the rules in force into line with a policy file, and doing all of it or none."""

import uuid
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from pydantic import Field, StrictInt, TypeAdapter

from approvals.accounts.access import require_admin
from approvals.accounts.actor import Actor
from approvals.audit.chain import audited
from approvals.core.errors import Conflict, Invalid
from approvals.core.text import clipped, normalised
from approvals.core.transactions import fault_point
from approvals.policy import actions
from approvals.policy.drafts import RuleDraft
from approvals.policy.models import Rule
from approvals.policy.policy_file import Table

MAX_PROBLEMS = 200
_ID: TypeAdapter[uuid.UUID | None] = TypeAdapter(uuid.UUID | None)


class FileRule(RuleDraft):
    id: uuid.UUID | None = None
    version: StrictInt | None = Field(None, description="If given, no other version is overwritten.")


@dataclass(frozen=True)
class Change:
    """A new version of the rule `old`, or a new rule if `old` is None."""

    old: Rule | None
    new: Rule
    draft: RuleDraft


@dataclass(frozen=True)
class Plan:
    seen: list[Rule]
    """The rules that were in force when it was made."""
    changes: list[Change]
    removals: list[Rule]
    left_alone: list[Rule]
    """The rules that the file lacks, and that stay because they are not pruned."""

    @classmethod
    def of(cls, tables: list[Table], *, prune: bool) -> Self:
        """Raises Invalid with every mistake in the file, one to a line."""
        seen = list(Rule.objects.in_force())
        problems = [FileRule.all_problems(table) for table in tables]
        matches = list(_match(tables, seen, problems))
        changes = []
        for table, (key, old), found in zip(tables, matches, problems, strict=True):
            if found:
                continue
            new = (draft := FileRule.read(table)).as_rule()
            if old and old.definition == new.definition:
                continue
            if old and draft.version not in (None, old.version):
                found["version"] = f"The rule is now at version {old.version}. Export it, and make your change again."
            new.key, new.version = (old.key, old.version + 1) if old else (key or new.key, 1)
            new.count_on_from(old)
            changes.append(Change(old, new, draft))
        if any(problems):
            raise Invalid(_report(tables, problems))
        kept = {old.pk for _, old in matches if old}
        lacking = [rule for rule in seen if rule.pk not in kept]
        return cls(seen, changes, lacking if prune else [], [] if prune else lacking)

    @property
    def is_empty(self) -> bool:
        return not (self.changes or self.removals)

    @property
    def rules_afterwards(self) -> list[Rule]:
        gone = {rule.key for rule in self.removals} | {change.new.key for change in self.changes}
        return [rule for rule in self.seen if rule.key not in gone] + [change.new for change in self.changes]

    def apply(self, *, by: Actor) -> list[Rule]:
        """Returns the versions that it saved. No call is judged by a part of the file: it is one transaction."""
        fault_point("apply rules")
        with audited():
            require_admin(by, "apply a policy file")
            # Each version is a row of its own, so the same rows mean that nothing has changed.
            if set(Rule.objects.in_force().values_list("pk", flat=True)) != {rule.pk for rule in self.seen}:
                raise Conflict("Someone has just changed the rules, so nothing was applied. Run `sayso rules diff`.")
            for rule in self.removals:  # first, to make room
                actions.remove_rule(rule.key, by=by)
            return [
                actions.change_rule(change.old.key, change.draft, version=change.old.version, by=by)
                if change.old
                else actions.add_rule(change.draft, by=by, key=change.new.key)
                for change in self.changes
            ]


def _match(
    tables: list[Table], in_force: list[Rule], problems: list[dict[str, str]]
) -> Iterator[tuple[uuid.UUID | None, Rule | None]]:
    """For each table, its id here and the rule that it stands for. What is ambiguous is added to `problems`."""
    by_key = {rule.key: rule for rule in in_force}
    removed = set(Rule.objects.values_list("key", flat=True)) - by_key.keys()
    keys = []
    for table, found in zip(tables, problems, strict=True):
        key = _ID.validate_python(table.get("id")) if found.keys().isdisjoint({"id", ""}) else None
        while key and key in removed:
            # A removed rule comes back as a new one. Its id follows from the old, so the next apply finds it.
            key = uuid.uuid5(key, "again")
        keys.append(key)
    names = [_folded(str(table["name"])) if isinstance(table.get("name"), str) else None for table in tables]
    key_counts, name_counts, unclaimed = Counter(keys), Counter(names), defaultdict(list)
    for rule in in_force:
        if rule.key not in key_counts:
            unclaimed[_folded(rule.name)].append(rule)

    for key, name, found in zip(keys, names, problems, strict=True):
        if key and key_counts[key] > 1:
            found["id"] = "Another rule in the file has this id. Leave it out of the one that is new."
        if name is None or key in by_key:
            yield key, by_key.get(key) if key else None
            continue
        namesakes = unclaimed[name]
        if len(namesakes) > 1:
            ids = ", ".join(str(rule.key) for rule in namesakes[:10])
            found["name"] = f"{len(namesakes)} rules in force have this name. Say which with `id`: {ids}."
        elif name_counts[name] > 1 and (namesakes or not key):
            found["name"] = "Another rule in the file has this name. Rename one of them."
        yield key, next(iter(namesakes), None)


def _folded(name: str) -> str:
    """A pasted no-break space must not make a second rule, with a second allowance, that looks like the first."""
    return " ".join(normalised(name, "NFKC").casefold().split())


def _report(tables: list[Table], problems: list[dict[str, str]]) -> str:
    lines = []
    for number, (table, found) in enumerate(zip(tables, problems, strict=True), 1):
        name = f" (“{clipped(table['name'], 200)}”)" if isinstance(table.get("name"), str) else ""
        # A line break in a name or a key must not start a line that passes for one of ours.
        lines += [
            " ".join(f"Rule {number}{name}, {clipped(field, 100) or 'as a whole'}: {why}".splitlines())
            for field, why in found.items()
        ]
    more = [f"There are {len(lines) - MAX_PROBLEMS:,} more."] if len(lines) > MAX_PROBLEMS else []
    return "\n".join(["Nothing was changed. Correct the policy file:", *lines[:MAX_PROBLEMS], *more])
