"""Types that pydantic does not know, taught to cross a pause."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

from pydantic import PlainSerializer, PlainValidator

T = TypeVar("T")

_annotations: dict[type, Any] = {}


@dataclass(frozen=True)
class Loader:
    """The validator of a registered type, by which a schema generator can recognise one."""

    type: type
    load: Callable[[Any], Any]

    def __call__(self, data: Any) -> Any:
        return data if isinstance(data, self.type) else self.load(data)


def register_serializer(type: type[T], dump: Callable[[T], Any], load: Callable[[Any], T]) -> None:
    """Let tools take and return `type`. `dump` makes JSON data of a value, and `load` is its inverse."""
    _annotations[type] = Annotated[type, PlainValidator(Loader(type, load)), PlainSerializer(dump)]


def with_serializers(annotation: Any) -> Any:
    """The annotation with each registered type in it, however deep, replaced by one that pydantic can use."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is None:
        return _annotations.get(annotation, annotation) if isinstance(annotation, type) else annotation
    if origin is Literal:
        return annotation
    if origin is Annotated:
        return Annotated[(with_serializers(arguments[0]), *arguments[1:])]
    replaced = tuple(map(with_serializers, arguments))
    if replaced == arguments:
        return annotation
    return reduce(operator.or_, replaced) if origin in (Union, UnionType) else origin[replaced]
