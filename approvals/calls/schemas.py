"""Checking an edit against an agent's JSON Schema. The schema is input too: it may fetch nothing, and must end."""

import copy
import json
from collections.abc import Iterator
from functools import cache
from typing import Any
from urllib.parse import unquote, urljoin

import regex
from jsonschema import Draft202012Validator, ValidationError
from jsonschema_specifications import REGISTRY

from approvals.calls.schema_validator import REFERENCES, first_errors
from approvals.core.budget import Spent
from approvals.core.display.values import in_words
from approvals.core.errors import Invalid
from approvals.core.json_schema import Schema
from approvals.core.text import clipped

# The keys under NAME_KEYWORDS are names that the author chose. What is under DATA_KEYWORDS is not a schema.
NAME_KEYWORDS = ("properties", "patternProperties", "$defs", "definitions", "dependencies", "dependentSchemas")
DATA_KEYWORDS = ("const", "enum", "default", "examples", "dependentRequired")
NAMED_STEP = regex.compile(rf"/(?:{'|'.join(map(regex.escape, NAME_KEYWORDS))})/[^/]*")
TYPES = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "an object",
    "null": "empty",
}
# Error messages by keyword. The library's own quote Python values and whole schemas.
MESSAGES = {
    "const": "It must be {}.",
    "minimum": "It must be at least {}.",
    "maximum": "It must be at most {}.",
    "exclusiveMinimum": "It must be greater than {}.",
    "exclusiveMaximum": "It must be less than {}.",
    "multipleOf": "It must be a multiple of {}.",
    "minLength": "Its length must be at least {}.",
    "maxLength": "Its length must be at most {}.",
    "minItems": "The number of items must be at least {}.",
    "maxItems": "The number of items must be at most {}.",
    "minProperties": "The number of fields must be at least {}.",
    "maxProperties": "The number of fields must be at most {}.",
    "uniqueItems": "No two items may be the same.",
    "items": "It has too many items.",
    "format": "It must be a valid {}.",
}


def check_schema(schema: Schema) -> None:
    try:
        errors = first_errors(_as_draft_2020(schema), _metaschema(), 1, checks_formats=False)
    except Spent:
        raise Invalid.field("schema", "The schema takes too long to check. Send a simpler one, or none.") from None
    if errors:
        where = clipped("/".join(map(str, errors[0].absolute_path)), 100)
        raise Invalid.field("schema", f"That is not a JSON Schema. At {where}: {errors[0].message[:200]}")


def check_arguments(arguments: dict[str, Any], schema: Schema) -> None:
    try:
        errors = first_errors(arguments, _as_draft_2020(schema), 10, checks_formats=True)
    except Exception as error:
        why = " in the time and memory allowed" if isinstance(error, Spent) else ""
        message = f"The agent's schema cannot check this edit{why}. Approve or deny the request as it is."
        raise Invalid(message) from error
    if errors:
        raise Invalid.in_fields(
            {".".join(map(str, each.absolute_path)) or "arguments": clipped(_explained(each), 200) for each in errors}
        )


@cache
def _metaschema() -> Schema:
    """The 2020-12 metaschema with its seven vocabularies merged, which is many times quicker to check against."""
    whole = Draft202012Validator.META_SCHEMA
    parts = [whole, *(REGISTRY.contents(urljoin(whole["$id"], each["$ref"])) for each in whole["allOf"])]
    merged = {
        keyword: {name: each for part in parts for name, each in part.get(keyword, {}).items()}
        for keyword in ("properties", "$defs")
    }
    # `dependencies` was copied to the keywords that replaced it. Checking both would double the work at each level.
    merged["properties"]["dependencies"] = {"type": "object"}
    text = json.dumps(merged | {"type": whole["type"]}).replace('"$dynamicRef": "#meta"', '"$ref": "#"')
    return dict(json.loads(regex.sub(r'"meta/\w+#', '"#', text)))


def _explained(error: ValidationError) -> str:
    keyword = str(error.validator)
    wanted: Any = error.validator_value
    given: Any = error.instance
    if keyword in MESSAGES:
        return MESSAGES[keyword].format(in_words(wanted))
    if keyword == "type":
        return f"It must be {' or '.join(TYPES[name] for name in ([wanted] if isinstance(wanted, str) else wanted))}."
    if keyword == "enum":
        return f"It must be one of: {', '.join(map(in_words, wanted))}."
    if keyword == "dependentRequired":
        keyword, wanted = "required", [name for present in wanted if present in given for name in wanted[present]]
    if keyword == "required":
        return f"It needs a value for {', '.join(name for name in wanted if name not in given)}."
    if keyword in ("pattern", "additionalProperties", "unevaluatedProperties"):  # worded by our validator
        return error.message
    if keyword == "not" and isinstance(wanted, dict) and "title" in wanted:  # the schema's own reason for refusing
        return str(wanted["title"])
    # Of an optional value, say what is wrong with it, and not that it could also be left empty.
    if keyword in ("anyOf", "oneOf") and len(error.context) == 1 and not error.context[0].relative_path:
        return _explained(error.context[0])
    return "The tool does not take this value here."


def _as_draft_2020(schema: Schema) -> Schema:
    """A copy in the 2020-12 dialect. Tools mix dialects and seldom name theirs, so each keyword goes by its form."""
    schema = copy.deepcopy(schema)
    for each in list(_subschemas(schema)):
        each.pop("$schema", None)  # it would switch to one of the library's own validators, which have no time limit
        _update_references(each)
        _update_keywords(each)
    return schema


def _subschemas(value: Any) -> Iterator[Schema]:
    """Yields every subschema, even under an unknown keyword, since a reference can lead there."""
    if isinstance(value, list):
        for item in value:
            yield from _subschemas(item)
    elif isinstance(value, dict):
        yield value
        for keyword, item in value.items():
            if keyword not in DATA_KEYWORDS:
                yield from _subschemas(
                    list(item.values()) if keyword in NAME_KEYWORDS and isinstance(item, dict) else item
                )


def _update_references(schema: Schema) -> None:
    if "$recursiveRef" in schema:
        schema.setdefault("$ref", schema.pop("$recursiveRef"))
    schema.pop("$recursiveAnchor", None)
    if isinstance(name := schema.get("$id"), str) and name.startswith("#"):
        del schema["$id"]
        if regex.fullmatch(r"#[A-Za-z_][-A-Za-z0-9._]*", name):
            schema["$anchor"] = name[1:]
    for keyword in REFERENCES:
        if not isinstance(target := schema.get(keyword), str):
            continue
        steps = NAMED_STEP.sub("", unquote(target)).split("/")
        if not target.startswith("#") or not {*NAME_KEYWORDS, *DATA_KEYWORDS}.isdisjoint(steps):
            raise Invalid.field("schema", f"The schema refers to {target[:100]!r}. Put it in $defs, and refer to that.")
        schema[keyword] = regex.sub(r"/items(?=/\d+(/|$))", "/prefixItems", target)  # zod refers into its tuples


def _update_keywords(schema: Schema) -> None:
    """Rewrites the keywords of drafts 3 to 7, and OpenAPI's `nullable`."""
    if isinstance(schema.get("items"), list):
        schema["prefixItems"] = schema.pop("items")
        if "additionalItems" in schema:
            schema["items"] = schema["additionalItems"]
    if schema.get("prefixItems") == []:
        del schema["prefixItems"]
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(schema.get(exclusive), bool) and schema.pop(exclusive) and bound in schema:
            schema[exclusive] = schema[bound]
    if isinstance(needs := schema.get("dependencies"), dict):
        schema.setdefault("dependentRequired", {name: each for name, each in needs.items() if isinstance(each, list)})
        schema.setdefault(
            "dependentSchemas", {name: each for name, each in needs.items() if not isinstance(each, list)}
        )
    if isinstance(schema.get("required"), bool):  # its parent came first, and has read it
        del schema["required"]
    if isinstance(properties := schema.get("properties"), dict) and "required" not in schema:
        schema["required"] = [
            name for name, each in properties.items() if isinstance(each, dict) and each.get("required") is True
        ]
    if schema.get("nullable") is True and isinstance(schema.get("type"), str) and schema["type"] != "null":
        schema["type"] = [schema["type"], "null"]
