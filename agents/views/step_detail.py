"""What the panel for the selected step shows."""

import heapq
import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from agents.engine.events import Event, EventType
from agents.engine.prompt_store import PromptStore
from agents.llm.interface import Message
from agents.patterns.context import Note
from agents.views import labels
from agents.views.conversation import MessageStep
from agents.views.trace import Kind, Step, Trace
from approvals.accounts.models import User
from approvals.calls.access import visible_requests
from approvals.calls.models import Decision, Request
from approvals.core import canonical
from approvals.core.display.values import with_not_given

MAX_FAILURES = 3
FIRST_MESSAGES, LAST_MESSAGES = 2, 40


@dataclass(frozen=True)
class CallRequest:
    """One request of a call, as the journal has it."""

    kind: str
    at: datetime
    closed: dict[str, Any] | None
    closed_at: datetime | None
    request: Request | None
    """None if the viewer may not open it."""
    events: list[Event]
    """Of its thread."""

    @property
    def thread(self) -> list[tuple[Event, Event | None]]:
        """Each question, with its answer if one came."""
        answers = {each.data["number"]: each for each in self.events if each.type == EventType.THREAD_ANSWERED}
        return [(each, answers.get(each.data["number"])) for each in self.events if each.type == EventType.THREAD_ASKED]

    @property
    def decisions(self) -> list[tuple[Decision, str]]:
        return [(each, labels.DEEDS[each.action]) for each in self.request.decisions.all()] if self.request else []


@dataclass(frozen=True)
class Detail:
    step: Step
    trace: Trace
    viewer: User

    @property
    def title(self) -> str:
        return labels.title_of(self.step)

    @property
    def template(self) -> str:
        return f"runs/steps/{'message' if isinstance(self.step, MessageStep) else self.step.kind}.html"

    @property
    def output(self) -> str:
        return _output_of(self.step)

    @property
    def data(self) -> dict[str, Any]:
        """The step's events, as the API gives them."""
        events = heapq.merge(self.step.events, self.step.thread, key=lambda event: event.seq)
        shown: dict[str, Any] = {"events": [event.view() for event in events]}
        if self.step.kind is Kind.MODEL:
            shown["messages"] = self.messages
        return shown

    @property
    def members(self) -> list[tuple[Step, str]]:
        """The agents that an agent handed work to, each with its typed result if it gave one."""
        return [(child, _output_of(child)) for child in self.step.children if child.kind is Kind.AGENT]

    @property
    def messages(self) -> list[Message]:
        """What a model was sent at its latest try, without the opaque fields that only its server can read."""
        return [_readable(message) for message in PromptStore(self.trace.journal).unpack(self.latest_try)]

    @property
    def conversation(self) -> list[Message]:
        """The messages, with a count in place of the middle of a long history. The JSON view has them all."""
        messages = self.messages
        if (skipped := len(messages) - FIRST_MESSAGES - LAST_MESSAGES) < 2:
            return messages
        return [*messages[:FIRST_MESSAGES], {"skipped": skipped}, *messages[-LAST_MESSAGES:]]

    @property
    def ruling(self) -> str:
        return labels.ruling_on(self.step.call)

    @property
    def latest_try(self) -> Event:
        return self.step.last(EventType.MODEL_STARTED) or self.step.events[0]

    @property
    def proposals(self) -> list[tuple[str, Any]]:
        return [(call["name"], _parsed(call["arguments"])) for call in self.step.latest["calls"]]

    @property
    def is_bare_program(self) -> bool:
        """Whether the model's reply is Python with no fence around it, which Markdown would garble."""
        return self.step.writes_program and "```" not in self.step.latest["text"]

    @property
    def failures(self) -> list[Event]:
        return [event for event in self.step.events if event.type == EventType.MODEL_FAILED][-MAX_FAILURES:]

    @property
    def interruption(self) -> str:
        return str(self.step.call.interruption["reason"])

    @property
    def arguments(self) -> Any:
        call = self.step.call
        return with_not_given(labels.readable(json.loads(call.arguments), call), json.loads(call.as_given))

    @property
    def proposed_arguments(self) -> Any:
        """Those that a person has changed, as the model gave them."""
        call = self.step.call
        proposed = json.loads(call.proposed.get("given") or call.proposed["arguments"] or "{}")
        now = json.loads(call.as_given)
        changed = {name: value for name, value in proposed.items() if json.dumps(now.get(name)) != json.dumps(value)}
        return labels.readable(changed, call)

    @property
    def result(self) -> Any:
        call = self.step.call
        return labels.readable(call.end.data.get("result"), call) if call.end else None

    @property
    def requests(self) -> list[CallRequest]:
        call = self.step.call
        closings = {event.data["request"]: event for event in call.of_type(EventType.REQUEST_CLOSED)}
        visible = visible_requests(self.viewer).filter(call_id=call.id).prefetch_related("decisions__by")
        requests = {str(request.pk): request for request in visible}
        asked = []
        for opened in call.of_type(EventType.REQUEST_OPENED):
            id = opened.data["request"]
            data, at = (closings[id].data, closings[id].at) if id in closings else (None, None)
            thread = [event for event in self.step.thread if event.data["request"] == id]
            asked.append(CallRequest(opened.data["kind"], opened.at, data, at, requests.get(id), thread))
        return asked

    @property
    def allowed_by(self) -> list[Any]:
        started = self.step.last(EventType.TOOL_STARTED)
        return list(started.data.get("rules", ())) if started else []


def _output_of(step: Step) -> str:
    """As JSON: the typed result of an agent, or of the step that accepted it."""
    first = (step.children[-1] if step.children else step).events[0]
    return first.data["output"] if first.type == Note.OUTPUT_ACCEPTED else ""


def _parsed(arguments: str) -> Any:
    try:
        return canonical.loads(arguments)
    except canonical.Unreadable:
        return arguments


def _readable(message: Message) -> Message:
    calls = [call.get("function") for call in message.get("tool_calls") or ()]
    return {"role": message.get("role"), "content": message.get("content"), **({"calls": calls} if calls else {})}
