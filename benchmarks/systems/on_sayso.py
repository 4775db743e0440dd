"""What Sayso's web process does for the workload. The steps themselves run in a Celery worker."""

import time
import uuid
from functools import cache

from django.conf import settings
from django.core.management import call_command
from django.db import close_old_connections
from django.test import Client

from agents.actions import start_run
from approvals.accounts.actor import SHELL, Actor, Via
from approvals.accounts.models import User
from approvals.audit import chain
from approvals.audit.models import Action
from approvals.calls import decisions, outside, pauses
from approvals.calls.models import Request
from approvals.people import add_user, issue_token
from approvals.policy.actions import add_rule
from approvals.policy.drafts import RuleDraft

AGENT = "supervisor"


def install() -> None:
    call_command("migrate", verbosity=0)
    for role in ("operator", "reviewer", "auditor", "service"):
        add_user(role, by=SHELL, roles=[role])


def start(task: str, agent: str = AGENT) -> str:
    run = start_run(agent, task, by=_person("operator"))
    close_old_connections()
    return str(run.pk)


def approve(run: str) -> float:
    request, digest = Request.objects.pending().filter(run_id=run).values_list("pk", "digest").get()
    decided_at = time.monotonic()
    decisions.decide(request, by=_person("reviewer"), action="approve", digest=digest)
    close_old_connections()
    return decided_at


def approve_all(runs: list[str]) -> None:
    for run in runs:
        approve(run)


def record_all(runs: list[str]) -> None:
    """Transactions that hold an audit entry and nothing else."""
    for run in runs:
        with chain.audited():
            chain.record(Action.RUN_CANCELLED, _person("operator"), f"run:{run}", run=run, agent=AGENT)


def grow_to(reviewers: int, rules: int) -> None:
    """Each rule asks for approval of a tool of its own."""
    for number in range(reviewers - 1):
        add_user(f"reviewer{number}", by=SHELL, roles=["reviewer"])
    for number in range(rules):
        add_rule(RuleDraft.read({"name": f"Rule {number}", "tool": f"tool_{number}", "effect": "review"}), by=SHELL)


def add_limit() -> None:
    limits = [{"sum": "args.amount", "max": 10**12, "window": 86_400, "by": ["args.customer"]}]
    add_rule(RuleDraft.read({"name": "Refunds", "tool": "refund", "effect": "allow", "limits": limits}), by=SHELL)


def claim_many(count: int) -> list[float]:
    """The milliseconds that each claim of an allowed outside call takes."""
    agent, times = _person("service"), []
    for _ in range(count):
        filing = {"key": uuid.uuid4().hex, "tool": "refund", "arguments": {"amount": "19.99", "customer": "c1"}}
        request, _is_new = outside.file(outside.Filing.model_validate(filing), by=agent)
        began = time.monotonic()
        outside.claim(request.pk, by=agent, key="", timeout=86_400)
        times.append(1000 * (time.monotonic() - began))
    return times


def add_admin() -> None:
    add_user("admin", by=SHELL, roles=["admin"])


def deny_one() -> float:
    """The milliseconds that a decision on a new outside call takes."""
    filing = {"key": uuid.uuid4().hex, "tool": "refund", "arguments": {"amount": 5}}
    request, _is_new = outside.file(outside.Filing.model_validate(filing), by=_person("service"))
    began = time.monotonic()
    decisions.decide(request.pk, by=_person("reviewer"), action="deny", digest=request.digest)
    return 1000 * (time.monotonic() - began)


def pause() -> None:
    pauses.pause(AGENT, by=SHELL)


def resume() -> None:
    pauses.resume(AGENT, by=SHELL)


def token(role: str) -> str:
    return issue_token(User.objects.get(username=role), by=SHELL, name="bench")


def cookie(role: str) -> str:
    browser, name = Client(), settings.SESSION_COOKIE_NAME
    browser.force_login(User.objects.get(username=role))
    return f"{name}={browser.cookies[name].value}"


@cache
def _person(role: str) -> Actor:
    return Actor(User.objects.get(username=role), Via.SCRIPT)
