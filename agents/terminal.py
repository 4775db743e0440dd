"""`sayso run` in a terminal: prints a run's events, shows its requests, and reads the user's decisions."""

import json
import re
import sys
import uuid
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from django.core.management.base import OutputWrapper
from django.core.management.color import Style

from agents.engine import store
from agents.engine.events import Event, EventType
from agents.patterns.context import Note
from agents.tools import results
from approvals.accounts.actor import Actor
from approvals.calls import access, decisions
from approvals.calls.models import Choice, Kind, Request
from approvals.calls.origins import doubt_about
from approvals.calls.quorum import Quorum
from approvals.calls.stages import Progress
from approvals.core.display.hidden import has_hidden, reveal
from approvals.core.errors import Conflict, Forbidden, Invalid, PasskeyRequired
from approvals.core.text import excerpt
from approvals.core.urls import absolute_url

MAX_LINE = 2000
PROMPTS: dict[str, str] = {
    Kind.APPROVAL: "Approve? [y/n, n REASON, back NOTE, or ask QUESTION] ",
    Kind.QUESTION: "Your answer: ",
    Kind.RECOVERY: "Did it take effect? [y/n/retry] ",
}
APPROVAL = re.compile(r"(?P<yes>y|yes)|(?:n|no)(?:[\s,:]+(?P<reason>.*))?", re.IGNORECASE)
ASK_OR_SEND_BACK = re.compile(r"(?P<verb>ask|back)(?:[\s,:]+(?P<words>.*))?", re.IGNORECASE)
RECOVERY_CHOICES = dict.fromkeys(["y", "yes"], Choice.MARK_DONE) | dict.fromkeys(["n", "no"], Choice.MARK_FAILED)


class Screen:
    """All output passes here, so that no text of a model or a tool can move the cursor or pose as a line of ours."""

    def __init__(self, output: OutputWrapper, style: Style) -> None:
        self._output, self._style = output, style

    def line(self, text: str = "", *, depth: int = 0, tone: str = "") -> None:
        indent = "  " * depth
        safe = indent + reveal(text).replace("\r\n", "\n").replace("\n", f"\n{indent}  | ")
        self._output.write(safe, getattr(self._style, tone) if tone else None)
        self._output.flush()

    def prompt(self, text: str) -> None:
        self._output.write(text, self._style.WARNING, ending="")
        self._output.flush()


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


class Trace:
    def __init__(self, run_id: uuid.UUID, screen: Screen) -> None:
        self._run_id, self._screen, self._seen = run_id, screen, 0
        self._is_parallel, self._speaker = False, ""

    def catch_up(self) -> None:
        for event in store.read(self._run_id, after=self._seen):
            self._seen, path = event.seq, event.address.path
            if lines := list(_lines(event)):
                self._print_heading(event)
            for text, tone in lines:
                self._screen.line(excerpt(text, MAX_LINE), depth=len(path), tone=tone)
            self._is_parallel |= event.type == Note.PARALLEL

    def _print_heading(self, event: Event) -> None:
        """The lines of parallel members are mixed, so there a heading marks each change from one to another."""
        step, path = event.address.step, event.address.path
        if not step:  # a message or an MCP server's failure, which is no agent's line
            self._speaker = ""
            return
        is_start = event.type == EventType.AGENT_STARTED
        speaker = step if is_start or event.type == EventType.AGENT_FINISHED else step.rpartition(".")[0]
        if is_start or (self._is_parallel and speaker != self._speaker):
            which = f", step {speaker}{'' if is_start else ', goes on'}" if self._is_parallel else ""
            self._screen.line(f"{path[-1]} ({' > '.join(path)}){which}", depth=len(path) - 1, tone="MIGRATE_HEADING")
        self._speaker = speaker


def _lines(event: Event) -> Iterator[tuple[str, str]]:
    data = event.view()["data"]
    match event.type:
        case EventType.AGENT_STARTED:
            yield f"task: {data['task']}", ""
        case EventType.AGENT_FINISHED if len(event.address.path) > 1:
            yield f"answer: {data['answer']}", ""
        case EventType.MODEL_FINISHED if data["calls"] and data["text"].strip():
            yield f"says: {data['text'].strip()}", ""
        case EventType.MODEL_FAILED if data["retry_in"] is not None:
            yield f"The model failed, and is tried again in {data['retry_in']:.0f} s. {data['error']}", "WARNING"
        case EventType.SERVER_FAILED if data["retry_in"] is not None:
            yield f"{data['error']} It is tried again in {data['retry_in']:.0f} s.", "WARNING"
        case Note.PLAN_UPDATED:
            steps = (f"{number}. {step}" for number, step in enumerate(event.data["steps"], data["done"] + 1))
            yield "\n".join(["plan:", *steps]), ""
        case EventType.RUN_MESSAGE:
            yield f"message from {data['by']}: {data['text']}", "WARNING"
        case Note.PLAN_REFUSED | Note.TRANSFER_REFUSED | Note.OUTPUT_REFUSED:
            yield f"refused: {data['reason']}", "WARNING"
        case Note.PARALLEL:
            yield f"{len(data['after'])} transfers in parallel", ""
        case Note.CALL_REUSED:
            yield f"not repeated: {data['reason']}", ""
        case EventType.CALL_PROPOSED:
            yield f"call {data['tool']} {data.get('raw') or as_json(data['arguments'])}", "MIGRATE_LABEL"
        case EventType.REQUEST_CLOSED:
            how = "sent back" if data["action"] == Choice.REVISE else data["status"]
            yield f"{data['tool']} was {how}" + (f" by {data['by']}" if data["by"] else ""), ""
        case EventType.TOOL_FINISHED if "result" in data:
            yield f"result of {data['tool']}: {results.as_text(data['result'])}", "SUCCESS"
        case EventType.TOOL_FINISHED | EventType.CALL_CLOSED:
            yield data.get("error") or data["ruling"], "WARNING"
        case EventType.TOOL_INTERRUPTED:
            yield f"{data['tool']} was interrupted: {data['reason']}", "ERROR"


def ask_for_decision(request: Request, by: Actor, screen: Screen) -> bool:
    """Returns False if the request is left waiting in the inbox."""
    _show(request, screen)
    if obstacle := _why_cannot_decide(request, by):
        screen.line(obstacle)
    else:
        _drop_typed_ahead()
        while (typed := _read(PROMPTS[request.kind], screen)) is not None:
            try:
                decisions.decide(request.pk, by=by, digest=request.digest, **_decision(request, typed))
            except Invalid as refusal:
                screen.line(str(refusal), tone="ERROR")
                continue
            except PasskeyRequired as refusal:
                screen.line(f"{refusal}\n{absolute_url(request.get_absolute_url())}", tone="ERROR")
                continue
            except (Conflict, Forbidden) as refusal:  # things changed while they read
                screen.line(str(refusal), tone="ERROR")
            return True
    screen.line("It is waiting in the inbox, and `sayso serve` goes on with it once it is decided:")
    screen.line(absolute_url(request.get_absolute_url()), depth=1)
    return False


def _show(request: Request, screen: Screen) -> None:
    """Prints the request unshortened, because this is what the user approves."""
    screen.line()
    screen.line(f"{request.kind.upper()}: {request.summary}", tone="WARNING")
    if progress := Progress.of(request):
        screen.line(str(progress), depth=1)
    doubts = sorted((path, doubt_about(places)) for path, places in request.origins.items())
    facts = [
        ("Why", request.cause),
        ("Agent", " > ".join(request.path)),
        ("Rule", ", ".join(str(each.rule["name"]) for each in request.current_requirements if each.rule)),
        ("Plan", request.plan_step),
        ("Line", request.statement),
        ("Tool", request.tool),
        *((f"  {name}", as_json(value)) for name, value in request.values.items()),
        ("Given", request.given and f"{request.given} (the other fields were left out, and hold their defaults)"),
        ("Origins", "; ".join(f"{path} is {doubt}" for path, doubt in doubts if doubt)),
        ("Preview", request.preview and f"\n{request.preview}"),
        ("Details", request.details),
    ]
    for name, text in facts:
        if text:
            screen.line(f"{name}: {text}", depth=1)
    for exchange in request.thread:
        screen.line(f"{exchange.by} asked: {exchange.question}", depth=1)
        if exchange.answer:
            screen.line(f"The model answered: {exchange.answer}", depth=1)
        else:
            screen.line(f"No answer. {exchange.why_unanswered or 'It may yet come.'}", depth=1, tone="WARNING")
    if has_hidden(request.arguments + request.preview):
        screen.line("It holds hidden characters, spelled out above in [brackets].", depth=1, tone="ERROR")


def _why_cannot_decide(request: Request, by: Actor) -> str | None:
    if not by.user:
        return "To decide here, say who you are with --as NAME."
    try:
        approver = access.require_decider(by.current_user(), request)
    except Forbidden as refusal:
        return str(refusal)
    quorum = Quorum(request)
    if quorum.has_no_more_to_give(approver):
        return f"Your approval is counted. It needs {quorum.missing()} more."
    return None


def _decision(request: Request, typed: str) -> dict[str, str]:
    if request.kind == Kind.QUESTION:
        options = {option.casefold(): option for option in request.options}
        return {
            "action": Choice.ANSWER,
            "answer": typed if typed in request.options else options.get(typed.casefold(), typed),
        }
    if request.kind == Kind.RECOVERY:
        if finding := (RECOVERY_CHOICES | {"retry": Choice.RETRY}).get(typed.lower()):
            return {"action": finding}
        raise Invalid("Type y, n or retry.")
    if match := ASK_OR_SEND_BACK.fullmatch(typed):
        return {
            "action": Choice.ASK if match["verb"].lower() == "ask" else Choice.REVISE,
            "reason": match["words"] or "",
        }
    if not (match := APPROVAL.fullmatch(typed)):
        raise Invalid("Type y to approve, or n to deny.")
    return {"action": Choice.APPROVE} if match["yes"] else {"action": Choice.DENY, "reason": match["reason"] or ""}


def _read(prompt: str, screen: Screen) -> str | None:
    """None at the end of input."""
    screen.prompt(prompt)
    line = sys.stdin.readline()
    if not (line and sys.stdin.isatty()):
        screen.line(line.strip())
    return line.strip() if line else None


def _drop_typed_ahead() -> None:
    """A `y` that was typed before the request was shown is not consent to it."""
    with suppress(ImportError):
        import termios

        if sys.stdin.isatty():
            termios.tcflush(sys.stdin, termios.TCIFLUSH)
