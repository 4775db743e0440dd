"""A function's arguments as JSON for people, and back again as Python values."""

import inspect
import json
from collections.abc import Callable, Collection, Mapping
from types import GenericAlias, SimpleNamespace
from typing import Any, get_type_hints

from pydantic import ConfigDict, Field, PydanticUserError, TypeAdapter, create_model

ADVICE = "Annotate it with a type that JSON can carry, or name it in `hidden`."


class Arguments:
    """Of one call. What runs is rebuilt from the approved JSON, so a value changed during the wait has no say."""

    def __init__(
        self, function: Callable[..., Any], hidden: Collection[str], args: tuple[Any, ...], kwargs: Mapping[str, Any]
    ) -> None:
        self._bound = inspect.signature(function).bind(*args, **kwargs)
        self._bound.apply_defaults()
        shown = {name: value for name, value in self._bound.arguments.items() if name not in hidden}
        parameters = self._bound.signature.parameters
        types = {name: _type_of(function, parameters[name], value) for name, value in shown.items()}
        # Aliases, because a parameter may be called anything, and a model's field may not.
        self._fields = {f"field_{index}": name for index, name in enumerate(shown)}
        self.json = {name: _to_json(name, types[name], value) for name, value in shown.items()}
        fields: dict[str, Any] = {field: (types[name], Field(alias=name)) for field, name in self._fields.items()}
        self._model = create_model("Arguments", __config__=ConfigDict(extra="forbid"), **fields)
        self.schema = self._model.model_json_schema()

    def fill(self, template: str | None) -> str | None:
        return template and template.format_map(self._bound.arguments)

    def restore(self, approved: Mapping[str, Any]) -> inspect.BoundArguments:
        values = self._model.model_validate_json(json.dumps(approved))
        self._bound.arguments.update({name: getattr(values, field) for field, name in self._fields.items()})
        return self._bound


def _type_of(function: Callable[..., Any], parameter: inspect.Parameter, value: object) -> Any:
    hint = _hint(function, parameter)
    if parameter.kind is parameter.VAR_POSITIONAL:
        return GenericAlias(tuple, (hint, ...))
    if parameter.kind is parameter.VAR_KEYWORD:
        return GenericAlias(dict, (str, hint))
    if value is None:
        return hint | None
    return type(value) if hint is Any else hint


def _hint(function: Callable[..., Any], parameter: inspect.Parameter) -> Any:
    """One at a time: the annotations of hidden parameters and of the result need not exist at run time."""
    if parameter.annotation is parameter.empty:
        return Any
    holder = SimpleNamespace(__annotations__={"hint": parameter.annotation})
    try:
        return get_type_hints(holder, getattr(inspect.unwrap(function), "__globals__", {}), include_extras=True)["hint"]
    except NameError:
        return Any


def _to_json(name: str, hint: Any, value: object) -> Any:
    try:
        adapter: TypeAdapter[Any] = TypeAdapter(hint)
    except PydanticUserError as error:
        raise TypeError(f"`{name}` cannot be shown to a reviewer. {ADVICE}") from error
    try:
        value = adapter.validate_python(value)
        text = adapter.dump_json(value, by_alias=True, round_trip=True)
        is_intact = adapter.validate_json(text) == value
    except ValueError as error:
        raise TypeError(f"`{name}` does not fit its annotation, or JSON: {error}") from error
    if not is_intact:
        raise TypeError(f"`{name}` would not come back from a reviewer as it was sent. {ADVICE}")
    return json.loads(text)
