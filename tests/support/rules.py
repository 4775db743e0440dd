import pytest

from approvals.accounts.actor import SHELL
from approvals.accounts.models import Team
from approvals.policy.actions import add_rule
from approvals.policy.drafts import RuleDraft


def when(field, op, value):
    return {"field": field, "op": op, "value": value}


def draft(effect, *conditions, tool="*", name=None, **more):
    for field in {"team", "escalate_to"} & more.keys():
        if more[field]:
            Team.objects.get_or_create(name=more[field])
    return RuleDraft(name=name or f"{effect} it", tool=tool, effect=effect, conditions=conditions, **more)


@pytest.fixture
def rule(database):
    """`rule("review", when("args.amount", "gt", 100), team="finance", approvals=2)` puts a rule in force."""
    return lambda *arguments, **options: add_rule(draft(*arguments, **options), by=SHELL)
