import pytest

from approvals import canonical
from approvals.accounts.models import Team
from approvals.policy.models import Rule


def when(field, op, value):
    return {"field": field, "op": op, "value": value}


@pytest.fixture
def rule(database):
    """`rule("review", when("args.amount", "gt", 100), team="finance", approvals=2)` puts a rule in force."""

    def rule(effect, *conditions, tool="*", name=None, **more):
        for field in {"team", "escalate_to"} & more.keys():
            more[field] = Team.objects.get_or_create(name=more[field])[0]
        text = canonical.dumps(conditions)
        return Rule.objects.create(name=name or f"{effect} it", tool=tool, effect=effect, conditions=text, **more)

    return rule
