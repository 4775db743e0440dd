"""Carrying values between a plan and its tools, by the tools' annotations.

A result is not validated again: a validator may look at the clock, and a replay must see what the first pass saw.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Self

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode
from pydantic_core import PydanticOmit

from agents.tools.serializers import Loader

Schema = dict[str, Any]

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
class Shape:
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
