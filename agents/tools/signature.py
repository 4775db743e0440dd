"""A typed function's parameters: the schema that a model is offered, and the reading of what it sends."""

import inspect
import json
from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any, Optional

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PydanticUserError,
    TypeAdapter,
    ValidationError,
    WrapValidator,
    create_model,
)
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import ErrorDetails

from agents.tools import arguments, callables
from agents.tools.arguments import Arguments, Encoded
from agents.tools.call import ToolCall
from agents.tools.errors import DefinitionError, InvalidArguments, describe
from agents.tools.fingerprint import fingerprint
from agents.tools.serializers import for_pydantic
from approvals.core import canonical
from approvals.core.budget import Budget

UNSTABLE = "the tool's validators change these values each time, so they cannot be approved"
Schema = dict[str, Any]

ONE_SCHEMA = ("items", "additionalProperties", "propertyNames", "contentSchema", "not")
LIST_OF_SCHEMAS = ("anyOf", "oneOf", "allOf", "prefixItems")
MAP_OF_SCHEMAS = ("properties", "patternProperties")


class _WithoutFieldTitles(GenerateJsonSchema):
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


class Signature:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.name = callables.name_of(function)
        self.description = callables.description_of(function)
        parameters = callables.parameters_of(function)
        self.annotations = {name: self._annotation(function, parameter) for name, parameter in parameters.items()}
        first = next(iter(parameters), "")
        self.call_parameter = first if self.annotations.get(first) is ToolCall else None
        if self.call_parameter:
            del self.annotations[first]
        try:
            self.returns = callables.annotation_of(function, "return", inspect.signature(function).return_annotation)
        except Exception:  # such as a type that is imported only for a type checker
            self.returns = Any
        if self.returns is inspect.Signature.empty:
            self.returns = Any
        self._sentinels: dict[str, object] = {}
        """Defaults that are not data, by field. They appear in no arguments: the function just gets them."""
        # Fields go by position, with the real name as alias, so a parameter may be called `schema` or `json`.
        self._names = {f"p{index}": name for index, name in enumerate(self.annotations)}
        fields: dict[str, Any] = {field: self._field(field, parameters[name]) for field, name in self._names.items()}
        config = ConfigDict(extra="forbid", allow_inf_nan=False)
        self._model: type[BaseModel] = create_model(self.name, __config__=config, **fields)
        self.schema = self._model.model_json_schema(schema_generator=_WithoutFieldTitles)
        del self.schema["title"]
        for name, schema in (self.schema["properties"] | self.schema.get("$defs", {})).items():
            self._require_finite(name, schema)

    @cached_property
    def offer(self) -> dict[str, Any]:
        return {"name": self.name, "description": self.description, "parameters": portable(self.schema)}

    def fingerprint(self, version: str) -> str:
        fields = dict(zip(self.annotations, self._model.model_fields.values(), strict=True))
        return fingerprint(self.annotations, fields, version)

    def read(self, text: str, given: str = "") -> Arguments:
        """Parse strictly, validate, and fill in the defaults. Stored arguments come with their `given`."""
        sent = arguments.parse(given or text)
        first = self._encode(self._build(text, given), sent)
        stored = arguments.to_arguments(first)
        arguments.refuse_booleans_as_numbers(sent, arguments.parse(stored.text))
        # The tool gets what the stored text loads as, so loading it must change nothing.
        try:
            again = self._encode(self._build(stored.text, stored.given), json.loads(stored.given or stored.text))
        except InvalidArguments as error:
            lossy = {key for key in first for path in error.fields if f"{path}.".startswith(f"{key}.")}
            if not (lossy := lossy or {key for key in sent if first[key].full != sent[key]}):
                raise
        else:
            if arguments.to_arguments(again).text != stored.text:
                raise InvalidArguments(UNSTABLE)
            if not (lossy := {key for key in first if first[key].identity != again[key].identity}):
                return stored
        # A serialiser that rounds, masks or reformats is not for us: such a parameter is stored as it was sent.
        if not lossy <= sent.keys():
            raise InvalidArguments(f"give a value for {min(lossy - sent.keys())}: its default cannot be stored")
        stored = arguments.to_arguments(first | {key: arguments.as_sent(first[key], sent[key]) for key in lossy})
        if self._encode(self._build(stored.text, stored.given), json.loads(stored.given or stored.text)) != first:
            raise InvalidArguments(UNSTABLE)
        return stored

    def load(self, text: str, given: str = "") -> dict[str, Any]:
        """Fresh Python values for stored arguments."""
        model = self._build(text, given)
        return {
            name: getattr(model, field) if self._has_value(model, field) else self._sentinels[field]
            for field, name in self._names.items()
        }

    def _annotation(self, function: Callable[..., Any], parameter: inspect.Parameter) -> Any:
        try:
            return callables.annotation_of(function, parameter.name, parameter.annotation)
        except Exception as error:
            raise DefinitionError(
                f"The type of parameter {parameter.name!r} of tool {self.name!r} cannot be read: {error}. "
                "Define or import it at the top level of the tool's module, and not under TYPE_CHECKING."
            ) from error

    def _field(self, field: str, parameter: inspect.Parameter) -> tuple[Any, Any]:
        where = f"Parameter {parameter.name!r} of tool {self.name!r}"
        if self.annotations[parameter.name] is ToolCall:
            raise DefinitionError(f"{where} is a ToolCall, so it must come first.")
        annotation = for_pydantic(self.annotations[parameter.name])
        try:
            adapter = TypeAdapter(annotation)
            schema = adapter.json_schema(schema_generator=_WithoutFieldTitles)
        except PydanticUserError as error:
            advice = (
                "Import TypedDict from typing_extensions."
                if error.code == "typed-dict-version"
                else "Use one that pydantic knows, or call register_serializer. If it is not for the model to "
                f"choose, such as a client, bind it: tool(functools.partial({self.name}, {parameter.name}=...))."
            )
            raise DefinitionError(f"{where} has a type that cannot be stored. {advice}") from error
        if '"writeOnly": true' in json.dumps(schema):
            raise DefinitionError(f"{where} is a secret, which a reviewer could not see. Read it inside the tool.")
        default = ... if parameter.default is parameter.empty else parameter.default
        plain = default.default if isinstance(default, FieldInfo) else default
        is_fixed = not (isinstance(default, FieldInfo) and (default.is_required() or default.default_factory))
        if default is not ... and is_fixed and not _accepts(adapter, plain):
            if plain is None:
                annotation = Optional[annotation]  # noqa: UP045 (not every annotation has `|`)
            elif isinstance(plain, str | int | float):
                annotation = Annotated[annotation, WrapValidator(_allowing_default(plain))]
            else:
                self._sentinels[field] = plain
        name, is_data = parameter.name, field not in self._sentinels
        options = Field(alias=name, validation_alias=name, serialization_alias=name, validate_default=is_data)
        return Annotated[annotation, options], default

    def _require_finite(self, name: str, schema: dict[str, Any]) -> None:
        try:
            canonical.dumps(schema)
        except ValueError:
            raise DefinitionError(
                f"{name!r} of tool {self.name!r} has infinity or NaN as a default or a bound, which JSON cannot hold. "
                "For no limit, write `float | None = None`."
            ) from None

    def _build(self, text: str, given: str) -> BaseModel:
        """Validate only what was given, as a direct call would. A computed default keeps its approved value."""
        sent = arguments.parse(given or text)
        model = self._validate(sent)
        if given:
            actual = {key: each.full for key, each in self._encode(model, sent).items()}
            if (filled := arguments.with_computed_defaults(sent, arguments.parse(text), actual)) != sent:
                model = self._validate(filled)
                for field, key in self._keys.items():
                    arguments.mark_as_left_out(getattr(model, field), filled.get(key), sent.get(key))
        return model

    def _validate(self, sent: dict[str, Any]) -> BaseModel:
        text = canonical.dumps_in_order(sent)
        try:
            try:
                return self._model.model_validate_json(text, extra="forbid")
            except ValidationError as error:
                if any(problem["type"] != "extra_forbidden" for problem in error.errors()):
                    raise
                # A model may allow extra fields. One that ignores them would drop them unseen.
                model = self._model.model_validate_json(text)
                kept = {key: each.full for key, each in self._encode(model, sent).items()}
                if any(_path_of(problem, kept) != _path_of(problem, sent) for problem in error.errors()):
                    raise
                return model
        except ValidationError as error:
            fields: dict[str, str] = {}
            for problem in error.errors()[:10]:
                fields.setdefault(_path_of(problem, sent) or self._keys[str(problem["loc"][0])], problem["msg"])
            raise InvalidArguments("; ".join(f"{path}: {why}" for path, why in fields.items()), fields) from None
        except Exception as error:
            raise InvalidArguments(f"validation failed with {describe(error)}") from error

    def _encode(self, model: BaseModel, sent: dict[str, Any]) -> dict[str, Encoded]:
        try:
            present = {field for field in self._names if self._has_value(model, field)}
            dumped = model.model_dump(mode="json", include=present, by_alias=True, round_trip=True, warnings=False)
            fields = type(model).model_fields
            return {
                key: arguments.encode(
                    getattr(model, field), dumped[fields[field].serialization_alias or key], sent.get(key)
                )
                for field, key in self._keys.items()
                if field in present
            }
        except InvalidArguments:
            raise
        except Exception as error:
            raise InvalidArguments(f"they cannot be stored: {describe(error)}") from error

    @cached_property
    def _keys(self) -> dict[str, str]:
        """Each field's key in the JSON: its parameter's name, unless its default is a Field with an alias."""
        return dict(zip(self._names, self.schema["properties"], strict=True))

    def _has_value(self, model: BaseModel, field: str) -> bool:
        return field not in self._sentinels or field in model.model_fields_set


def _accepts(adapter: TypeAdapter[Any], value: object) -> bool:
    try:
        adapter.dump_python(adapter.validate_python(value), mode="json", warnings=False)
    except Exception:
        return False
    return True


def _allowing_default(default: object) -> Callable[[Any, Callable[[Any], Any]], Any]:
    """For a default that its own type refuses, as in `limit: PositiveInt = 0`."""
    return lambda value, validate: value if repr(value) == repr(default) else validate(value)


def _path_of(problem: ErrorDetails, data: Any) -> str:
    """Where in `data` a problem is. pydantic's location also names the members of unions, which mean nothing there."""
    path = []
    for at, part in enumerate(problem["loc"], 1):
        if (isinstance(data, dict) and part in data) or (isinstance(data, list) and part in range(len(data))):
            data = data[part]  # type: ignore[index]
            path.append(part)
        elif at == len(problem["loc"]) and problem["type"].startswith("missing"):
            path.append(part)
    return ".".join(map(str, path))


def portable(schema: Schema, budget: Budget | None = None) -> Schema:
    """A JSON Schema in the form that every model server takes.

    References are written out, since some servers drop them, and every array has `items`, as OpenAI demands.
    Only a type that contains itself keeps its reference. Raises Spent if it has more parts than `budget`.
    """
    definitions: dict[str, Schema] = schema.get("$defs", {})
    recursive: list[str] = []

    def rewrite(part: Any, within: tuple[str, ...]) -> Any:
        if not isinstance(part, dict):
            return part
        if budget:
            budget.spend()
        # A discriminator maps tags to references. Each branch names its own tag anyway.
        part = {keyword: value for keyword, value in part.items() if keyword not in ("$defs", "discriminator")}
        name = part.get("$ref", "").removeprefix("#/$defs/")
        if name in definitions and name not in within:
            del part["$ref"]
            return rewrite(definitions[name] | part, (*within, name))
        if name in definitions and name not in recursive:
            recursive.append(name)
        for keyword, value in part.items():
            if keyword in ONE_SCHEMA:
                part[keyword] = rewrite(value, within)
            elif keyword in LIST_OF_SCHEMAS:
                part[keyword] = [rewrite(each, within) for each in value]
            elif keyword in MAP_OF_SCHEMAS:
                part[keyword] = {key: rewrite(each, within) for key, each in value.items()}
        if part.get("type") == "array" and "items" not in part:
            kinds = [
                each for at, each in enumerate(part.get("prefixItems", [])) if each not in part["prefixItems"][:at]
            ]
            part["items"] = {"anyOf": kinds} if len(kinds) > 1 else next(iter(kinds), {})
        return part

    offered: Schema = rewrite(schema, ())
    for name in recursive:  # it grows while a definition leads to another
        offered.setdefault("$defs", {})[name] = rewrite(definitions[name], tuple(recursive))
    return offered
