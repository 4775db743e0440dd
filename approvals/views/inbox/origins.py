"""The mark beside an argument that says where else in the run its value was found."""

import json
from typing import Any

import regex
from django.template.loader import get_template

from approvals.calls.models import Request
from approvals.core.value_search import leaves

_WORDS = {"task": "the task", "context": "the context", "person": "a person's words"}
# An amount, an id, an account, an address or a link. A sentence that the model wrote is expected to be found nowhere.
_SPECIFIC = regex.compile(r"(?=.*[\d@/]|\S*\w\.\w\S*$)\S{1,2000}( \S{1,40}){0,9}")


def origin_marks(request: Request) -> dict[str, str]:
    """HTML, by each argument's dotted path."""
    if not request.origins:
        return {}
    template, marks = get_template("inbox/parts/origin.html"), {}
    for keys, leaf in leaves(json.loads(request.given or request.arguments)):
        if (path := ".".join(keys)) in request.origins:
            marks[path] = template.render({"item": request, "path": path, **_reading(request.origins[path], leaf)})
    return marks


def _reading(places: list[dict[str, Any]], leaf: Any) -> dict[str, Any]:
    # A field of a result is usually a record's. Whoever writes a page or an email can put anything inside its text.
    is_only_in_text = bool(places) and all(place.get("in_text") for place in places)
    return {
        "told": [_WORDS[place["kind"]] for place in places if place["kind"] in _WORDS],
        "results": [place for place in places if place["kind"] == "result"],
        "is_only_in_text": is_only_in_text,
        "stands_out": (not places or is_only_in_text) and bool(_SPECIFIC.fullmatch(str(leaf).strip())),
    }
