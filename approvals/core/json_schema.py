"""Reads what a JSON Schema says of one value, for pages that describe it. Needs no Django.

The schema may be an outside agent's, in any dialect, so whatever is not understood is left out. Checking a value
against a schema is exact, and is in `approvals/calls/schemas.py`.
"""

import re
from typing import Any
from urllib.parse import unquote

from approvals.core.budget import Budget, Spent

Schema = dict[str, Any]

MAX_PARTS = 1000
"""The most subschemas that are read for one value. Its forms can multiply at each reference."""
MAX_TYPES = 7
STEPS = 100_000
"""The budget of one SchemaReader, over all its calls."""
_KEYWORD_TYPES = {"properties": dict, "enum": list, "prefixItems": list, "format": str, "description": str}


class SchemaReader:
    def __init__(self, root: object) -> None:
        self._root = root
        self._budget = Budget(STEPS)
        self._read: dict[int, list[Schema]] = {}  # by id, since every item of a long list asks about the same part

    def forms(self, part: object) -> list[Schema]:
        """One schema for each form that a `part` of the root allows, with one `type` at most, and no references.

        Those that come from a list of types keep it, as `types`. With too many forms to list, there are none.
        """
        try:
            if id(part) not in self._read:
                self._read[id(part)] = []
                self._read[id(part)] = _forms(part, self._root, self._budget)
            self._budget.spend(len(self._read[id(part)]) // 4)  # whoever asks goes through them
        except Spent:
            return []
        return self._read[id(part)]


def _forms(schema: object, root: object, budget: Budget) -> list[Schema]:
    found: list[Schema] = []
    # For each form: what is known of it, its unread parts, and the references that it has followed.
    to_read: list[tuple[Schema, list[Any], set[str]]] = [({}, [schema], set())]
    for _ in range(MAX_PARTS):
        if not to_read:
            return found
        known, parts, followed = to_read.pop()
        budget.spend(2 + (len(known) + len(known.get("properties", ())) + len(parts) + len(followed)) // 50)
        if not parts:
            found += _by_type(known)
            continue
        part, *rest = parts
        if not isinstance(part, dict):
            to_read += [] if part is False else [(known, rest, followed)]
            continue
        if isinstance(reference := part.get("$ref"), str) and reference not in followed:
            budget.spend(len(reference) // 10)
            rest, followed = [_target(reference, root), *rest], followed | {reference}
        known, rest = _merged(known, part), rest + _listed(part, "allOf")
        options = _listed(part, "anyOf") or _listed(part, "oneOf") or [True]
        budget.spend(len(part) // 4 + len(options) * (1 + len(rest) // 50))
        to_read += [(known, [option, *rest], followed) for option in reversed(options[:MAX_PARTS])]
    return []


def _listed(schema: Schema, keyword: str) -> list[Any]:
    return items if isinstance(items := schema.get(keyword), list) else []


def _target(reference: str, root: object) -> Any:
    if reference != "#" and not reference.startswith("#/"):
        return None
    target: Any = root
    for step in unquote(reference).split("/")[1:]:
        if isinstance(target, list):
            target = {step: target[int(step)]} if re.fullmatch("[0-9]{1,6}", step) and int(step) < len(target) else {}
        target = target.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(target, dict) else None
    return target


def _merged(known: Schema, part: Schema) -> Schema:
    """Adds `part` to `known`. What is known wins, as a description beside a reference does over its target's."""
    added = {
        keyword: item
        for keyword, item in part.items()
        if keyword not in ("$ref", "allOf", "anyOf", "oneOf") and isinstance(item, _KEYWORD_TYPES.get(keyword, object))
    }
    if isinstance(added.get("items"), list):  # a tuple, before 2020
        added |= {"prefixItems": added["items"], "items": added.get("additionalItems")}
    merged = added | known
    if isinstance(known.get("type"), list) and "type" in added:
        merged["type"] = added["type"]  # the narrower, in a union that is spelled out twice
    if "properties" in known and "properties" in added:
        merged["properties"] = known["properties"] | added["properties"]
    return merged


def _by_type(schema: Schema) -> list[Schema]:
    untyped = {keyword: item for keyword, item in schema.items() if keyword != "type"}
    if listed := _listed(schema, "type"):
        untyped["types"] = listed
    names = listed[:MAX_TYPES] or [schema.get("type")]
    forms = [untyped | {"type": name} if isinstance(name, str) else untyped for name in names]
    return [*forms, {"type": "null"}] if schema.get("nullable") is True else forms
