"""Replays a run as far as its record goes, to learn whether this process's code could resume it. It writes nothing."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any, NoReturn

from django.db import Error as DatabaseError

from agents import registry
from agents.engine import mcp_step, secrets
from agents.engine.calls import CallRecord, Phase, calls_in
from agents.engine.context import run_agent
from agents.engine.events import Event
from agents.engine.exceptions import HandOver, Waiting
from agents.engine.journal import DAMAGED, Journal, changed_structure
from agents.engine.lease import Lease
from agents.engine.tool_runner import USER_ERRORS
from agents.models import JOURNAL_FORMAT, Run, WaitingOn
from agents.patterns.base import Pattern
from agents.patterns.context import Brief, RunFailed
from agents.tools.errors import describe
from approvals.calls.models import Kind
from approvals.core.text import excerpt


class _Rehearsal(Journal):
    """A model, a tool, a hook and a server are each reached only after a commit. Here that step waits instead."""

    def is_behind(self) -> bool:
        return False

    def start_step(self, start: Event, user_code: str = "") -> NoReturn:
        raise Waiting(WaitingOn.MODEL)

    def before_user_code(self, what: str) -> NoReturn:
        raise Waiting(WaitingOn.MODEL)

    @contextmanager
    def committing(self, *, audit: bool = False, even_if_cancelled: bool = False) -> Iterator[dict[str, Any]]:
        if audit:
            raise Waiting(WaitingOn.APPROVAL)
        yield {}  # a join saves what its branches have left unwritten, and must go on with the others


def verdict(run: Run) -> str:
    """Why an unfinished run would fail if it were resumed now, or nothing."""
    if run.has_ended or run.cancelled_by:
        return ""
    if run.format > JOURNAL_FORMAT:
        return "A later release of Sayso began it. Upgrade this installation."
    if not (agent := registry.registered.get(run.agent)):
        return f"No agent named {run.agent} is registered. Restore it, or cancel the run."
    try:
        _rehearse(_Rehearsal(Lease(run)), agent)
    except RunFailed as failure:
        return str(failure)
    except DatabaseError:
        raise
    except USER_ERRORS as error:
        return f"The agent's code raised {excerpt(describe(error), 2000)}"
    return ""


def last_verdict(run_id: uuid.UUID) -> str:
    """For a page, which asks again at every update. A run is rehearsed again only if it has grown."""
    run = Run.objects.get(pk=run_id)
    return _remembered(run, run.last_seq, run.cancelled_by, registry.registered.get(run.agent))


@lru_cache(maxsize=256)
def _remembered(run: Run, *state: int | str | Pattern | None) -> str:
    return verdict(run)


def _rehearse(journal: Journal, agent: Pattern) -> None:
    if journal.is_damaged:
        raise RunFailed(DAMAGED)
    secrets.decrypt(journal.run)
    with suppress(Waiting, HandOver):
        run_agent(journal, agent, Brief(journal.run.task))
    # Replay stops at an open request or at an author's code, before it has looked for every call's tool.
    for call in filter(_needs_its_tool, calls_in(journal.stored)):
        if call.tool not in mcp_step.tools_of(registry.along(call.address.path), journal.stored):
            raise changed_structure(call.events[0])


def _needs_its_tool(call: CallRecord) -> bool:
    awaits_approval = call.phase is Phase.WAITING and call.latest["kind"] == Kind.APPROVAL
    return awaits_approval or call.phase in (Phase.PROPOSED, Phase.APPROVED)
