"""Presents a tool that has JSON Schemas and no annotations, such as an MCP server's, to a plan as a function."""

import keyword
import re
from collections.abc import Container, Mapping
from typing import Any

from agents.patterns.program.built_ins import BUILT_INS
from agents.patterns.program.functions import Function, ValueType
from agents.tools.definition import AnyTool
from agents.tools.signature import Schema, portable
from approvals.core import canonical

MAX_DEPTH = 6
SCALARS = ("string", "integer", "number", "boolean", "null")
KEPT = ("description", "default", "enum", "const", "minimum", "maximum", "minItems", "maxItems", "maxLength")


class SchemaFunction(Function):
    """A function with the schemas that the run began with, so a plan replays the same if the server changes them."""

    def __init__(self, tool: AnyTool, schemas: tuple[Schema, Schema], taken: Container[str]) -> None:
        self.tool, self.name = tool, _identifier(tool.name, taken)
        takes, returns = map(portable, schemas)
        self._keys: dict[str, str] = {}
        """The schema's name for each parameter."""
        self.parameters, self.offered = {}, {}
        for key, schema in (properties := takes.get("properties", {})).items():
            name = _identifier(key, {*properties, *self._keys})
            self._keys[name], self.parameters[name] = key, _value_type(schema, f"{self.name}_{name}")
            self.offered[name] = _remarks(schema)
        self.required = [name for name, key in self._keys.items() if key in _required(takes)]
        self.result = _value_type(returns, f"{self.name}_result")

    def arguments(self, values: Mapping[str, object]) -> str:
        sent = {self._keys[name]: self.parameters[name].to_json(value) for name, value in values.items()}
        return canonical.dumps_in_order(sent)


def _identifier(name: str, taken: Container[str]) -> str:
    """Such as `from_` for "from", and `shop_get_order` for "shop_get-order"."""
    changed = re.sub(r"\W", "_", name, flags=re.ASCII)
    changed = changed if changed.isidentifier() else f"n{changed}"
    while keyword.iskeyword(changed) or (changed != name and (changed in taken or changed in BUILT_INS)):
        changed += "_"
    return changed


def _value_type(schema: Any, name: str) -> ValueType:
    """Simplifies a schema to the forms that pydantic writes, with a class per record. The gate checks the original."""
    definitions: dict[str, Schema] = {}

    def plain(part: Any, name: str, depth: int) -> Schema:
        if not isinstance(part, dict) or depth > MAX_DEPTH:
            return {}
        remarks, kind = _remarks(part), part.get("type")
        if choices := part.get("anyOf") or part.get("oneOf"):
            return remarks | {"anyOf": [plain(each, f"{name}_{at}", depth + 1) for at, each in enumerate(choices, 1)]}
        if isinstance(kind, list):
            return remarks | {"anyOf": [plain(part | {"type": each}, name, depth + 1) for each in kind]}
        if kind == "array":
            return remarks | {"type": kind, "items": plain(part.get("items"), f"{name}_item", depth + 1)}
        if kind == "object" and part.get("properties"):
            fields = {
                key: plain(each, f"{name}_{_identifier(key, ())}", depth + 1)
                for key, each in part["properties"].items()
            }
            definitions[name] = {"type": kind, "properties": fields, "required": _required(part)}
            return remarks | {"$ref": name}
        return remarks | ({"type": kind} if kind in (*SCALARS, "object") else {})

    return ValueType(plain(schema, name, 0), definitions)


def _remarks(schema: Any) -> Schema:
    return {key: schema[key] for key in KEPT if key in schema} if isinstance(schema, dict) else {}


def _required(schema: Schema) -> list[str]:
    required = schema.get("required")
    return required if isinstance(required, list) else []
