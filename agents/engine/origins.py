"""Where else in its run each of a call's values appears. A model's own text is never such a place."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, takewhile
from typing import Any

from agents.engine.calls import CallRecord, calls_in
from agents.engine.events import Event, EventType
from agents.engine.steering import messages_in, messages_of
from agents.models import Run
from approvals.calls.sources import ValidatedCall
from approvals.core.budget import Budget, Spent
from approvals.core.leaves import MAX_PATH, dotted, leaves
from approvals.core.text import clipped, storable
from approvals.core.value_search import Text, Value, value_of

STEPS = 400_000_000
"""The budget of one search, so that a huge result cannot hold up a request."""
STEPS_A_PART = 3000
"""What visiting one value of a result takes from that budget."""
MIN_DIGITS, MIN_LETTERS = 3, 4
MAX_VALUES, MAX_PLACES, MAX_LOOKED_AT = 200, 5, 20

Place = dict[str, Any]


def with_origins(call: ValidatedCall, run: Run, journal: Sequence[Event], step: str, *, edited: bool) -> ValidatedCall:
    """Only what came before the call was proposed counts. If it is `edited`, a value that is new is a person's."""
    before = list(takewhile(lambda event: event.address.step != step, journal))
    if len(before) == len(journal):  # the journal is damaged
        return replace(call, origins_cut_short=True)
    earlier, budget = calls_in(before), Budget(STEPS)
    values, is_complete = _values_to_trace(call)
    origins: dict[str, list[Place]] = {path: [] for path in values}
    try:
        if edited:
            proposed = _Searchable(json.loads(journal[len(before)].data["arguments"]), budget)
            for path in (path for path, value in values.items() if not proposed.is_field(value)):
                origins[path].append(_place("person"))
        for place, content, arguments in _places(run, before, earlier) if values else ():
            data, echo = _Searchable(content, budget), None
            for path, value in values.items():
                if len(found := origins[path]) < MAX_PLACES and place not in found and data.holds(value):
                    echo = echo or _Searchable([json.loads(each) for each in arguments], budget)
                    if not echo.holds(value):
                        is_in_text = place["kind"] == "result" and not data.is_field(value)
                        found.append(place | {"in_text": True} if is_in_text else place)
    except Spent:  # and what has not been found may yet be somewhere
        origins, is_complete = {path: found for path, found in origins.items() if found}, False
    looks = [
        each for each in earlier if _gave_a_result(each) and (each.starts[-1].get("read_only") or not each.approval_id)
    ]
    looked_at = [_described(record) for record in looks[-MAX_LOOKED_AT:]]
    return replace(call, origins=origins, origins_cut_short=not is_complete, looked_at=looked_at)


def _values_to_trace(call: ValidatedCall) -> tuple[dict[str, Value], bool]:
    """The values to look for by dotted path, and whether those are all. Defaults and enum choices are skipped."""
    schema = json.loads(call.schema)
    offered = {value_of(leaf) for keys, leaf in leaves(schema) if "enum" in keys[-2:-1] or "const" in keys[-1:]}
    defaults = [(name, each.get("default")) for name, each in schema.get("properties", {}).items()]
    chosen = dict(each for each in json.loads(call.as_given).items() if each not in defaults)
    values: dict[str, Value] = {}
    seen, is_complete = set(), True
    for keys, leaf in leaves(chosen):
        path, value = dotted(keys), value_of(leaf)
        is_long = (
            len(value) >= MIN_LETTERS if isinstance(value, str) else sum(map(str.isdigit, str(leaf))) >= MIN_DIGITS
        )
        is_traceable = not isinstance(leaf, bool | None) and is_long and value not in offered
        if path in seen:  # a key with a dot in it must not borrow another value's origin
            is_complete = False
            values.pop(path, None)
        elif is_traceable and len(values) < MAX_VALUES and len(path) <= MAX_PATH and storable(path) == path:
            values[path] = value
        elif is_traceable:
            is_complete = False
        if len(path) <= MAX_PATH:
            seen.add(path)
    return values, is_complete


def _places(
    run: Run, journal: Sequence[Event], earlier: Sequence[CallRecord]
) -> Iterator[tuple[Place, Any, list[str]]]:
    """Each place to search, its content, and the arguments that it may only echo. People first, then newest results."""
    followed = run.followed()
    yield _place("task"), [each.task for each in (run, *followed)], []
    yield _place("context"), json.loads(run.context), []
    if messages := [*messages_in(journal), *(message for each in followed for message in messages_of(each))]:
        yield _place("person"), [message.said.text for message in messages], []
    for record in earlier:
        for closed in (event.data for event in record.of_type(EventType.REQUEST_CLOSED)):
            if closed["by"]:
                yield _place("person"), [closed["reason"], closed["answer"], (closed["edit"] or {}).get("reason")], []
            if closed["edit"]:
                yield _place("person"), json.loads(closed["arguments"]), [record.proposed["arguments"]]
    for record in filter(_gave_a_result, reversed(earlier)):
        place, end = _place("result", record.tool, record.address.step), record.of_type(EventType.TOOL_FINISHED)[0]
        yield place, end.data["result"], [record.proposed["arguments"], record.arguments]


def _place(kind: str, tool: str | None = None, step: str | None = None) -> Place:
    return {"kind": kind, "tool": tool, "step": step}


def _gave_a_result(record: CallRecord) -> bool:
    return (end := record.end) is not None and end.type == EventType.TOOL_FINISHED and "result" in end.data


def _described(record: CallRecord) -> dict[str, str]:
    values = islice(leaves(json.loads(record.as_given)), 10)
    arguments = ", ".join(str(leaf) for _, leaf in values if leaf is not None)
    return {"tool": record.tool, "step": record.address.step, "arguments": storable(clipped(arguments, 60))}


class _Searchable:
    """Some JSON, to look for values in: as a field or a key of it, or inside one."""

    def __init__(self, content: Any, budget: Budget) -> None:
        parts: dict[Any, None] = {}
        to_visit = [content]
        while to_visit:
            budget.spend(STEPS_A_PART)
            if isinstance(each := to_visit.pop(), dict | list):
                to_visit += [*each, *each.values()] if isinstance(each, dict) else each
            elif not isinstance(each, bool | None):
                parts[each] = None
        self._text = Text("\0".join(part for part in parts if isinstance(part, str)), budget)
        self._fields = set(map(value_of, parts))

    def is_field(self, value: Value) -> bool:
        return value in self._fields

    def holds(self, value: Value) -> bool:
        return self.is_field(value) or any(self._text.spans(value))
