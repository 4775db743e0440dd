"""Runs as a source of calls: what they give the lifecycle, and how its transitions enter their journals."""

import json
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from agents import registry
from agents.engine import dispatch, secrets, store, tool_runner
from agents.engine.calls import CallRecord, calls_in, stored_arguments
from agents.engine.denials import Denials
from agents.engine.events import Address, Event, EventType
from agents.engine.mcp_step import recorded_tools
from agents.engine.origins import with_origins
from agents.models import Run, RunStatus
from agents.patterns.base import Pattern
from agents.patterns.context import RunFailed
from agents.patterns.program.agent import ProgramAgent
from agents.tools.arguments import given_after_edit
from agents.tools.call import ToolCall
from agents.tools.definition import AnyTool
from agents.tools.errors import InvalidArguments
from approvals.calls.models import Call, Choice, Exchange, Kind, Outcome, Request, Status
from approvals.calls.sources import Origin, Transition, ValidatedCall
from approvals.core.errors import Conflict, Invalid, Refusal

DECIDED = (Status.APPROVED, Status.DENIED, Status.ANSWERED)
MAX_SENT_BACK = 5


class RunSource:
    name = "run"

    def validate_edit(self, request: Request, arguments: str, given: str | None = None) -> ValidatedCall:
        assert request.run_id
        tool = _tool_of(request)
        run = Run.objects.get(pk=request.run_id)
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
        journal = store.read(run.pk)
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
                next(reversed(agents_above(request)), None),
                request.call.attempt or request.call.in_doubt,
            )
            if was_tried or not isinstance(agent, ProgramAgent) or used >= agent.max_replans:
                why = "this call has been tried before" if was_tried else "it has no replan left (max_replans)"
                return Invalid.field("action", f"The agent cannot write a new plan: {why}. Edit the call or deny it.")
        return None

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


def origin_of(run: Run, address: Address, call_id: str) -> Origin:
    return Origin(
        source=RunSource.name,
        reference=address.step,
        call_id=call_id,
        agent=run.agent,
        owner_id=run.owner_id,
        starters=run.starters,
        senders=[name for name in dict.fromkeys(run.senders) if name not in run.starters],
        run_id=run.pk,
        path=list(address.path),
        task=run.task,
        link=run.get_absolute_url(),
        context=run.context,
    )


def events_of(transition: Transition) -> list[Event]:
    events, step = [], transition.call.reference
    if closed := transition.closed:
        decisions = list(closed.decisions.select_related("by"))
        edits = [decision for decision in decisions if decision.action == Choice.EDIT]
        decided = decisions[-1] if closed.status in DECIDED else None
        data = {
            "request": str(closed.pk),
            "kind": closed.kind,
            "status": closed.status,
            "tool": closed.tool,
            **stored_arguments(closed.arguments, closed.given),
            "identity": closed.identity,
            "fingerprint": closed.fingerprint,
            "by": decided.by.username if decided else None,
            "action": decided.action if decided else None,
            "reason": decided.reason if decided else closed.closing_reason,
            "answer": decided.answer or None if decided else None,
            "edit": {"by": edits[-1].by.username, "reason": edits[-1].reason} if edits else None,
            **({"refusal": transition.refusal} if transition.refusal else {}),
        }
        events.append(Event.new(EventType.REQUEST_CLOSED, Address(step, tuple(closed.path)), **data))
    if opened := transition.opened:
        data = {"tool": opened.tool, "request": str(opened.pk), "kind": opened.kind, "summary": opened.summary}
        events.append(Event.new(EventType.REQUEST_OPENED, Address(step, tuple(opened.path)), **data))
    return events


def late_findings(run: Run, journal: Sequence[Event]) -> list[Event]:
    """What has come out about a run's calls since it ended. Its journal is closed, so these events are in none."""
    records = calls_in(journal) if run.has_ended else []
    unsettled = [record.latest["request"] for record in records if record.awaits_recovery]
    answered = Request.objects.filter(pk__in=unsettled, status=Status.ANSWERED).select_related("call")
    findings = [
        replace(event, at=request.closed_at or event.at)
        for request in answered
        for event in events_of(Transition(request.call, closed=request))
    ]
    return findings + _cut_off(records) if len(journal) < run.last_seq else findings


def calls_of(run: Run) -> list[CallRecord]:
    """A run's calls, with all that is known of them."""
    journal = store.read(run.pk)
    return calls_in([*journal, *late_findings(run, journal)])


def _cut_off(records: Sequence[CallRecord]) -> list[Event]:
    """A call with no end in a damaged journal would read as cancelled. Only its row can show that it never started."""
    endless = [record for record in records if record.outcome(run_ended=True) == Outcome.CANCELLED]
    rows = Call.objects.filter(pk__in=[record.id for record in endless], attempt=0)
    never_started = set(rows.exclude(requests__kind=Kind.RECOVERY).values_list("pk", flat=True))
    return [
        replace(
            Event.new(EventType.TOOL_INTERRUPTED, record.address, tool=record.tool, reason="its record is damaged"),
            at=record.events[-1].at,
        )
        for record in endless
        if record.id not in never_started
    ]


def agents_above(request: Request) -> list[Pattern]:
    """From the top agent down to the one that made the call. Empty if this process no longer has them all."""
    agents = [registry.registered.get(request.agent)]
    for name in request.path[1:]:
        if agents[-1] and agents[-1].members:  # below that, the path names a role such as Executor
            agents.append(agents[-1].members.get(name))
    return list(filter(None, agents)) if agents[-1] else []


def _with_failed_tries(run_id: uuid.UUID | None) -> list[uuid.UUID]:
    """A run, and those that it is the retry of, whose requests it does not take over."""
    tries = []
    while run_id:
        tries.append(run_id)
        run_id = Run.objects.values_list("retry_of", flat=True).get(pk=run_id)
    return tries


def _tool_of(request: Request) -> AnyTool:
    """An MCP server's is taken from the journal, so checking an edit starts no server in a web process."""
    assert request.run_id
    agents = agents_above(request)
    tools, path = dict(agents[-1].tools if agents else {}), tuple(agent.name for agent in agents)
    for server in agents[-1].servers.values() if agents and request.tool not in tools else ():
        tools |= {tool.name: tool for tool in recorded_tools(store.read(request.run_id), server, path)}
    if request.tool not in tools:
        raise Invalid(
            f"This server no longer has the tool {request.tool}, so it cannot check an edit. Deny it instead."
        )
    return tools[request.tool]
