"""Creates the sample accounts, the sample rules and the sample run for `serve --demo`."""

import time
from typing import Any
from urllib.parse import urlencode

from django.conf import settings
from django.urls import reverse

from agents import registry
from agents.actions import start_run
from agents.models import Run
from approvals import people
from approvals.accounts.access import has_real_people
from approvals.accounts.actor import SHELL, Actor, Via
from approvals.accounts.models import Link, Role, Team, User
from approvals.audit.chain import audited
from approvals.calls.models import Request
from approvals.core.urls import absolute_url
from approvals.policy.actions import SAMPLE_KEYS, add_rule
from approvals.policy.drafts import RuleDraft
from approvals.policy.models import Rule

SAMPLE_AGENT = "project_manager"
ACCOUNTS = {
    "demo-reviewer": ([Role.REVIEWER, Role.OPERATOR], ["finance"]),
    "demo-reviewer-2": ([Role.REVIEWER], ["finance"]),
    "demo-director": ([Role.REVIEWER], ["directors"]),
    "demo-operator": ([Role.OPERATOR], []),
    "demo-admin": ([Role.ADMIN], []),
}
_LARGE = {"effect": "review", "conditions": [{"field": "args.amount", "op": "gt", "value": 200_000}]}
# No amount in the agent's samples meets these, so each of those still takes one approval.
RULES: list[dict[str, Any]] = [
    {
        "name": "Sample: small budgets",
        "effect": "allow",
        "conditions": [{"field": "args.amount", "op": "lte", "value": 5000}],
        "limits": [{"sum": "args.amount", "max": 5000, "window": 86_400, "by": ["args.department"]}],
    },
    {"name": "Sample: large budgets go to finance first", **_LARGE, "team": "finance"},
    {"name": "Sample: large budgets then go to a director", **_LARGE, "team": "directors", "stage": 2},
]
NO_DEMO = (
    "There are no sample accounts here, because they would count as reviewers beside real people. "
    "Sign in with your own account, or give the demo a SAYSO_DATA_DIR of its own."
)


def prepare() -> Run | None:
    """Returns the sample run, which is started only once. None if real people have accounts."""
    agent = registry.registered.get(SAMPLE_AGENT)
    with audited():
        if has_real_people():
            return None
        for name, (roles, teams) in ACCOUNTS.items():
            people.sample_user(name, roles, teams)
        if agent and not Rule.objects.filter(key__in=SAMPLE_KEYS).exists():  # a removed rule is still on record
            for key, rule in zip(SAMPLE_KEYS, RULES, strict=True):
                if (team := rule.get("team")) and not Team.objects.filter(name__iexact=team).exists():
                    people.add_team(team, by=SHELL)  # the sample admin of an older demo may have removed it
                add_rule(RuleDraft.read({"tool": "allocate_budget", **rule}), by=SHELL, key=key)
    if not agent or not agent.samples:
        return None
    operator = Actor(User.objects.get(username="demo-operator"), Via.SCRIPT)
    started = Run.objects.filter(owner=operator.user, idempotency_key="sample").first()
    return started or start_run(agent.name, agent.samples[0], by=operator, key="sample")


def invitation(run: Run | None) -> str:
    """One-time sign-in links. The first opens on the sample run's request, so this waits a little for one."""
    active = User.objects.filter(is_sample=True, is_active=True).in_bulk(ACCOUNTS, field_name="username")
    if not active:
        return NO_DEMO
    first, *others = (active[name] for name in ACCOUNTS if name in active)
    request = _first_request(run) if run else None
    lines = [f"The sample run failed. {run.error}", ""] if run and run.error else []
    lines += [f"Open this link. It works once, and signs you in as {first}:", ""]
    lines += [f"    {_link(first, request.get_absolute_url() if request else '')}", ""]
    lines += ["The other sample accounts (use a private window for each):"]
    return "\n".join(lines + [f"    {user.username:16} {_link(user)}" for user in others])


def _first_request(run: Run) -> Request | None:
    deadline = time.monotonic() + settings.SAYSO_LEASE_SECONDS + 10
    while not (request := Request.objects.pending().filter(run_id=run.pk).first()):
        run.refresh_from_db()
        if run.has_ended or time.monotonic() > deadline:
            break
        time.sleep(0.1)
    return request


def _link(user: User, destination: str = "") -> str:
    path = reverse("sign_in_link", args=[people.issue_link(Link.Purpose.SIGN_IN, user)])
    return absolute_url(path) + (f"?{urlencode({'next': destination}, safe='/')}" if destination else "")
