"""What a value loses when pydantic rebuilds it: the order of its keys, and which of a model's fields were given."""

import dataclasses
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel

SEQUENCES = (list, tuple, deque)


def in_order_of(example: Any, value: Any) -> Any:
    """Orders the keys of `value` as in `example`. pydantic orders those of a TypedDict as they are declared."""
    if type(value) is dict and isinstance(example, Mapping) and value.keys() == example.keys():
        return {key: in_order_of(example[key], value[key]) for key in example}
    if type(value) in (list, tuple) and isinstance(example, SEQUENCES) and len(value) == len(example):
        return type(value)(map(in_order_of, example, value))
    return value


def unset_fields(path: str, value: Any) -> Iterator[str]:
    for name, member in _members(value).items():
        if isinstance(value, BaseModel) and name not in value.model_fields_set:
            yield f"{path}.{name}"
        else:
            yield from unset_fields(f"{path}.{name}", member)


def keep_unset(original: Any, edited: Any) -> None:
    """The JSON holds every field, so mark as unset again those that the caller left out and the reviewer left alone."""
    if isinstance(original, SEQUENCES) and isinstance(edited, SEQUENCES):
        for pair in _paired(list(original), list(edited)):
            keep_unset(*pair)
        return
    before, after = _members(original), _members(edited)
    for name in before.keys() & after.keys():
        keep_unset(before[name], after[name])
        is_unset = isinstance(original, BaseModel) and name not in original.model_fields_set
        if is_unset and isinstance(edited, BaseModel) and before[name] == after[name]:
            edited.model_fields_set.discard(name)


def _paired(originals: list[Any], edited: list[Any]) -> Iterator[tuple[Any, Any]]:
    """A reviewer can remove or move items, so each goes with its equal, or else with the one that is most like it."""
    changed = []
    for item in edited:
        if item in originals:
            yield originals.pop(originals.index(item)), item
        else:
            changed.append(item)
    for item in changed:
        if originals and (members := _members(item)):
            likeness = [
                sum(name in members and members[name] == member for name, member in _members(each).items())
                for each in originals
            ]
            yield originals.pop(likeness.index(max(likeness))), item


def _members(value: Any) -> Mapping[Any, Any]:
    if isinstance(value, BaseModel):
        return {name: getattr(value, name) for name in type(value).model_fields}
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    if isinstance(value, SEQUENCES):
        return dict(enumerate(value))
    return value if isinstance(value, Mapping) else {}
