"""What Sayso's web process does for the workload. The steps themselves run in a Celery worker."""

import time

import django

django.setup()

from django.core.management import call_command  # noqa: E402 - these import models, so Django is set up first
from django.db import close_old_connections  # noqa: E402

from agents.actions import start_run  # noqa: E402
from approvals.accounts.actions import add_user  # noqa: E402
from approvals.accounts.actor import SHELL, Actor, Via  # noqa: E402
from approvals.accounts.models import User  # noqa: E402
from approvals.actions import decide  # noqa: E402
from approvals.models import Request  # noqa: E402

ROLES = ["operator", "reviewer", "auditor"]
_people: dict[str, Actor] = {}


def install() -> None:
    call_command("migrate", verbosity=0)
    for role in ROLES:
        add_user(role, by=SHELL, roles=[role])


def person(role: str) -> Actor:
    if role not in _people:
        _people[role] = Actor(User.objects.get(username=role), Via.SCRIPT)
    return _people[role]


def start(task: str) -> str:
    run = start_run("supervisor", task, by=person("operator"))
    close_old_connections()
    return str(run.pk)


def approve(run: str) -> float:
    request, digest = Request.objects.filter(run_id=run).values_list("pk", "digest").get()
    decided_at = time.monotonic()
    decide(request, by=person("reviewer"), action="approve", digest=digest)
    close_old_connections()
    return decided_at
