"""A function's arguments as JSON for people, and back again as Python values."""

import copy
import inspect
import json
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import partial
from typing import Annotated, Any

from pydantic import ConfigDict, Field, PydanticUserError, TypeAdapter, ValidationError, with_config

from sayso_client._functions import layers, signature_of
from sayso_client._hints import TypedDict, type_of
from sayso_client._values import in_order_of, keep_unset, unset_fields

ADVICE = "Annotate it with a type that JSON can carry and that is imported at run time, or name it in `hidden`."


class Arguments:
    """The arguments of one call. What runs is a copy made at filing, or the edit, so later mutation has no effect."""

    def __init__(
        self, function: Callable[..., Any], hidden: Collection[str], args: tuple[Any, ...], kwargs: Mapping[str, Any]
    ) -> None:
        try:
            self._bound = signature_of(function).bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(
                f"{error}. If a decorator supplies or takes an argument, put the gate below it, directly on the `def`, "
                "and name what it supplies in `hidden`."
            ) from None
        self._given, self._keywords = set(self._bound.arguments), list(kwargs)
        self._bound.apply_defaults()
        self._shown: dict[str, _Argument] = {}
        for name, value in self._bound.arguments.items():
            parameter = self._bound.signature.parameters[name]
            try:
                if name not in hidden:
                    self._shown[name] = _Argument.of(function, parameter, value)
            except TypeError:
                is_bound = any(isinstance(each, partial) and name in each.keywords for each in layers(function))
                if is_bound or value is not parameter.default:
                    raise
                # A default need not fit its annotation. One such as infinity or a sentinel stays with the function.
                with suppress(TypeError):
                    self._shown[name] = _Argument.of(function, parameter.replace(annotation=Any), value)
        # One schema describes them all, and it names fields either by alias or not.
        self._by_alias = all(each.by_alias for each in self._shown.values())
        if not self._by_alias:
            self._shown = {
                name: _Argument(name, each.hint, each.original, by_alias=False) for name, each in self._shown.items()
            }
        self.json = {name: each.json for name, each in self._shown.items()}
        self._adapter = _adapter({name: each.hint for name, each in self._shown.items()})
        self.schema: dict[str, Any] | None = None
        with suppress(PydanticUserError):  # a type with a validator of its own may have no schema
            self.schema = self._adapter.json_schema(by_alias=self._by_alias)

    def fill(self, template: str | None) -> str | None:
        return template and template.format_map(self._bound.arguments)

    @property
    def unset(self) -> list[str]:
        """The fields of models that are shown with their defaults, and that the caller did not give."""
        return [path for name, each in self._shown.items() for path in unset_fields(name, each.value)]

    def restore(self, approved: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """The call as it was written, with the approved values: a decorator can tell a keyword from a position."""
        rebuilt = _read(self._adapter, json.dumps(approved), by_alias=self._by_alias)
        values, passed = dict(self._bound.arguments), set(self._given)
        for name, argument in self._shown.items():
            if json.dumps(approved[name]) != json.dumps(argument.json):
                keep_unset(argument.value, rebuilt[name])
                values[name] = in_order_of(approved[name], rebuilt[name])
                passed.add(name)
            elif name in passed or values[name] != argument.original:  # a default, too, can change during the wait
                values[name] = argument.value
                passed.add(name)

        parameters = self._bound.signature.parameters.values()
        by_position = [each for each in parameters if each.kind <= each.VAR_POSITIONAL]
        while by_position and not self._needs_position(by_position[-1], passed, values):
            by_position.pop()
        args: list[Any] = []
        kwargs: dict[str, Any] = {}
        for each in parameters:
            if each in by_position:
                args += values[each.name] if each.kind is each.VAR_POSITIONAL else [values[each.name]]
            elif each.kind is each.VAR_KEYWORD:
                kwargs |= values[each.name]
            elif each.name in passed and each.kind is not each.VAR_POSITIONAL:
                kwargs[each.name] = values[each.name]
        return args, kwargs

    def _needs_position(self, parameter: inspect.Parameter, passed: set[str], values: Mapping[str, Any]) -> bool:
        if parameter.kind is parameter.VAR_POSITIONAL:
            return bool(values[parameter.name])
        if parameter.kind is parameter.POSITIONAL_ONLY:
            return parameter.name in passed
        return parameter.name in self._given and parameter.name not in self._keywords


class _Argument:
    """A value that is known to survive JSON, so that a reviewer sees all of it."""

    def __init__(self, name: str, hint: Any, value: Any, *, by_alias: bool) -> None:
        self.hint, self.by_alias = hint, by_alias
        adapter = _adapter({name: hint})
        valid = adapter.validate_python({name: value})
        text = adapter.dump_json(valid, by_alias=by_alias, round_trip=True)
        back = _read(adapter, text, by_alias=by_alias)
        # A field that is written under one alias and read under another would ignore its edits.
        all_read, written = (adapter.dump_json(back, round_trip=True, exclude_unset=each) for each in (True, False))
        if back != valid or all_read != written:
            raise TypeError(f"`{name}` would not come back from a reviewer as it was sent. {ADVICE}")
        self.json = in_order_of(value, json.loads(text)[name])
        json.dumps(self.json, allow_nan=False)
        try:
            fits = adapter.validate_python({name: value}, strict=True) == {name: value}
        except ValidationError:  # such as text for a Decimal, which is converted
            fits = False
        self.original = copy.deepcopy(value)
        self.value = self.original if fits else copy.deepcopy(valid[name])

    @classmethod
    def of(cls, function: Callable[..., Any], parameter: inspect.Parameter, value: object) -> "_Argument":
        name = parameter.name
        try:
            hint = type_of(function, parameter, value)
            with suppress(TypeError, ValueError):
                return cls(name, hint, value, by_alias=True)
            return cls(name, hint, value, by_alias=False)
        except (PydanticUserError, NameError) as error:
            is_typed_dict = getattr(error, "code", None) == "typed-dict-version"
            advice = "Import its TypedDict from `typing_extensions`." if is_typed_dict else ADVICE
            raise TypeError(f"`{name}` cannot be shown to a reviewer. {advice}") from error
        except ValueError as error:
            raise TypeError(
                f"`{name}` does not fit its annotation, or JSON, which has no infinity or NaN. Pass a value that does, "
                f"change the annotation, or name it in `hidden`. {error}"
            ) from error


def _adapter(hints: Mapping[str, Any]) -> TypeAdapter[Any]:
    """A TypedDict, because a parameter may be called anything, and a model's field may not."""
    fields = {
        name: Annotated[hint, Field(validation_alias=name, serialization_alias=name)] for name, hint in hints.items()
    }
    return TypeAdapter(with_config(ConfigDict(extra="forbid"))(TypedDict("Arguments", fields)))


def _read(adapter: TypeAdapter[Any], text: str | bytes, *, by_alias: bool) -> Any:
    return adapter.validate_json(text) if by_alias else adapter.validate_json(text, by_alias=False, by_name=True)
