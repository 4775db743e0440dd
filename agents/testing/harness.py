"""Runs an agent on the real engine, with scripted replies and decisions."""

import json
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any
from unittest.mock import patch

from pydantic_core import to_json

from agents import local_runs, registry
from agents.engine import calls, join, mcp_step, model_messages, store
from agents.llm.scripted import Line, ScriptedModel
from agents.patterns.base import Pattern
from agents.stepwise import Pending
from agents.testing import Call, Decision, Result
from approvals.accounts.actor import SHELL, Actor, Via
from approvals.accounts.models import Role, Team
from approvals.calls.decisions import decide
from approvals.calls.models import Kind, Request
from approvals.calls.quorum import Approver, Quorum
from approvals.core.errors import Forbidden, Invalid, NotFound
from approvals.people import add_team, sample_user
from approvals.policy import policy_file
from approvals.policy.actions import remove_rule
from approvals.policy.plans import Plan

__tracebackhide__ = True


def run_scripted(
    agent: Pattern, task: str, replies: list[Line] | None, decisions: list[Decision], **given: Any
) -> Result:
    model = ScriptedModel(*replies or ())
    tester = Actor(sample_user("tester", [Role.OPERATOR, Role.REVIEWER]), Via.SCRIPT)
    shown, people = [], Counter[int]()
    with _deployed(agent, None if replies is None else model):
        run = local_runs.start(agent.name, task, tester, **given)
        while (stop := local_runs.next_stop(run.pk)).pending:
            shown.append(stop.pending)
            if not decisions:
                break
            decision = decisions.pop(0)
            _decide(stop.pending, decision, _decider(stop.pending, decision.team, tester, people))
    made = [_call(each, ended=not stop.pending) for each in calls.calls_in(store.read(run.pk))]
    result = Result(stop.status, stop.result, stop.error, made, shown, model.prompts, stop.output)
    if len(model.prompts) > len(replies or ()):
        raise AssertionError(stop.error)
    if unused := [*decisions, *([] if stop.pending else model.replies)]:
        raise AssertionError(f"The run ended without using {unused}. It came to {result}")
    return result


@contextmanager
def in_force(path: str | os.PathLike[str] | None) -> Iterator[None]:
    """The runs of a process share a database, so the file's rules are removed afterwards, and their totals end."""
    if path is None:
        yield
        return
    tables = policy_file.read(path)
    for name in (table.get(field) for table in tables for field in ("team", "escalate_to")):
        if isinstance(name, str):
            with suppress(Invalid):  # the plan reports it, by rule and field
                _team(name.strip())
    for table in tables:
        # Scripted people stand for people with passkeys. The gate has no way round one, not even for tests.
        if table.get("passkey") is True and table.get("effect") == "review":
            del table["passkey"]
    saved = Plan.of(tables, prune=False).apply(by=SHELL)
    try:
        yield
    finally:
        for rule in saved:
            remove_rule(rule.key, by=SHELL)


def _team(name: str) -> Team:
    return Team.objects.filter(name__iexact=name).first() or add_team(name, by=SHELL)


def _decider(pending: Pending, team_name: str | None, tester: Actor, people: Counter[int]) -> Actor:
    """The tester, who started the run, decides what they can. `people` counts the others so far, by team."""
    if team_name is None:
        quorum, own = Quorum(Request.objects.get(pk=pending.id)), Approver(tester.current_user())
        if pending.kind != Kind.APPROVAL or not (quorum.bars(own.user) or quorum.has_approved(own)):
            return tester
    teams = [] if team_name is None else [_team(team_name)]
    number = teams[0].pk if teams else 0
    people[number] += 1
    name = f"tester-{number}.{people[number]}"
    return Actor(sample_user(name, [Role.OPERATOR, Role.REVIEWER], [team.name for team in teams]), Via.SCRIPT)


@contextmanager
def _deployed(agent: Pattern, model: ScriptedModel | None) -> Iterator[None]:
    with patch.object(registry, "registered", {}), ExitStack() as patches:
        patches.enter_context(patch.object(mcp_step, "MAX_OUTAGE", 0))  # a test must not wait an hour for a server
        if model:  # a script is read in order, so parallel members take turns
            patches.enter_context(patch.object(join, "MAX_AT_ONCE", 1))
        for pattern in registry.register(agent).walk():
            patches.enter_context(patch.object(pattern, "model", model or pattern.model))
        yield


def _decide(request: Pending, decision: Decision, by: Actor) -> None:
    edited = None if decision.changes is None else to_json({**request.arguments, **decision.changes}).decode()
    try:
        decide(
            request.id,
            by=by,
            action=decision.action,
            digest=request.digest,
            reason=decision.reason,
            arguments=edited,
            answer=decision.answer,
        )
    except (Forbidden, NotFound) as refusal:
        raise AssertionError(
            f"A reviewer of {decision.team or 'no team'} cannot {decision.action} “{request.summary}” now. {refusal} "
            'Name the team whose turn it is, as in approve(team="finance") or edit(amount=25).by("finance").'
        ) from None


def _call(call: calls.CallRecord, *, ended: bool) -> Call:
    outcome, told = call.outcome(run_ended=ended).value, call.end and model_messages.result_of(call)
    return Call(call.tool, json.loads(call.arguments), outcome, told and told.value, told.message if told else "")
