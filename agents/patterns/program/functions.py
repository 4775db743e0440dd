"""Presents a tool to a plan as a function, and converts values between them by the tool's annotations."""

import ast
import keyword
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Self

from pydantic import PydanticUserError, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode
from pydantic_core import PydanticOmit

from agents.patterns.program.errors import PlanRefused
from agents.tools.definition import AnyTool
from agents.tools.errors import DefinitionError
from agents.tools.serializers import Loader, for_pydantic
from agents.tools.signature import Schema
from approvals.core import canonical

DECIMAL = re.compile(r"-?[0-9]{1,200}(\.[0-9]{1,200})?(E[-+]?[0-9]{1,2})?")


class _Generator(GenerateJsonSchema):
    """JSON Schema with two more types: decimal, and opaque for one that has a registered serialiser."""

    def decimal_schema(self, schema: object) -> Schema:
        return {"type": "decimal"}

    def computed_field_schema(self, schema: object) -> Schema:
        raise PydanticOmit  # It is not stored with the result.

    def generate_inner(self, schema: Any) -> Schema:
        if schema.get("type") == "function-plain" and isinstance(loader := schema["function"]["function"], Loader):
            return {"type": "opaque", "name": loader.type.__name__}
        return super().generate_inner(schema)


@dataclass(frozen=True)
class ValueType:
    """Converts values of one type. It never validates: a validator may read the clock, which would break replay."""

    schema: Schema
    definitions: dict[str, Schema]

    @classmethod
    def of(cls, adapter: TypeAdapter[Any], mode: JsonSchemaMode) -> Self:
        schema = adapter.json_schema(mode=mode, schema_generator=_Generator, ref_template="{model}")
        return cls(schema, schema.pop("$defs", {}))

    def from_json(self, data: object) -> Any:
        """A stored result as the plan sees it."""
        return self._map(data, self.schema, _read_number)

    def to_json(self, value: object) -> Any:
        return self._map(value, self.schema, _write_number)

    def _map(self, value: object, schema: Schema, convert: Callable[[object, set[str]], object]) -> object:
        choices = list(self._choices(schema))
        if isinstance(value, dict):
            record = next((choice for choice in choices if _describes(choice, value)), {})
            return {key: self._map(item, _field(record, key), convert) for key, item in value.items()}
        if isinstance(value, list):
            lists = [choice for choice in choices if choice.get("type") == "array"]
            return [self._map(item, _item(lists, index), convert) for index, item in enumerate(value)]
        return convert(value, {str(choice.get("type")) for choice in choices if _admits(choice, value)})

    def _choices(self, schema: Schema) -> Iterator[Schema]:
        schema = self.definitions.get(schema.get("$ref", ""), schema)
        if union := schema.get("anyOf") or schema.get("oneOf"):
            for choice in union:
                yield from self._choices(choice)
        else:
            yield schema


def _describes(schema: Schema, record: dict[str, Any]) -> bool:
    fields = schema.get("properties", {})
    return (
        schema.get("type") == "object"
        and set(schema.get("required", ())) <= record.keys()
        and all(_admits(fields[key], record[key]) for key in record.keys() & fields.keys())
        and (record.keys() <= fields.keys() or not fields or bool(schema.get("additionalProperties")))
    )


def _admits(schema: Schema, value: object) -> bool:
    return bool(schema.get("const", value) == value) and value in schema.get("enum", [value])


def _field(record: Schema, key: str) -> Schema:
    found = record.get("properties", {}).get(key) or record.get("additionalProperties")
    return found if isinstance(found, dict) else {}


def _item(lists: list[Schema], index: int) -> Schema:
    fixed = [each["prefixItems"][index] for each in lists if index < len(each.get("prefixItems", ()))]
    return {"anyOf": fixed + [each["items"] for each in lists if "items" in each]}


def _read_number(value: object, types: set[str]) -> object:
    if isinstance(value, float):
        return Decimal(repr(value))
    stored_decimal = isinstance(value, str) and "decimal" in types and "string" not in types
    return Decimal(str(value)) if stored_decimal and DECIMAL.fullmatch(str(value)) else value


def _write_number(value: object, types: set[str]) -> object:
    """As text wherever a float would lose a digit. The parameter's own type reads it from there."""
    if not isinstance(value, Decimal):
        return value
    if "decimal" in types:
        return f"{value:f}"
    if "integer" in types and "number" not in types and value == int(value):
        return int(value)
    return float(value) if "number" in types or Decimal(repr(float(value))) == value else f"{value:f}"


class Function:
    def __init__(self, tool: AnyTool) -> None:
        if not tool.name.isidentifier() or keyword.iskeyword(tool.name):
            raise DefinitionError(f"A plan cannot call tool {tool.name!r}. Give it a name that is valid in Python.")
        self.tool, self.name = tool, tool.name
        # By the schema's names, since a parameter whose default is a Field may have an alias.
        annotations = zip(tool.signature.schema["properties"], tool.signature.annotations.values(), strict=True)
        self.parameters = {
            name: ValueType.of(TypeAdapter(for_pydantic(annotation)), "validation") for name, annotation in annotations
        }
        self.offered: dict[str, Schema] = tool.signature.schema["properties"]
        self.required: list[str] = tool.signature.schema.get("required", [])
        self.result = _result_of(tool)

    def bind(self, call: ast.Call) -> dict[str, ast.expr]:
        """A call's arguments by name, in the order written."""
        if len(call.args) > len(self.parameters):
            raise self._refusal(call, f"cannot take {len(call.args)} arguments")
        bound = dict(zip(self.parameters, call.args, strict=False))
        for argument in call.keywords:
            if argument.arg is None:
                raise self._refusal(call, "cannot take `**`")
            if argument.arg not in self.parameters:
                raise self._refusal(call, f"has no parameter `{argument.arg[:80]}`")
            if argument.arg in bound:
                raise self._refusal(call, f"is given `{argument.arg}` twice")
            bound[argument.arg] = argument.value
        if missing := [name for name in self.required if name not in bound]:
            raise self._refusal(call, f"needs `{missing[0]}`")
        return bound

    def arguments(self, values: Mapping[str, object]) -> str:
        return canonical.dumps_in_order({name: self.parameters[name].to_json(value) for name, value in values.items()})

    def _refusal(self, call: ast.Call, problem: str) -> PlanRefused:
        return PlanRefused(f"{self.name} {problem}. It takes: {', '.join(self.parameters) or 'nothing'}.", call.lineno)


def _result_of(tool: AnyTool) -> ValueType:
    try:
        if tool.returns:
            return ValueType.of(tool.returns, "serialization")
    except PydanticUserError:
        pass
    raise DefinitionError(
        f"The result of tool {tool.name!r} has a type that cannot be stored, and a plan must keep it through a pause. "
        "Use one that pydantic knows, or call register_serializer."
    )
