"""A tool's result as it opens in place on a request's page, with one of the request's values marked in it."""

import json
import uuid
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from agents import access
from agents.engine import origins, store
from agents.engine.events import EventType
from approvals.accounts.models import User
from approvals.calls.access import get_request
from approvals.core.budget import Budget, Spent
from approvals.core.display.markup import visible
from approvals.core.errors import NotFound
from approvals.core.leaves import Path, dotted, leaves
from approvals.core.text import clipped
from approvals.core.value_search import Span, Text, Value, value_of
from approvals.views.responses import user_of

MAX_FIELDS, MAX_MARKS = 30, 20
AROUND = 600
"""Characters of a long text that are shown on each side of its first mark."""

Field = tuple[Path, str]


class ArgumentForm(forms.Form):
    """Names a value by its request and path, so that the value itself is in no address, and so in no server's log."""

    request = forms.UUIDField()
    value = forms.CharField(strip=False)

    def read(self, user: User) -> Value | None:
        if not self.is_valid():
            return None
        request = get_request(user, self.cleaned_data["request"])
        named = (leaf for keys, leaf in leaves(request.values) if dotted(keys) == self.cleaned_data["value"])
        return next(map(value_of, named), None)


@require_safe
@never_cache
def result(request: HttpRequest, run_id: uuid.UUID, step: str) -> HttpResponse:
    run = access.get_run(user_of(request), run_id)
    ends = (
        event for event in store.read(run.pk) if (event.type, event.address.step) == (EventType.TOOL_FINISHED, step)
    )
    if not (end := next(ends, None)) or "result" not in end.data:
        raise NotFound("That step gave no result.")
    fields = [(keys, _text_of(leaf)) for keys, leaf in leaves(end.data["result"])]
    marks = _marks(fields, ArgumentForm(request.GET).read(user_of(request)))
    shown = _to_show(fields, marks)
    rows = [(clipped(dotted(keys), 80), _marked(text, marks.get(keys, []))) for keys, text in shown]
    context = {"run": run, "step": step, "rows": rows, "left_out": len(fields) - len(shown)}
    return render(request, "runs/result.html", context)


def _to_show(fields: list[Field], marked: Collection[Path]) -> list[Field]:
    """Of a large result, the records that hold the value, or if those are too much as well, only its fields."""
    records = {keys[:-1] for keys in marked}
    near = [field for field in fields if field[0][:-1] in records]
    for choice in (fields, near):
        if 0 < len(choice) <= MAX_FIELDS:
            return choice
    return ([field for field in near if field[0] in marked] or fields)[:MAX_FIELDS]


def _text_of(leaf: Any) -> str:
    return leaf if isinstance(leaf, str) else json.dumps(leaf)


def _marks(fields: Sequence[Field], value: Value | None) -> dict[Path, list[Span]]:
    """Where the value is in each field that holds it. A field that is under a key equal to it has no span."""
    if value is None or value == "":
        return {}
    marks, budget, value_of_key = {}, Budget(origins.STEPS), cache(value_of)
    with suppress(Spent):
        for keys, text in fields:
            budget.spend(origins.STEPS_A_PART)
            names = (value_of_key(key) for key in keys if isinstance(key, str))
            if value_of(text) == value:
                marks[keys] = [(0, len(text))]
            elif (spans := list(islice(Text(text, budget).spans(value), MAX_MARKS))) or value in names:
                marks[keys] = spans
    return marks


def _marked(text: str, spans: Sequence[Span]) -> SafeString:
    first = spans[0] if spans else (0, AROUND)
    start, end = max(first[0] - AROUND, 0), min(first[1] + AROUND, len(text))
    pieces, at = [], start
    for left, right in spans:
        if at <= left and right <= end:
            pieces.append((visible(text[at:left]), visible(text[left:right])))
            at = right
    marked = format_html_join("", "{}<mark>{}</mark>", pieces)
    return format_html("{}{}{}{}", "… " * (start > 0), marked, visible(text[at:end]), " …" * (end < len(text)))
