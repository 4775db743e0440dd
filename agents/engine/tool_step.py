"""The gate: the step that takes a tool call from a model's reply to its result. Nothing else starts a tool.

    validate → submit → park or claim → run the tool → finish

`approvals.calls.lifecycle` decides what may happen. This journals what it decides, in the same fenced transaction.
A routine call, in which neither a person nor a rule has a say, needs only the journal.
"""

import json
import logging
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from agents.engine import lease, mcp_step, model_messages, secrets, tool_runner
from agents.engine.calls import CRASH, CallRecord, Phase, stored_arguments
from agents.engine.denials import Denials, is_refusal, sent_back_before
from agents.engine.events import Address, Event, EventType
from agents.engine.exceptions import HandOver, Waiting
from agents.engine.journal import Journal, changed_structure
from agents.engine.origins import with_origins
from agents.engine.tool_runner import Blocked, StillRunning
from agents.engine.transitions import events_of, origin_of
from agents.models import WaitingOn, Worker
from agents.patterns.context import Note, Proposal, Result
from agents.tools import results
from agents.tools.call import ToolCall
from agents.tools.definition import AnyTool
from agents.tools.errors import InvalidArguments, NotSent, OutcomeUnknown
from agents.tools.questions import ask_human
from approvals.calls import lifecycle
from approvals.calls.models import Choice, Kind, Outcome, State
from approvals.calls.sources import Origin, Submission, Transition, ValidatedCall
from approvals.core.errors import Paused
from approvals.core.secret_values import masked
from approvals.core.text import excerpt, storable
from approvals.core.transactions import Outdated, fault_point, retry_if_outdated

logger = logging.getLogger(__name__)

MAX_ATTEMPTS = 3


class Refused(Exception):
    """The run's own checks stop a call: the tool's validation or hooks, or an earlier denial."""

    def __init__(self, outcome: Outcome, reason: str) -> None:
        self.outcome, self.reason = outcome, reason


def take_turn(journal: Journal, tools: Mapping[str, AnyTool], turn: Sequence[tuple[Address, Proposal]]) -> list[Result]:
    """Open all of a turn's requests at once, then settle its calls in order. Raises Waiting at an open one."""
    steps = [ToolStep(journal, tools, address, proposal) for address, proposal in turn]
    for step in steps:
        step.propose()
    if len(unfinished := [step for step in steps if not step.record.end]) > 1:
        _open_requests(journal, unfinished)
    for step in unfinished:
        while not step.record.end:
            step.advance()
    return [model_messages.result_of(step.record) for step in steps]


def record_outcome(record: CallRecord) -> None:
    """Give the lifecycle a call's `tool.finished`, in the audited transaction that journals it."""
    if record.has_row:
        end = record.latest
        lifecycle.finish(record.id, Outcome(end["outcome"]), end.get("error") or results.as_text(end["result"]))


@retry_if_outdated
def _open_requests(journal: Journal, steps: Sequence["ToolStep"]) -> None:
    journal.has_news = False
    if not (checked := [(step, found) for step in steps if (found := step.check_ahead())]):
        return
    fault_point("submit")
    with steps[0].transition():
        for step, submission in checked:
            step.submit(submission)


class ToolStep:
    def __init__(self, journal: Journal, tools: Mapping[str, AnyTool], address: Address, proposal: Proposal) -> None:
        self._journal, self._tools, self._address, self._proposal = journal, tools, address, proposal

    @property
    def record(self) -> CallRecord:
        return CallRecord(self._journal.at(self._address.step))

    @property
    def _name(self) -> str:
        return f"the tool {self.record.tool}"

    def propose(self) -> None:
        """Put the call on record. One that cannot be read, or that a person has refused already, ends here."""
        name, sent = self._proposal.tool, self._proposal.arguments
        if self._journal.replay(self._address, EventType.CALL_PROPOSED, tool=name[:100]):
            return
        proposed = {"call": str(uuid.uuid4()), "tool": name[:100]}
        proposed |= {"statement": self._proposal.statement} if self._proposal.statement else {}
        proposed |= {"plan_step": self._proposal.plan_step} if self._proposal.plan_step else {}
        problem = f"there is no tool named {name[:100]!r}. You can call: {', '.join(self._tools) or 'none'}."
        if tool := self._tools.get(name):
            self._before_validating(tool)
            try:
                arguments = tool.signature.read(sent)
            except InvalidArguments as error:
                problem = f"the arguments for {name} are wrong: {error}"
            else:
                stored = stored_arguments(arguments.text, arguments.given)
                self._journal.add(
                    EventType.CALL_PROPOSED, self._address, **proposed, **stored, identity=arguments.identity
                )
                if reason := self._denials(tool).of_new(arguments.identity):
                    self._close_as_refused(Outcome.DENIED, reason)
                return
        self._journal.add(EventType.CALL_PROPOSED, self._address, **proposed, arguments=None, raw=excerpt(sent, 2000))
        self._add(EventType.CALL_CLOSED, outcome=Outcome.INVALID, ruling="", error=excerpt(f"Error: {problem}", 2000))

    @retry_if_outdated
    def advance(self) -> None:
        """Take the call one phase further."""
        self._journal.has_news = False
        match self.record.phase:
            case Phase.WAITING:
                raise Waiting(WaitingOn(self.record.latest["kind"]))
            case Phase.SETTLED:
                self._close_as_settled()
            case Phase.INTERRUPTED:
                self._recover()
            case Phase.PROPOSED if self._last_attempt_lives():
                self._interrupt("its last attempt is still running, so another cannot start yet")
            case Phase.PROPOSED | Phase.APPROVED:
                self._start()

    def check_ahead(self) -> Submission | Refused | None:
        """Check a call before its turn, if people must see it. The guard of any other waits for the calls before it."""
        if self.record.phase is not Phase.PROPOSED or self.record.was_interrupted:
            return None
        try:
            submission = self._evaluate(self._validate())
        except Refused as refusal:
            return refusal
        if not (submission.is_blocked or self._needs_people(submission)):
            return None
        checked = self._check()
        if isinstance(checked, Submission) and checked.is_allowed and not self._needs_people(checked):
            raise Outdated  # a rule came in between
        return checked

    def submit(self, checked: Submission | Refused) -> bool:
        """Inside a transition. Returns whether the rules allow the call."""
        if isinstance(checked, Refused):
            if self.record.has_row:
                self._record(lifecycle.cancel(self.record.id, checked.reason, outcome=checked.outcome))
            self._close_as_refused(checked.outcome, checked.reason)
            return False
        kind = Kind.QUESTION if self._tool() is ask_human else Kind.APPROVAL
        return self._record(lifecycle.submit(checked, kind=kind, cause=self._why_again())).call.state == State.ALLOWED

    @contextmanager
    def transition(self) -> Iterator[None]:
        """One audited, fenced transaction. If the run must then wait for this call, the same commit parks it."""
        with self._journal.committing(audit=True) as changes:
            if self._journal.has_news:  # such as a denial of the same call, which the checks before the lock missed
                raise Outdated
            yield
            if self.record.phase is Phase.WAITING and not self._journal.baton:  # other branches may have work
                changes |= lease.parked(self._journal.run, WaitingOn(self.record.latest["kind"]))
            elif self.record.events[-1].type == EventType.TOOL_STARTED:
                changes["user_code"] = self._name

    def _start(self) -> None:
        """Check the call as it is now, then commit its claim together with `tool.started`."""
        is_approved = self.record.phase is Phase.APPROVED
        if is_approved:
            self._leave_to_a_worker_that_fits()
        mcp_step.confirm(self._journal, self._address, self._tool())
        checked = self._check()
        fault_point("claim" if is_approved else "submit")
        if isinstance(checked, Submission) and checked.is_routine and not self.record.has_row:
            has_started = self._journal.start_step(self._started(checked), self._name)
        else:
            with self.transition():
                may_claim = (is_approved and isinstance(checked, Submission)) or self.submit(checked)
                has_started = may_claim and isinstance(checked, Submission) and self._claim(checked)
        if has_started:
            self._run()

    def _claim(self, submission: Submission, *, repeat: bool = False) -> bool:
        if lease.stopping.is_set():
            raise HandOver
        try:
            granted = self._record(lifecycle.claim(submission, repeat=repeat)).granted
        except Paused:
            raise HandOver from None
        if granted:
            self._journal.unwritten.append(self._started(submission))
        return granted

    def _run(self) -> None:
        """`tool.started` has been committed."""
        tool, record = self._tool(), self.record
        call = self._tool_call(len(record.starts))
        try:
            with self._journal.meanwhile(self._name):
                result = tool_runner.run(tool, record.arguments, record.given, call)
        except NotSent as error:  # which says nothing of an attempt before it that was interrupted
            self._add(EventType.TOOL_INTERRUPTED, reason=str(error), unsent=not record.is_a_repeat)
        except OutcomeUnknown as error:
            reason = excerpt(masked(str(error), call.secrets), 2000) or "the tool could not tell how it ended"
            self._add(
                EventType.TOOL_INTERRUPTED, reason=reason, **({"last": True} if isinstance(error, StillRunning) else {})
            )
        except tool_runner.USER_ERRORS as error:
            logger.info("%s failed", tool.name, exc_info=True)
            failure = f"failed with {tool_runner.explain(error, call, 4000)}"
            if record.is_a_repeat and not tool.read_only:  # which says nothing of the attempt that was interrupted
                self._add(EventType.TOOL_INTERRUPTED, reason=f"it was cut short, and its repeat {failure}", last=True)
            else:
                self._finish(Outcome.FAILED, error=f"Error: {tool.name} {failure}")
        else:
            decimals = {"decimals": result.decimals} if result.decimals else {}
            self._finish(Outcome.EXECUTED, result=result.value, exact=result.exact, **decimals)

    def _finish(self, outcome: Outcome, **data: Any) -> None:
        ruling = model_messages.with_history(self.record, "", outcome)
        self._add(EventType.TOOL_FINISHED, outcome=outcome, **data, **({"ruling": ruling} if ruling else {}))
        if self.record.has_row:
            fault_point("finish")
            with self._journal.committing(audit=True, even_if_cancelled=True):
                record_outcome(self.record)

    def _recover(self) -> None:
        """Run an interrupted call again if its tool says that is safe. Otherwise a person must find out."""
        if self.record.events[-1].type == EventType.TOOL_STARTED:
            self._add(EventType.TOOL_INTERRUPTED, reason=CRASH)
        if submission := self._repeatable():
            if not self.record.has_row:
                if self._journal.start_step(self._started(submission), self._name):
                    self._run()
                return
            with self.transition():
                has_started = self._claim(submission, repeat=True)
            if has_started:
                self._run()
                return
        reason, tool = self.record.interruption["reason"], self._tools.get(self.record.tool)
        only_read = tool and tool.read_only and self.record.starts[-1]["repeatable"] and not self.record.has_recovery
        if only_read or self.record.is_unsent:
            self._finish(Outcome.FAILED, error=f"Error: {self.record.tool} gave no result: {reason}.")
        else:
            self._interrupt(reason)

    def _repeatable(self) -> Submission | None:
        """Both the code that ran and the code that would run must have declared it safe, unless nothing was sent."""
        record, tool = self.record, self._tools.get(self.record.tool)
        attempts = self._journal.since_retry(record.of_type(EventType.TOOL_STARTED))
        if not (tool and (record.is_unsent or (tool.repeatable and record.starts[-1]["repeatable"]))):
            return None
        if len(attempts) >= MAX_ATTEMPTS or record.interruption.get("last"):
            return None
        mcp_step.confirm(self._journal, self._address, tool)
        try:
            submission = self._evaluate(self._validate(), is_counted=True)
        except Refused:
            return None
        if record.has_row:  # the claim checks the rest
            return submission
        is_same_tool = record.starts[-1].get("fingerprint", tool.fingerprint) == tool.fingerprint
        is_same_call = (submission.validated.arguments, submission.validated.given) == (record.arguments, record.given)
        return submission if submission.is_allowed and is_same_tool and is_same_call else None

    def _interrupt(self, cause: str) -> None:
        with self.transition():
            self._record(lifecycle.interrupt(self._origin(), cause, routine=self.record.as_validated()))

    def _check(self) -> Submission | Refused:
        """All that runs a user's code or reads the rules, so that none of it happens under a lock."""
        try:
            validated, tool = self._validate(), self._tool()
            if hooks := f"the guard, preview or details of {tool.name}" if tool.hooks else "":
                self._journal.before_user_code(hooks)
            if reason := self._denials(tool).of(validated.identity):
                raise Refused(Outcome.DENIED, reason)
            call = self._tool_call()
            with self._journal.meanwhile(hooks):
                tool_runner.guard(tool, validated, call)
            submission = self._evaluate(validated)  # after the guard, which may have taken long
            if submission.is_blocked or not self._needs_people(submission):
                return submission
            with self._journal.meanwhile(hooks):
                validated = tool_runner.with_preview(tool, validated, call)
            return replace(submission, validated=self._with_origins(validated))
        except Blocked as error:
            return Refused(Outcome.BLOCKED, str(error))
        except Refused as refusal:
            return refusal

    def _with_origins(self, validated: ValidatedCall) -> ValidatedCall:
        record, journal = self.record, self._journal
        is_as_approved = (validated.arguments, validated.given) == (record.arguments, record.given)
        if self._tool() is ask_human or (record.phase is Phase.APPROVED and is_as_approved):
            return validated
        events = [*journal.stored, *journal.unwritten]
        return with_origins(validated, journal.run, events, self._address.step, edited=bool(record.edit))

    def _before_validating(self, tool: AnyTool) -> None:
        """A parameter's type can hold an author's code. That is worth a commit only in a run that has seen a crash."""
        if self._journal.of_type(EventType.RUN_INTERRUPTED):
            self._journal.before_user_code(f"the validation of the arguments of {tool.name}")

    def _validate(self) -> ValidatedCall:
        self._before_validating(self._tool())
        try:
            return tool_runner.validate(self._tool(), self.record.arguments, self.record.given)
        except InvalidArguments as error:
            raise Refused(Outcome.INVALID, f"The tool no longer takes these arguments: {error}") from None

    def _evaluate(self, validated: ValidatedCall, *, is_counted: bool = False) -> Submission:
        needs_approval = self._tool().needs_approval
        submission = Submission.evaluate(
            self._origin(), validated, needs_approval=needs_approval, is_counted=is_counted
        )
        if is_counted or self.record.approval_id:  # it has started, or its own request says who must approve
            return submission
        return replace(submission, follows=sent_back_before(self.record.events[0], self._journal))

    def _needs_people(self, submission: Submission) -> bool:
        return not submission.is_allowed or bool(self.record.approval_id) or self._tool() is ask_human

    def _leave_to_a_worker_that_fits(self) -> None:
        """During a deploy, workers with two versions of a tool would each void what the other had asked."""
        approved, tool = self.record.latest.get("fingerprint"), self._tools.get(self.record.tool)
        fits = not approved or (tool and tool.fingerprint == approved)
        if not fits and (build := lease.other_build_with(self._journal.run.agent, self.record.tool, str(approved))):
            raise HandOver(build)

    def _last_attempt_lives(self) -> bool:
        if not self.record.was_interrupted:
            return False
        elsewhere = Worker.objects.alive().exclude(name=lease.worker_name()).values_list("left_running", flat=True)
        return any(self.record.id in calls for calls in [tool_runner.left_running(), *elsewhere])

    def _record(self, transition: Transition) -> Transition:
        self._journal.unwritten += events_of(transition)
        if transition.refusal:
            self._close_as_refused(Outcome.BLOCKED, transition.refusal)
        return transition

    def _close_as_settled(self) -> None:
        record, closed = self.record, self.record.latest
        if refusal := closed.get("refusal"):
            self._close_as_refused(Outcome.BLOCKED, refusal)
        elif closed["action"] == Choice.ANSWER:
            answer = {"result": closed["answer"], "exact": True, "answered": True}
            self._close(Outcome.EXECUTED, model_messages.of_settled(record), **answer)
        else:
            self._close(record.settled_outcome, model_messages.of_settled(record))

    def _close_as_refused(self, outcome: Outcome, reason: str) -> None:
        self._close(outcome, model_messages.of_refusal(self.record, reason), reason=reason)

    def _close(self, outcome: Outcome, ruling: str, **data: Any) -> None:
        ruling = model_messages.with_history(self.record, ruling, outcome)
        self._add(EventType.CALL_CLOSED, outcome=outcome, ruling=ruling, **data)

    def _started(self, submission: Submission) -> Event:
        record, tool, validated = self.record, self._tool(), submission.validated
        data: dict[str, Any] = {"attempt": len(record.starts) + 1, "repeatable": tool.repeatable}
        if tool.read_only:
            data["read_only"] = True
        elif tool.idempotent:
            data["fingerprint"] = tool.fingerprint
        if (validated.arguments, validated.given) != (record.arguments, record.given):
            data |= stored_arguments(validated.arguments, validated.given)
        # A routine call that is repeated stays routine, whatever allows it by then.
        if not submission.is_routine and not record.approval_id and (record.has_row or not record.starts):
            data["rules"] = submission.verdict.citations
        return Event.new(EventType.TOOL_STARTED, self._address, tool=record.tool, **data)

    def _why_again(self) -> str:
        last = self.record.events[-1]
        if last.type != EventType.REQUEST_CLOSED:
            return ""
        if last.data["kind"] == Kind.RECOVERY:
            return f"An earlier attempt was interrupted and may have taken effect. {last.data['by']} chose to retry it."
        return "The run failed before this call was made, and is being retried."

    def _origin(self) -> Origin:
        proposal = self._proposal
        return replace(
            origin_of(self._journal.run, self._address, self.record.id),
            plan_step=storable(proposal.plan_step or self._plan_step()),
            statement=storable(proposal.statement),
            statement_at=proposal.statement_at,
            program=storable(proposal.program),
            rationale=storable(excerpt(proposal.rationale.strip(), 4000)),
        )

    def _plan_step(self) -> str:
        """Such as "Step 3 of 4: Allocate the budget", if the call's agent was given the first step of a plan."""
        *above, position, _ = self._address.order
        for event in self._journal.at(".".join(map(str, (*above, position - 1)))):
            if event.type == Note.PLAN_UPDATED:
                done, steps = event.data["done"], event.data["steps"]
                return f"Step {done + 1} of {done + len(steps)}: {steps[0]}"
        return ""

    def _tool(self) -> AnyTool:
        if self.record.tool not in self._tools:
            raise changed_structure(self.record.events[0])
        return self._tools[self.record.tool]

    def _tool_call(self, attempt: int = 1) -> ToolCall:
        run = self._journal.run
        given = json.loads(run.context), secrets.decrypt(run)
        return ToolCall(self.record.id, str(run.pk), self.record.approval_id, attempt, *given)

    def _denials(self, tool: AnyTool) -> Denials:
        closed = list(filter(is_refusal, self._journal.of_type(EventType.REQUEST_CLOSED)))
        return Denials(tool, [*(self._journal.at(event.address.step)[0] for event in closed), *closed])

    def _add(self, type: EventType, **data: Any) -> None:
        self._journal.add(type, self._address, tool=self.record.tool, **data)
