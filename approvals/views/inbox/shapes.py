"""What a tool's JSON Schema says of one value, as far as showing and editing it need."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from enum import StrEnum
from typing import Any, Self

from approvals.calls.models import Request
from approvals.core.display.bulk import Noted, NotGiven
from approvals.core.display.values import is_numeral, label, names_an_amount
from approvals.core.json_schema import Schema, SchemaReader

PATH_SEPARATOR = " \N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK} "


class Type(StrEnum):
    OBJECT = "object"
    ARRAY = "array"
    STRING = "string"
    INTEGER = "integer"
    NUMBER = "number"
    BOOLEAN = "boolean"
    DECIMAL = "decimal"
    DATE = "date"
    DATE_TIME = "date-time"
    CHOICE = "choice"
    JSON = "json"
    """Whatever no typed field can hold."""


_INFERRED = {dict: "object", list: "array", str: "string", int: "number", float: "number", bool: "boolean"}


@dataclass(frozen=True)
class Declared:
    """The fields that an object's schema names."""

    places: dict[str, int]
    labels: dict[str, str]
    distinct_labels: set[str]


class Reader(SchemaReader):
    def __init__(self, root: object) -> None:
        super().__init__(root)
        self._declared: dict[int, Declared] = {}  # by id, since every item of a long list asks about the same form

    def declared(self, form: Schema) -> Declared:
        if not (names := form.get("properties")):
            return Declared({}, {}, set())
        if id(names) not in self._declared:
            labels = {key: label(key) for key in names}
            self._declared[id(names)] = Declared({key: at for at, key in enumerate(names)}, labels, {*labels.values()})
        return self._declared[id(names)]


@dataclass(frozen=True)
class Shape:
    type: Type
    schema: Schema
    reader: Reader
    nullable: bool = False
    name: str = ""
    """The value's key, or that of the list that it is in."""
    is_outside: bool = False
    """Its schema is an outside agent's, which need not come from pydantic."""

    @classmethod
    def of_request(cls, request: Request) -> Self:
        # A number too large for a float is stored as Infinity, which must not get into a draft as a default.
        schema = json.loads(request.schema, parse_constant=lambda _: None)
        return cls.of(schema, request.values, Reader(schema), "", not request.run_id)

    @classmethod
    def of(cls, schema: object, value: object, reader: Reader, name: str, is_outside: bool) -> Self:
        """Where the schema is silent or allows several types, the value decides, so that an edit keeps its type."""
        forms = reader.forms(schema)
        kept = [form for form in forms if form.get("type") != "null"]
        nullable = len(kept) < len(forms)
        if _is_decimal(kept) and (value is None or is_numeral(value)) and (not is_outside or names_an_amount(name)):
            return cls(Type.DECIMAL, kept[-1], reader, nullable, name, is_outside)
        fitting = [form for form in kept if value is None or _fits(form, value)]
        if len(fitting) == 1:
            return cls(_type(fitting[0], value), fitting[0], reader, nullable, name, is_outside)
        described = {"description": forms[0].get("description", "")} if forms else {}
        return cls(Type.JSON, described, reader, nullable, name, is_outside)

    @property
    def choices(self) -> list[Any]:
        if self.type == Type.BOOLEAN:
            listed = [True, False]
        else:
            listed = [self.schema["const"]] if "const" in self.schema else self.schema["enum"]
        return [*listed, None] if self.nullable and None not in listed else list(listed)

    def child(self, key: str | int, value: object) -> "Shape":
        if isinstance(key, int):
            fixed = self.schema.get("prefixItems", [])
            item = fixed[key] if key < len(fixed) else self.schema.get("items")
            return Shape.of(item, value, self.reader, self.name, self.is_outside)
        # An agent's pattern may never end, so none is tried here. Beside patterns, the value decides.
        other = None if "patternProperties" in self.schema else self.schema.get("additionalProperties")
        return Shape.of(self.schema.get("properties", {}).get(key, other), value, self.reader, key, self.is_outside)

    def keys_of(self, value: dict[str, Any]) -> list[str]:
        """In the order in which the tool declares them. The keys of a mapping stay in theirs."""
        places = self.reader.declared(self.schema).places
        return sorted(value, key=lambda key: places.get(key, len(places)))

    def names_of(self, value: dict[str, Any]) -> dict[str, str]:
        """What each key is called. Names that the tool declares are written as words. Any other key is data."""
        declared = self.reader.declared(self.schema)
        others = {key for key in value if key not in declared.labels}
        # If two keys would get the same label, all keys are shown as they are written.
        are_distinct = len(declared.distinct_labels) == len(declared.labels) and not others & declared.distinct_labels
        return {key: declared.labels.get(key, key) if are_distinct else key for key in self.keys_of(value)}

    def blank(self) -> Any:
        """What a new item of a list starts as."""
        return self.schema.get("default") if "default" in self.schema or self.nullable else self.outline()

    def outline(self) -> Any:
        """A value of this shape with nothing filled in. It goes one level down, since a shape may contain itself."""
        if self.type == Type.OBJECT:
            return {key: self.child(key, None)._empty() for key in self.schema.get("properties", {})}
        if self.type == Type.ARRAY:
            return [self.child(at, None)._empty() for at in range(len(self.schema.get("prefixItems", [])))]
        return "" if self.type == Type.STRING else None

    def _empty(self) -> Any:
        has_parts = self.type == Type.OBJECT or "prefixItems" in self.schema
        return self.schema.get("default") if has_parts else self.blank()

    def labelled(self, value: Any, notes: Mapping[str, str] = {}, path: tuple[str, ...] = ()) -> Any:
        """`readable`, with each key as `names_of` has it, and each of `notes` beside the value at its dotted path."""

        def child(key: str | int) -> Any:
            return self.child(key, value[key]).labelled(value[key], notes, (*path, str(key)))

        if isinstance(value, NotGiven):
            return NotGiven(self.labelled(value.default))
        if isinstance(value, list):
            return [child(index) for index in range(len(value))]
        if isinstance(value, dict):
            return {name: child(key) for key, name in self.names_of(value).items()}
        note = notes.get(".".join(path))
        return Noted(self.readable(value), note) if note else self.readable(value)

    def readable(self, value: Any) -> Any:
        """The value for showing: in the tool's order, with decimals, which are stored as text, as numbers."""
        if isinstance(value, dict):
            return {key: self.child(key, value[key]).readable(value[key]) for key in self.keys_of(value)}
        if isinstance(value, list):
            return [self.child(index, item).readable(item) for index, item in enumerate(value)]
        return _decimal(value) if self.type == Type.DECIMAL and isinstance(value, str) else value


def _is_decimal(forms: list[Schema]) -> bool:
    """pydantic describes a Decimal as any of a number and a string, and never by a list of types."""
    return [form.get("type") for form in forms] == ["number", "string"] and "types" not in forms[0]


def _fits(form: Schema, value: object) -> bool:
    if form.get("type") == "integer":
        return type(value) is int or (isinstance(value, float) and value.is_integer())
    return form.get("type") in (None, _INFERRED.get(type(value)))


def _type(schema: Schema, value: object) -> Type:
    if "enum" in schema or "const" in schema:
        return Type.CHOICE
    name = schema.get("type") or _INFERRED.get(type(value))
    if name == "string" and schema.get("format") in (Type.DATE, Type.DATE_TIME):
        return Type(schema["format"])
    return Type(name) if name in (*_INFERRED.values(), "integer") else Type.JSON


def _decimal(text: str) -> Decimal | str:
    try:
        number = Decimal(text)
    except InvalidOperation:
        return text
    return number if str(number) == text and number.is_finite() else text
