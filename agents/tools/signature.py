"""A typed function's parameters: the schema that a model is offered, and the reading of what it sends."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, TypeAdapter, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema

from agents.tools import values
from agents.tools.call import ToolCall
from agents.tools.errors import DefinitionError, InvalidArguments, describe
from agents.tools.fingerprint import fingerprint
from agents.tools.serializers import with_serializers
from approvals import canonical


@dataclass(frozen=True)
class Arguments:
    text: str
    """Canonical JSON, with the defaults filled in."""
    identity: str
    """Equal for arguments that differ only in spelling."""


class _WithoutFieldTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False


class Signature:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.name = function.__name__
        self.description = inspect.getdoc(function) or ""
        try:
            hints = get_type_hints(function, include_extras=True)
        except Exception as error:
            raise DefinitionError(f"The annotations of tool {self.name!r} cannot be read: {error}.") from error
        parameters = list(inspect.signature(function).parameters.values())
        self.call_parameter = parameters.pop(0).name if parameters and hints[parameters[0].name] is ToolCall else None
        self.annotations = {parameter.name: hints[parameter.name] for parameter in parameters}
        self.returns = hints.get("return", Any)
        # Fields go by position, with the real name as alias, so a parameter may be called `schema` or `json`.
        fields: dict[str, Any] = {f"p{index}": self._field(parameter) for index, parameter in enumerate(parameters)}
        config = ConfigDict(extra="forbid", validate_default=True, allow_inf_nan=False)
        self._model: type[BaseModel] = create_model(self.name, __config__=config, **fields)
        self.schema = self._model.model_json_schema(schema_generator=_WithoutFieldTitles)
        del self.schema["title"]

    @property
    def offer(self) -> dict[str, Any]:
        return {"name": self.name, "description": self.description, "parameters": self.schema}

    def fingerprint(self, version: str) -> str:
        fields = dict(zip(self.annotations, self._model.model_fields.values(), strict=True))
        return fingerprint(self.annotations, fields, version)

    def read(self, text: str) -> Arguments:
        """Parse strictly, validate, and fill in the defaults."""
        given = _parse(text)
        arguments = self._canonical(canonical.dumps(given))
        values.refuse_booleans_as_numbers(given, _parse(arguments.text))
        # The tool gets what the stored text loads as, so loading it must change nothing.
        if self._canonical(arguments.text) != arguments:
            raise InvalidArguments("the tool's validators change these values each time, so they cannot be approved")
        return arguments

    def load(self, text: str) -> dict[str, Any]:
        """Fresh Python values for stored arguments."""
        model = self._validate(text)
        return {name: getattr(model, f"p{index}") for index, name in enumerate(self.annotations)}

    def _field(self, parameter: inspect.Parameter) -> tuple[Any, Any]:
        where = f"Parameter {parameter.name!r} of tool {self.name!r}"
        if self.annotations[parameter.name] is ToolCall:
            raise DefinitionError(f"{where} is a ToolCall, so it must come first.")
        annotation = with_serializers(self.annotations[parameter.name])
        try:
            schema = TypeAdapter(annotation).json_schema()
        except PydanticUserError as error:
            raise DefinitionError(
                f"{where} has a type that cannot be stored. Use one that pydantic knows, or call register_serializer."
            ) from error
        if '"writeOnly":true' in canonical.dumps(schema):
            raise DefinitionError(f"{where} is a secret, which a reviewer could not see. Read it inside the tool.")
        default = ... if parameter.default is parameter.empty else parameter.default
        return Annotated[annotation, Field(alias=parameter.name)], default

    def _validate(self, text: str) -> BaseModel:
        try:
            return self._model.model_validate_json(text, extra="forbid")
        except ValidationError as error:
            fields = {".".join(map(str, problem["loc"])): problem["msg"] for problem in error.errors()[:10]}
            raise InvalidArguments("; ".join(f"{path}: {why}" for path, why in fields.items()), fields) from None
        except Exception as error:
            raise InvalidArguments(f"validation failed with {describe(error)}") from error

    def _canonical(self, text: str) -> Arguments:
        model = self._validate(text)
        try:
            typed = model.model_dump(by_alias=True, round_trip=True)
            plain = values.ordered(typed, model.model_dump(mode="json", by_alias=True, round_trip=True))
            return Arguments(canonical.dumps(plain), canonical.digest(values.identity(typed, plain))[:32])
        except InvalidArguments:
            raise
        except Exception as error:
            raise InvalidArguments(f"they cannot be stored: {describe(error)}") from error


def _parse(text: str) -> dict[str, Any]:
    if len(text) > canonical.MAX_ARGUMENTS:
        raise InvalidArguments(f"they are longer than {canonical.MAX_ARGUMENTS:,} characters")
    try:
        given = canonical.loads(text)
    except canonical.Unreadable as error:
        raise InvalidArguments(f"they are not valid JSON: {error}") from None
    if not isinstance(given, dict):
        raise InvalidArguments("they must be one JSON object")
    return given
