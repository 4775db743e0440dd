"""Run an agent from a script, one stop at a time. It is the same run, decision and audit entry as in the browser.

Django is set up at the first call, not on import, so the imports that need it are inside the functions.
"""

import os
import uuid
from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import cache
from typing import Any

import django
from django.apps import apps
from pydantic import BaseModel
from pydantic_core import to_json

from agents import registry
from agents.patterns.base import Pattern
from approvals.core.errors import Conflict, Invalid, Refusal

__all__ = ["Checkpoint", "Pending", "Refusal", "execute_stepwise", "resume_from_checkpoint"]


class Message(BaseModel, frozen=True):
    """A reviewer's question, or the answer."""

    by: str | None
    """None for the model."""
    text: str
    at: datetime


class Pending(BaseModel, frozen=True):
    """A request, as it was shown."""

    id: uuid.UUID
    url: str
    kind: str
    path: list[str]
    tool: str
    arguments: dict[str, Any]
    given: dict[str, Any] | None = None
    """The arguments without the fields that were left out, if any were."""
    summary: str
    statement: str | None
    preview: str | None
    details: str | None
    digest: str
    thread: list[Message] = []


class Checkpoint(BaseModel, frozen=True):
    """Where a run has stopped. It only points at the run, whose state is in the database."""

    run_id: uuid.UUID
    status: str
    """waiting, completed, failed or cancelled"""
    pending: Pending | None
    """The first request that waits."""
    result: str | None
    error: str | None
    output: dict[str, Any] | None = None
    """The typed result as JSON data, if the agent has `output=`. Decimals and dates are strings."""


def execute_stepwise(
    agent: Pattern | str,
    task: str,
    *,
    context: Mapping[str, Any] | None = None,
    secrets: Mapping[str, str] | None = None,
    by: str | None = None,
) -> Iterator[Checkpoint]:
    """Start a run, and yield a checkpoint at each stop. `by` names the account that counts as its starter."""
    _set_up()
    from agents import local_runs
    from approvals.accounts.actor import Via

    name = agent if isinstance(agent, str) else registry.register(agent).name
    starter = local_runs.actor_named(by, Via.SCRIPT)
    return _stops(local_runs.start(name, task, starter, context=context, secrets=secrets).pk)


def resume_from_checkpoint(
    checkpoint: Checkpoint | str,
    approve: bool | None = None,
    *,
    by: str | None = None,
    reason: str = "",
    arguments: Mapping[str, Any] | None = None,
    answer: str | None = None,
    ask: str | None = None,
    send_back: str | None = None,
) -> Iterator[Checkpoint]:
    """Decide the checkpoint's request as the account `by`, at once, and yield the stops that follow.

    `checkpoint` may be its JSON text. Given no decision, the run goes on if someone has decided elsewhere.
    After `ask`, the next stop is the same request, with the agent's answer in its `thread`.
    """
    _set_up()
    from agents import access, local_runs
    from approvals.accounts.actor import Via
    from approvals.calls import decisions

    stop = Checkpoint.model_validate_json(checkpoint) if isinstance(checkpoint, str) else checkpoint
    if (agent := access.get_run(None, stop.run_id).agent) not in registry.registered:
        raise Conflict(f"This process has no agent named {agent!r}. Register it, or list its module in SAYSO_AGENTS.")
    action = _action(approve, arguments, answer)
    for name, words in (("ask", ask), ("revise", send_back)):
        if words is not None:
            if action or reason:
                raise Invalid("Pass `ask` or `send_back` with nothing else but `by`.")
            action, reason = name, words
    if action:
        if not stop.pending:
            raise Conflict(f"Nothing waits at this checkpoint: the run is {stop.status}.")
        if not by:
            raise Invalid("A decision needs a person. Pass by=NAME, a reviewer's account.")
        decisions.decide(
            stop.pending.id,
            by=local_runs.actor_named(by, Via.SCRIPT),
            action=action,
            digest=stop.pending.digest,
            reason=reason,
            arguments=None if arguments is None else to_json(arguments).decode(),
            answer=answer,
        )
    return _stops(stop.run_id)


def _action(approve: bool | None, arguments: object, answer: object) -> str | None:
    if not isinstance(approve, bool | None):  # "no" is truthy
        raise Invalid(f"`approve` must be True or False, not {approve!r}.")
    if arguments is not None and approve is None:
        raise Invalid("To run the call with other arguments, pass approve=True too.")
    if approve is False:
        return "deny"
    if answer is not None:
        return "answer"
    return ("approve" if arguments is None else "edit") if approve else None


def _stops(run_id: uuid.UUID) -> Iterator[Checkpoint]:
    """Yields each new stop, until the run has ended or the same request still waits."""
    from agents import local_runs

    last = None
    while (stop := local_runs.next_stop(run_id)) != last:
        yield stop
        last = stop


@cache
def _set_up() -> None:
    if not apps.ready:
        os.environ.setdefault("DJANGO_SETTINGS_MODULE", "hitl_project.settings")
        django.setup()
    from approvals.core.commands import prepare_database

    prepare_database()
