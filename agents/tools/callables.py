"""What a function takes and how to call it, seen through its decorators, partials and bound methods."""

import functools
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from inspect import Parameter
from types import FunctionType, SimpleNamespace
from typing import Any, get_type_hints

Function = Callable[..., Any]

VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def layers(function: Function) -> Iterator[Function]:
    """From the outermost wrapper to the function that holds the body."""
    yield function
    if isinstance(function, functools.partial):
        yield from layers(function.func)
    elif hasattr(function, "__wrapped__"):
        yield from layers(function.__wrapped__)
    elif not (inspect.isroutine(function) or inspect.isclass(function)) and callable(function):
        yield type(function).__call__


def name_of(function: Function) -> str:
    name = getattr(function, "__name__", None)
    return name or (name_of(function.func) if isinstance(function, functools.partial) else type(function).__name__)


def description_of(function: Function) -> str:
    documents = (inspect.getdoc(layer) for layer in layers(function) if layer.__doc__ != functools.partial.__doc__)
    return next(documents, None) or ""


def parameters_of(function: Function) -> dict[str, Parameter]:
    """The parameters that the caller must or may give, without those that a partial or a decorator supplies."""
    wrapped = getattr(function, "__wrapped__", None)
    declared = getattr(function, "__signature__", None)
    if declared and declared is not getattr(wrapped, "__signature__", None):  # functools.wraps copies it
        return dict(inspect.signature(function).parameters)
    if isinstance(function, functools.partial):
        # inspect would offer a bound keyword again, and sees nothing bound in a partial that has been given a name.
        unbound = list(parameters_of(function.func).values())[len(function.args) :]
        return {parameter.name: parameter for parameter in unbound if parameter.name not in function.keywords}
    if inspect.ismethod(function) and wrapped is not None:
        return dict(list(parameters_of(function.__func__).items())[1:])
    if wrapped is None:
        return dict(inspect.signature(function).parameters)
    inner = parameters_of(wrapped)
    own = _own_parameters(function)
    if own is not None and own.keys() < inner.keys() and not any(each.kind in VARIADIC for each in own.values()):
        return {name: inner[name] for name in own}  # the decorator supplies the others, such as a session
    return inner


def annotation_of(function: Function, name: str, written: Any) -> Any:
    """The type of a parameter, or of "return". Each is evaluated alone, so that one bad name spoils no other."""
    body = list(layers(function))[-1]
    if inspect.isclass(body):
        if name in (fields := get_type_hints(body, include_extras=True)):
            return fields[name]
        body = body.__init__
    holder = SimpleNamespace(__annotations__={name: getattr(function, "__annotations__", {}).get(name, written)})
    names = getattr(body, "__globals__", None) or vars(sys.modules[function.__module__])
    type_parameters = {each.__name__: each for each in getattr(body, "__type_params__", ())}
    return get_type_hints(holder, names, type_parameters, include_extras=True)[name]


def call(function: Function, values: Mapping[str, Any]) -> Any:
    """Calls `function` with the values that it takes: by name, unless it or a decorator takes them only by position."""
    parameters = parameters_of(function)
    if not any(parameter.kind is Parameter.VAR_KEYWORD for parameter in parameters.values()):
        values = {name: value for name, value in values.items() if name in parameters}
    is_positional = any(parameter.kind is Parameter.POSITIONAL_ONLY for parameter in parameters.values())
    if not is_positional and not any(_refuses_names(layer, values) for layer in layers(function)):
        return function(**values)
    bound = inspect.BoundArguments(inspect.Signature(list(parameters.values())), dict(values))
    bound.apply_defaults()
    return function(*bound.args, **bound.kwargs)


def is_made_by(layer: Function, *decorators: str) -> bool:
    """A wrapper has the name of what it wraps, but its code still has the decorator's."""
    return inspect.isfunction(layer) and layer.__code__.co_qualname.partition(".<locals>")[0] in decorators


def _own_parameters(wrapper: Function) -> dict[str, Parameter] | None:
    """What its own code takes, if it is a function or an instance of a decorator class."""
    if type(wrapper) is FunctionType:  # a proxy passes isinstance
        return dict(inspect.signature(wrapper, follow_wrapped=False).parameters)
    if inspect.isfunction(method := type(wrapper).__call__):
        return dict(list(inspect.signature(method).parameters.items())[1:])
    return None


def _refuses_names(layer: Function, values: Mapping[str, Any]) -> bool:
    """True of a wrapper that has only `*args`, or that has names of its own for the wrapped function's parameters."""
    if not hasattr(layer, "__wrapped__") or (parameters := _own_parameters(layer)) is None:
        return False
    own = parameters.values()
    if is_made_by(layer, "singledispatch"):  # it goes by the type of args[0]
        return True
    required = {each.name for each in own if each.kind not in VARIADIC and each.default is each.empty}
    takes_all = any(each.kind is Parameter.VAR_KEYWORD for each in own) or values.keys() <= {each.name for each in own}
    return not (takes_all and required <= parameters_of(layer).keys())
