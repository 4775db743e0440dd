"""Runs as a source of calls: what the lifecycle and the inbox ask of them."""

import json
import uuid
from collections.abc import Mapping
from typing import Any

from agents import registry
from agents.engine import dispatch, mcp_step, rehearsal, secrets, store, tool_runner
from agents.engine.denials import Denials
from agents.engine.events import Address, Event, EventType
from agents.engine.origins import with_origins
from agents.engine.transitions import DECIDED, SOURCE, events_of
from agents.models import Run, RunStatus
from agents.patterns.context import RunFailed
from agents.patterns.program.agent import ProgramAgent
from agents.tools.arguments import given_after_edit
from agents.tools.call import ToolCall
from agents.tools.errors import InvalidArguments
from approvals.calls.models import Choice, Exchange, Request, Status
from approvals.calls.sources import Transition, ValidatedCall
from approvals.core.errors import Conflict, Invalid, Refusal

MAX_SENT_BACK = 5


class RunSource:
    name = SOURCE

    def validate_edit(self, request: Request, arguments: str, given: str | None = None) -> ValidatedCall:
        assert request.run_id
        run, journal = Run.objects.get(pk=request.run_id), store.read(request.run_id)
        if not (tool := mcp_step.tools_of(registry.along(request.path), journal).get(request.tool)):
            gone = f"This server no longer has the tool {request.tool}"
            raise Invalid(f"{gone}, so it cannot check an edit. Deny it instead.")
        try:
            held = {"context": json.loads(request.context), "secrets": secrets.decrypt(run)}
            call = ToolCall(request.call_id, str(run.pk), str(request.pk), **held)
            if given is None:
                given = given_after_edit(arguments, request.arguments, request.given)
            validated = tool_runner.validate(tool, arguments, given)
            tool_runner.guard(tool, validated, call)
            validated = tool_runner.with_preview(tool, validated, call)
        except InvalidArguments as error:
            raise Invalid(f"The arguments are wrong: {error}", error.fields) from None
        except tool_runner.Blocked as error:
            raise Invalid(f"The tool refuses those values. {error}") from None
        except RunFailed as error:
            raise Invalid(f"The edit cannot be checked. {error}") from None
        if reason := Denials(tool, journal).of(validated.identity):
            raise Invalid(f"Those values cannot run: {reason}")
        return with_origins(validated, run, journal, request.call.reference, edited=True)

    def closed(self, transition: Transition) -> None:
        """A running run needs no wake-up: its worker finds these events when it next writes, or tries to park."""
        assert transition.call.run_id
        run = store.lock(transition.call.run_id)
        if run.has_ended:
            return  # and the answer stays on the call alone: see `late_findings`
        changes = dispatch.queued() if run.status == RunStatus.WAITING else {}
        if transition.closed and transition.closed.status in DECIDED:
            changes["is_decided"] = True
        store.append(run, events_of(transition), **changes)

    def why_not_send_back(self, request: Request) -> Refusal | None:
        denied = Request.objects.filter(run_id__in=_with_failed_tries(request.run_id), status=Status.DENIED)
        if denied.filter(tool=request.tool, decisions__action=Choice.REVISE).count() >= MAX_SENT_BACK:
            return Conflict(f"{request.tool} has been sent back {MAX_SENT_BACK} times in this run. Edit it or deny it.")
        if request.program:
            # Each denial that a written plan's agent has outlived took one replan.
            used = denied.filter(call__reference__startswith=request.call.reference.rpartition(".")[0] + ".").count()
            agent, was_tried = (
                next(reversed(registry.along(request.path)), None),
                request.call.attempt or request.call.in_doubt,
            )
            if was_tried or not isinstance(agent, ProgramAgent) or used >= agent.max_replans:
                why = "this call has been tried before" if was_tried else "it has no replan left (max_replans)"
                return Invalid.field("action", f"The agent cannot write a new plan: {why}. Edit the call or deny it.")
        return None

    def why_it_would_fail(self, request: Request) -> str:
        """A process that lacks the agent cannot tell: a worker may have it."""
        assert request.run_id
        return rehearsal.last_verdict(request.run_id) if request.agent in registry.registered else ""

    def thread_grew(self, exchange: Exchange, usage: Mapping[str, Any]) -> None:
        """For the trace alone, so the run is not woken. Its request is open, so it has not ended."""
        request = exchange.request
        assert request.run_id
        if not exchange.answered_at:
            type, said = EventType.THREAD_ASKED, {"by": exchange.by.username, "text": exchange.question}
        else:
            type = EventType.THREAD_ANSWERED
            said = {"error": exchange.failure} if exchange.failure else {"text": exchange.answer}
        address = Address(request.call.reference, tuple(request.path))
        event = Event.new(type, address, request=str(request.pk), number=exchange.number, **said, **usage)
        store.append(store.lock(request.run_id), [event])


def _with_failed_tries(run_id: uuid.UUID | None) -> list[uuid.UUID]:
    """A run, and those that it is the retry of, whose requests it does not take over."""
    tries = []
    while run_id:
        tries.append(run_id)
        run_id = Run.objects.values_list("retry_of", flat=True).get(pk=run_id)
    return tries
