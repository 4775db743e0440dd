"""A parameter's annotation, as a type that pydantic can read and write."""

import inspect
import sys
import typing
from collections.abc import Callable, Collection, Iterable, Sequence
from types import GenericAlias, SimpleNamespace, UnionType
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import typing_extensions
from pydantic import Field

from sayso_client._functions import layers

# These are called with types that are known only at run time.
TypedDict: Any = typing_extensions.TypedDict
Union: Any = typing.Union


def type_of(function: Callable[..., Any], parameter: inspect.Parameter, value: object) -> Any:
    hint = _for_pydantic(_annotation(function, parameter), {})
    if hint is typing.Final:
        hint = Any
    origin, members = get_origin(hint) or hint, get_args(hint)
    if origin in (typing.Unpack, typing_extensions.Unpack):
        return members[0]
    if parameter.kind is parameter.VAR_POSITIONAL:
        return GenericAlias(tuple, (hint, ...))
    if parameter.kind is parameter.VAR_KEYWORD:
        return GenericAlias(dict, (str, hint))
    if hint is Any and value is not None:
        hint = type(value)
    elif origin in (Iterable, Collection, Sequence) and type(value) in (list, tuple, set, frozenset):
        item = members[0] if members else Any  # JSON alone would not say which kind of collection to rebuild
        hint = GenericAlias(type(value), (item, ...) if isinstance(value, tuple) else (item,))
    return Union[hint, None] if value is None or parameter.default is None else hint


def _annotation(function: Callable[..., Any], parameter: inspect.Parameter) -> Any:
    """Resolves just one annotation, since those of hidden parameters and the result need not exist at run time."""
    if parameter.annotation is parameter.empty:
        return Any
    *_, body = layers(function)
    holder = SimpleNamespace(__annotations__={"hint": parameter.annotation})
    try:
        return get_type_hints(holder, getattr(body, "__globals__", {}), include_extras=True)["hint"]
    except (NameError, AttributeError, TypeError):  # it is written for the type checker alone
        return Any


def _for_pydantic(hint: Any, rewritten: dict[Any, Any]) -> Any:
    """pydantic refuses `typing.TypedDict` before Python 3.12, and ignores the text in `Annotated[int, "text"]`."""
    if typing.is_typeddict(hint) and sys.version_info < (3, 12):
        if hint not in rewritten:
            twin = rewritten[hint] = TypedDict(hint.__name__, {})  # before its fields, which may refer to it
            twin.__required_keys__, twin.__optional_keys__ = hint.__required_keys__, hint.__optional_keys__
            fields = get_type_hints(hint, include_extras=True)
            twin.__annotations__ = {name: _for_pydantic(each, rewritten) for name, each in fields.items()}
        return rewritten[hint]
    if hint is typing.LiteralString:
        return str
    origin, members = get_origin(hint), get_args(hint)
    if origin is typing.Final:
        return _for_pydantic(members[0], rewritten)
    if origin is Annotated:
        notes = [Field(description=each) if isinstance(each, str) else each for each in members[1:]]
        return Annotated[_for_pydantic(members[0], rewritten), *notes]
    if (changed := tuple(_for_pydantic(each, rewritten) for each in members)) == members:
        return hint
    return (Union if origin is UnionType else origin)[changed if len(changed) > 1 else changed[0]]
