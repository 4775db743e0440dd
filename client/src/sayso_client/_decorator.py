import functools
import inspect
from collections.abc import Callable, Collection
from typing import Any, ParamSpec, TypedDict, TypeVar, cast

from sayso_client._arguments import Arguments
from sayso_client._claims import Claims, Suspend
from sayso_client._protocol import Filing

P = ParamSpec("P")
R = TypeVar("R")


class Options(TypedDict, total=False):
    name: str
    summary: str
    hidden: Collection[str]


def gated(
    claims: Claims, function: Callable[P, R], key: str | None, options: Options, suspend: Suspend | None = None
) -> Callable[P, R]:
    hidden = _check(function, options)
    tool = options.get("name") or function.__name__

    def propose(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Arguments, Filing]:
        arguments = Arguments(function, hidden, args, kwargs)
        summary, filled = arguments.fill(options.get("summary")), arguments.fill(key)
        if filled == "":
            raise ValueError(f"The key {key!r} is empty for this call, so a repeat could not be known. Add text to it.")
        return arguments, Filing(tool, arguments.json, filled or "", arguments.schema, summary)

    def call(*args: Any, **kwargs: Any) -> Any:
        arguments, filing = propose(args, kwargs)
        with claims.gate(filing, suspend) as claim:
            approved = arguments.restore(claim.arguments)
            claim.result = function(*approved.args, **approved.kwargs)
        return claim.result

    async def acall(*args: Any, **kwargs: Any) -> Any:
        arguments, filing = propose(args, kwargs)
        async with claims.agate(filing, suspend) as claim:
            approved = arguments.restore(claim.arguments)
            claim.result = await cast(Any, function)(*approved.args, **approved.kwargs)
        return claim.result

    return cast(Callable[P, R], functools.wraps(function)(acall if inspect.iscoroutinefunction(function) else call))


def _check(function: Callable[..., Any], options: Options) -> set[str]:
    """The names of the parameters that a reviewer is not shown."""
    if inspect.isgeneratorfunction(inner := inspect.unwrap(function)) or inspect.isasyncgenfunction(inner):
        raise TypeError("A generator does its work after the call has returned. Gate a function that uses it up.")
    if inspect.iscoroutinefunction(inner) and not inspect.iscoroutinefunction(function):
        raise TypeError("A decorator hides that this function is async. Put the gate directly on the `async def`.")
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"There is no option {min(unknown)!r}. There are key, {', '.join(Options.__annotations__)}.")
    parameters, hidden = list(inspect.signature(function).parameters), set(options.get("hidden", ()))
    if missing := hidden - set(parameters):
        raise TypeError(f"`hidden` lists {min(missing)!r}, which is not among the parameters: {', '.join(parameters)}.")
    return hidden | ({"self", "cls"} & set(parameters[:1]))
