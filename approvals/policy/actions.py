"""Changing the rules. A call that waits or was denied is never released by it.

A block ends the calls that wait. Any other tighter rule is met at the claim.
"""

import uuid

from django.utils import timezone

from approvals.accounts.access import require_admin
from approvals.accounts.actor import SYSTEM, Actor
from approvals.audit import chain
from approvals.audit.chain import audited
from approvals.audit.models import Action
from approvals.core import signals
from approvals.core.errors import Conflict
from approvals.policy import access
from approvals.policy.drafts import RuleDraft
from approvals.policy.labels import sentence
from approvals.policy.models import Rule

MAX_RULES = 1000
SAMPLE_KEYS = [uuid.uuid5(uuid.NAMESPACE_URL, f"sayso:sample-rule:{number}") for number in range(3)]
"""The ids of the demo's rules."""


@audited()
def add_rule(draft: RuleDraft, *, by: Actor, key: uuid.UUID | None = None) -> Rule:
    """Adds a rule. With a `key`, sending the same draft twice adds it once."""
    require_admin(by, "add a rule")
    if key and (added := Rule.objects.filter(key=key).first()):
        if added.retired_at:
            raise Conflict("You saved this before, and it has since been changed or removed. Start a new rule.")
        return added
    if Rule.objects.in_force().count() >= MAX_RULES:
        raise Conflict(f"There are {MAX_RULES:,} rules already. Remove one, or widen one with a glob or `in`.")
    rule = draft.as_rule()
    rule.key = key or rule.key
    rule.save()
    _audit(Action.RULE_ADDED, by, rule)
    return rule


@audited()
def change_rule(key: uuid.UUID, draft: RuleDraft, *, version: int, by: Actor) -> Rule:
    """`version` is the one that the admin saw."""
    require_admin(by, "change a rule")
    old, new = access.find_rule(key), draft.as_rule()
    if new.definition == old.definition:
        return old
    if old.version != version:
        raise Conflict("Someone else has changed this rule since you opened it. Read it again, then change it.")
    _retire(old)
    new.key, new.version = old.key, old.version + 1
    new.count_on_from(old)
    new.save()
    _audit(Action.RULE_CHANGED, by, new, was=sentence(old))
    return new


@audited()
def remove_rule(key: uuid.UUID, *, by: Actor) -> Rule:
    require_admin(by, "remove a rule")
    rule = access.find_rule(key)
    _retire(rule)
    _audit(Action.RULE_REMOVED, by, rule)
    return rule


@audited()
def remove_sample_rules() -> None:
    """Real people did not choose the demo's rules, and may have nobody in their teams. One that was edited stays."""
    for rule in Rule.objects.in_force().filter(key__in=SAMPLE_KEYS, version=1):
        _retire(rule)
        _audit(Action.RULE_REMOVED, SYSTEM, rule)


def _retire(rule: Rule) -> None:
    rule.retired_at = timezone.now()
    rule.save(update_fields=["retired_at"])


def _audit(action: Action, by: Actor, rule: Rule, **more: str) -> None:
    if not rule.retired_at:
        chain.after_commit(lambda: signals.rule_saved.send_robust(rule))
    definition = rule.definition
    if rule.batch:  # the log speaks of batches only where a rule forbids them
        del definition["batch"]
    if not rule.passkey:  # and of passkeys only where one demands them
        del definition["passkey"]
    details = {"rules": [rule.citation], "definition": definition, "summary": sentence(rule)}
    chain.record(action, by, rule.subject, **details, **more)
