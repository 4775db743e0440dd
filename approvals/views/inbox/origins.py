"""The mark beside an argument that says where else in the run its value was found."""

import json
from typing import Any

import regex
from django.template.loader import get_template

from approvals.calls.models import Request
from approvals.calls.origins import Place, doubt_about, is_only_in_text, name_of
from approvals.core.display.values import names_an_amount, names_an_id
from approvals.core.leaves import Path, dotted, last_key, leaves

_FEW_WORDS = regex.compile(r"\S{1,2000}( \S{1,40}){0,9}")
_DIGIT_OR_SIGN = regex.compile(r"[\d@/]")
_DOT_IN_A_WORD = regex.compile(r"\w\.\w")  # unlike in `re`, accents and joiners are part of a word


def origin_marks(request: Request) -> dict[str, str]:
    """The HTML of each argument's mark, by its dotted path."""
    if not request.origins:
        return {}
    template, marks = get_template("inbox/parts/origin.html"), {}
    for keys, leaf in leaves(json.loads(request.as_given)):
        places = request.origins.get(path := dotted(keys))
        if places or (places is not None and not _is_a_measure(keys, leaf)):
            marks[path] = template.render({"item": request, "path": path, **_mark_context(places, leaf)})
    return marks


def _is_a_measure(keys: Path, leaf: Any) -> bool:
    """Whether the value is a small number, such as a coordinate or a size, that an agent is expected to work out."""
    name = last_key(keys)
    return type(leaf) in (int, float) and abs(leaf) < 1000 and not (names_an_amount(name) or names_an_id(name))


def _is_specific(text: str) -> bool:
    """An amount, an id, an account, an address or a link. A model's own sentence is expected to be found nowhere."""
    if not _FEW_WORDS.fullmatch(text):
        return False
    return bool(_DIGIT_OR_SIGN.search(text) or (" " not in text and _DOT_IN_A_WORD.search(text)))


def _mark_context(places: list[Place], leaf: Any) -> dict[str, Any]:
    return {
        "told": [name_of(place) for place in places if place["kind"] != "result"],
        # The latest of each tool, since a second mark of the same words would say no more.
        "results": list({name_of(each): each for each in reversed(places) if each["kind"] == "result"}.values()),
        "is_only_in_text": is_only_in_text(places),
        "stands_out": bool(doubt_about(places) and _is_specific(str(leaf).strip())),
    }
