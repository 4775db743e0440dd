"""What a callable takes and does, seen through the decorators, partials and objects around it."""

import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

GENERATOR = "A generator does its work after the call has returned. Gate a function that uses it up."


def layers(function: Any) -> Iterator[Any]:
    """Yields each wrapper in turn, from the callable itself to the function that holds its body."""
    while True:
        yield function
        if isinstance(function, functools.partial):
            function = function.func
        elif hasattr(function, "__wrapped__"):
            if not (inspect.isroutine(function) or inspect.isclass(function)):  # a decorator written as a class
                yield type(function).__call__
            function = function.__wrapped__
        elif inspect.isclass(function):
            function = function.__init__
        elif callable(function) and not inspect.isroutine(function):
            function = type(function).__call__
        else:
            return


def name_of(function: Callable[..., Any]) -> str:
    named = next(each for each in layers(function) if not isinstance(each, functools.partial))
    return str(getattr(named, "__name__", type(named).__name__))


def is_async(function: Callable[..., Any]) -> bool:
    """Whether the outermost code that a call runs is a coroutine function."""
    code = (each for each in layers(function) if not isinstance(each, functools.partial))  # a routine since 3.14
    outermost = next(each for each in code if inspect.isroutine(each) or inspect.iscoroutinefunction(each))
    return inspect.iscoroutinefunction(outermost)


def is_generator(function: Any) -> bool:
    return any(inspect.isgeneratorfunction(each) or inspect.isasyncgenfunction(each) for each in layers(function))


def is_unfinished(result: object) -> bool:
    """Whether a call gave back a function's body, still to be run. A generator expression is only a result."""
    if inspect.isgenerator(result):
        return result.gi_code.co_name != "<genexpr>"
    return inspect.iscoroutine(result) or inspect.isasyncgen(result)


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """The wrapped function's signature, unless its wrapper spells out that it takes more or fewer arguments."""
    wrapped = inspect.signature(function)
    if not inspect.isfunction(function):
        return wrapped
    own = inspect.signature(function, follow_wrapped=False)
    passes_on = any(each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) for each in own.parameters.values())
    return wrapped if passes_on or len(own.parameters) == len(wrapped.parameters) else own
