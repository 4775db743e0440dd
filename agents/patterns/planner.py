"""Asks a model for a plan or a final response, and parses the many forms in which models give them."""

import json
import re
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, Any

from pydantic import Field, StringConstraints

from agents.llm.interface import Reply
from agents.patterns import text_calls
from agents.patterns.context import Context, Note
from agents.patterns.conversation import TRIES, Conversation
from agents.patterns.output import FINAL_ANSWER, Output, check_final_answer
from agents.tools.errors import InvalidArguments
from agents.tools.signature import Signature
from approvals.core import canonical

MAX_STEPS = 100
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


def plan(steps: Annotated[list[Text], Field(min_length=1, max_length=MAX_STEPS)]) -> None:
    """Set the steps that are still to do, in order. Each is one complete instruction."""


def respond(response: Text) -> None:
    """End the work with the final answer: what was done, what was not, and why."""


PLAN, RESPOND = Signature(plan), Signature(respond)

STEPS_KEYS = ("steps", "plan", "tasks", "items", "value")
RESPONSE_KEYS = ("response", "respond", "answer", "final_answer")
WRAPPER_KEYS = (*text_calls.ARGUMENT_KEYS, *text_calls.WRAPPER_KEYS, "properties", "action")
NUMBERED_KEY = re.compile(r"(?:step[ _]?)?(\d{1,3})", re.IGNORECASE)
BULLET = re.compile(r"(?:[-*]|(?:step )?\d+[.):]) +", re.IGNORECASE)
NO_STEPS = re.compile(r"steps\s*+[:=]\s*+\[\s*+\]", re.IGNORECASE)
MORE_TO_DO = re.compile(r"\b(?:next|remaining) steps?\b|\A(?:next\b|(?:new |updated |revised )?(?:plan|steps):)", re.I)


@dataclass(frozen=True)
class Progress:
    """How far the work has got, which decides how a planner's reply is read."""

    room: int
    """How many more steps can be run."""
    summary: str = ""
    """The answer if the model ends the work without giving one. Empty before the first step."""
    is_complete: bool = False
    """Whether the latest plan has no step left."""


def ask_planner(
    context: Context,
    role: str,
    conversation: Conversation,
    progress: Progress,
    callables: text_calls.Callables,
    output: Output | None,
) -> list[str] | str:
    """The steps still to do, or the final response. With an `output`, that is the result as JSON."""
    callables = {**callables, PLAN.name: ["steps"], RESPOND.name: ["response"]}
    ending, wanted = (output.offer, f"plan or {FINAL_ANSWER}") if output else (RESPOND.offer, "plan")
    tries, problem = 0, ""
    while True:
        context.limit(tries, TRIES, f"The {role} gave no usable {wanted} in {tries} tries. The last time, {problem}")
        tries += 1
        reply = context.ask(conversation.messages, [PLAN.offer, ending], role=role, must_call=True)
        # On replay the recorded verdict wins, even if this release would parse the reply differently.
        if accepted := context.recorded(Note.PLAN_UPDATED):
            return list(accepted["steps"])
        decision, reason = None, ""
        if not context.recorded(Note.PLAN_REFUSED):
            try:
                decision = _read(reply, progress, callables)
            except InvalidArguments as error:
                reason = str(error)
        if checked := check_final_answer(reply, context, output, ends_otherwise=isinstance(decision, str)):
            if checked.output:
                return checked.output
            conversation.correct(reply, checked.correction)
            problem = f"{checked.reason}."
            continue
        if decision is not None:
            return decision
        reason = context.note(Note.PLAN_REFUSED, reason=reason)["reason"]
        advice = f"Make exactly one call, to `plan` or `{ending['name']}`."
        conversation.correct(reply, f"That cannot be used: {reason}. {advice}")
        problem = f"{reason}."
        if not reply.calls and text_calls.holds_call(reply.text, callables):
            problem += f" {text_calls.PARSER_ADVICE}"


def _read(reply: Reply, progress: Progress, callables: text_calls.Callables) -> list[str] | str:
    text = text_calls.without_thoughts(reply.text)
    decision = _from_call(reply) if reply.calls else _from_text(text, progress, callables)
    if decision == [] and progress.summary:
        decision = progress.summary
    if isinstance(decision, str):
        if text_calls.holds_call(decision, callables):
            raise InvalidArguments("the response is a tool call written as text, which does not run. Plan it as a step")
        if not decision.strip():
            raise InvalidArguments("the response is empty")
        return decision.strip()
    # With no room at all there is nothing to shorten: the run fails at its limit, and a retry takes up this plan.
    if 0 < progress.room < len(decision):
        raise InvalidArguments(
            f"the plan has {len(decision)} steps, and there is room for {progress.room} (max_replans). "
            "Put several calls in one step, and leave none of the work out"
        )
    return list(PLAN.load(json.dumps({"steps": decision}))["steps"])


def _from_call(reply: Reply) -> list[str] | str:
    calls = {(call.name, call.arguments) for call in reply.calls}
    if len(calls) != 1:
        raise InvalidArguments(f"the reply held {len(calls)} calls")
    ((name, arguments),) = calls
    return _unwrapped({"name": name, "arguments": _parsed(arguments)})


def _from_text(text: str, progress: Progress, callables: text_calls.Callables) -> list[str] | str:
    """Neither `plan` nor `respond` has an effect of its own, so they are read from text, as a tool's call never is."""
    body = text.removeprefix("```json").strip("`").strip()
    if NO_STEPS.fullmatch(body):
        return []
    if body.startswith("{") or re.match(r'\[\s*+["{\]]', body):
        return _unwrapped(_parsed(body))
    is_call = text_calls.holds_call(text, callables)
    objects = list(islice(text_calls.objects_in(text), text_calls.MAX_SIGNS))
    has_steps = any('"steps"' in each for each in objects)
    # Once there are steps done, a list amid prose could be a list of those.
    if len(objects) == 1 and (is_call or (has_steps and not progress.summary)):
        return _unwrapped(_parsed(objects[0]))
    if is_call or has_steps:
        raise InvalidArguments("the reply held a call written as text")
    if text and progress.is_complete and not (text_calls.INTENT.search(text) or MORE_TO_DO.search(text)):
        return text
    raise InvalidArguments("the reply held no calls")


def _unwrapped(value: Any) -> list[str] | str:
    """The steps or the response, out of whatever the model has put around them."""
    if isinstance(value, list):
        is_one_call = len(value) == 1 and isinstance(value[0], dict) and _name_in(value[0]) in ("plan", "respond")
        return _unwrapped(value[0]) if is_one_call else _steps(value)
    if not isinstance(value, dict):
        raise InvalidArguments("the arguments must be one JSON object")
    wrapped = [value[key] for key in WRAPPER_KEYS if isinstance(value.get(key), dict | list)]
    wrapped += [_parsed(value["arguments"])] if isinstance(value.get("arguments"), str) else []
    if (name := _name_in(value)) is not None and wrapped and name not in (PLAN.name, RESPOND.name):
        raise InvalidArguments(f"{name[:100]!r} cannot be called here")
    steps = [value[key] for key in STEPS_KEYS if value.get(key) is not None]
    responses = [value[key] for key in RESPONSE_KEYS if value.get(key)]
    match steps, responses, wrapped:
        case [] | [[]], [str(response)], []:
            return response
        case [], [dict(inner)], [] if inner.keys() & {*STEPS_KEYS, *RESPONSE_KEYS}:
            return _unwrapped(inner)
        case [dict(inner)], [], []:
            return _unwrapped(inner)
        case [given], [], []:
            return _steps(given)
        case [], [], [inner]:
            decision = _unwrapped(inner)
            if name == RESPOND.name and isinstance(decision, list):
                raise InvalidArguments("`respond` takes a response, not steps")
            return decision
    numbers = [int(match[1]) for key in value if (match := NUMBERED_KEY.fullmatch(key))]
    if value and len(set(numbers)) == len(value):
        return _steps([step for _, step in sorted(zip(numbers, value.values(), strict=True))])
    raise InvalidArguments("give either `steps`, a list of texts, or `response`, one text")


def _steps(given: Any) -> list[str]:
    if isinstance(given, str):
        if given.lstrip().startswith(("[", "{")):
            return _steps(_parsed(given))
        lines = [line.strip() for line in given.splitlines() if line.strip()]
        if lines and all(map(BULLET.match, lines)):
            return [BULLET.sub("", line, count=1) for line in lines]
        if len(lines) == 1 and len(lines[0].split()) > 1:  # a lone word, such as "none", is no instruction
            return lines
    if not isinstance(given, list):
        raise InvalidArguments("`steps` must be a list of texts")
    return [_step(each, place) for place, each in enumerate(given, 1)]


def _step(given: Any, place: int) -> str:
    """A step that came as an object keeps every field but its number, since any of them may hold a value."""
    if isinstance(given, str):
        return given
    if not isinstance(given, dict) or given.keys() & {"status", "done", "completed"}:
        raise InvalidArguments("each step must be one text, and still to do")
    numbering = ("id", "step", "step_id", "step_number", "number", "index", "order")
    fields = {key: value for key, value in given.items() if not (key in numbering and value in (place, str(place)))}
    match list(fields.items()):
        case []:
            raise InvalidArguments("a step is empty")
        case [(key, str(text))] if " " in text or key in ("step", "description", "instruction", "task", "text"):
            return text
    return "; ".join(
        f"{key}: {each if isinstance(each, str) else canonical.dumps(each)}" for key, each in fields.items()
    )


def _name_in(value: dict[str, Any]) -> str | None:
    return next((value[key] for key in text_calls.NAME_KEYS if isinstance(value.get(key), str)), None)


def _parsed(text: str) -> Any:
    if len(text) > canonical.MAX_ARGUMENTS:
        raise InvalidArguments(f"the arguments are longer than {canonical.MAX_ARGUMENTS:,} characters")
    try:
        return canonical.loads(text)
    except canonical.Unreadable as error:
        raise InvalidArguments(f"the arguments are not valid JSON: {error}") from None
