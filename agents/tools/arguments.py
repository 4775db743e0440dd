"""A call's arguments as they are stored, shown and approved, worked out from the values that pydantic validated."""

import dataclasses
import enum
import json
from collections import deque
from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime, time
from decimal import Context, Decimal
from functools import lru_cache
from pathlib import PurePath
from typing import Any, NamedTuple

from pydantic import AliasChoices, BaseModel, RootModel
from pydantic_core import to_jsonable_python

from agents.tools.errors import InvalidArguments
from agents.tools.serializers import registered_data
from approvals.core import canonical
from approvals.core.given import still_given
from approvals.core.text import normalised

MAX_DIGITS = 100
SCALARS = {str, int, float, bool, type(None)}


@dataclasses.dataclass(frozen=True)
class Arguments:
    text: str
    """JSON with the defaults filled in. Parameters and fields are sorted, and a mapping keeps its order."""
    identity: str
    """Equal for arguments that differ only in spelling or order."""
    given: str = ""
    """`text` without the fields of a model that were left out, or empty if none was. A partial update needs it."""


class Encoded(NamedTuple):
    """One value as JSON data, in the three forms that Arguments holds."""

    full: Any
    identity: Any
    given: Any


def to_arguments(parameters: Mapping[str, Encoded]) -> Arguments:
    full, identity, given = _object(dict(sorted(parameters.items())))
    text, given_text = canonical.dumps_in_order(full), canonical.dumps_in_order(given)
    return Arguments(text, canonical.digest(identity)[:32], "" if given_text == text else given_text)


def encode(value: Any, dumped: Any, sent: Any) -> Encoded:
    """`value` was validated from the JSON `sent`, and pydantic writes it as `dumped`."""
    if (data := registered_data(value, dumped)) is not value:
        return encode(data, dumped, sent)
    # Most values are simple, and skip the slow checks below.
    if type(value) is type(dumped) and _is_simple(value) and value == dumped:
        return Encoded(dumped, _identity(value, dumped), dumped)
    if isinstance(value, RootModel):
        return encode(value.root, dumped, sent)
    if _is_record(value) and isinstance(dumped, dict):
        return _encode_record(value, dumped, sent if isinstance(sent, dict) else {})
    if isinstance(value, Mapping) and isinstance(dumped, dict) and len(value) == len(dumped):
        items = {
            key: encode(item, dumped[key], _at(sent, key)) for key, item in zip(dumped, value.values(), strict=True)
        }
        return _object({key: items[key] for key in sent} if _has_keys(sent, items) else items)
    if isinstance(value, list | tuple | deque) and isinstance(dumped, list) and len(value) == len(dumped):
        encoded = [encode(item, dumped[index], _at(sent, index)) for index, item in enumerate(value)]
        return Encoded(*([item[form] for item in encoded] for form in range(3)))
    if isinstance(value, set | frozenset) and isinstance(dumped, list):
        dumped = sorted(dumped, key=canonical.dumps)  # a set's order differs from process to process
    elif isinstance(dumped, dict | list):  # a serialiser made it
        return encode(dumped, dumped, sent)
    elif isinstance(value, Decimal) and dumped == str(value):
        dumped = f"{_bounded(value):f}"
    return Encoded(dumped, _identity(value, dumped), dumped)


def as_sent(encoded: Encoded, sent: Any) -> Encoded:
    """Keeps a value as sent, because its dump would change it. Defaults are filled in for reviewers and rules."""
    return Encoded(_with_left_out(sent, encoded.full, encoded.given), encoded.identity, sent)


def with_computed_defaults(sent: Any, approved: Any, actual: Any) -> Any:
    """`sent`, plus the approved value of each field that was left out and whose default now comes out differently."""
    if isinstance(sent, dict) and isinstance(approved, dict):
        computed = {
            key: item
            for key, item in approved.items()
            if key not in sent and isinstance(actual, dict) and actual.get(key, item) != item
        }
        return {
            key: with_computed_defaults(item, approved.get(key), _at(actual, key)) for key, item in sent.items()
        } | computed
    if isinstance(sent, list):
        return [with_computed_defaults(item, _at(approved, at), _at(actual, at)) for at, item in enumerate(sent)]
    return sent


def mark_as_left_out(value: Any, filled: Any, sent: Any) -> None:
    """Take the fields that `filled` has, and `sent` has not, out of the `model_fields_set` of the models in `value`."""
    if isinstance(value, RootModel):
        mark_as_left_out(value.root, filled, sent)
    elif _is_record(value) and isinstance(filled, dict):
        for name, (key, *_), _ in _fields(value):
            if isinstance(value, BaseModel) and key in filled and not (isinstance(sent, dict) and key in sent):
                value.model_fields_set.discard(name)
            mark_as_left_out(getattr(value, name), filled.get(key), _at(sent, key))
    elif isinstance(value, Mapping) and isinstance(filled, dict):
        for item, key in zip(value.values(), filled, strict=False):
            mark_as_left_out(item, filled[key], _at(sent, key))
    elif isinstance(value, list | tuple | deque) and isinstance(filled, list):
        for index, item in enumerate(value):
            mark_as_left_out(item, _at(filled, index), _at(sent, index))


def given_after_edit(edited: str, text: str, given: str) -> str:
    return canonical.dumps_in_order(still_given(parse(edited), json.loads(text), json.loads(given))) if given else ""


def parse(text: str) -> dict[str, Any]:
    if len(text) > canonical.MAX_ARGUMENTS:
        raise InvalidArguments(f"they are longer than {canonical.MAX_ARGUMENTS:,} characters")
    try:
        values = canonical.loads(text)
    except canonical.Unreadable as error:
        raise InvalidArguments(f"they are not valid JSON: {error}") from None
    if not isinstance(values, dict):
        raise InvalidArguments("they must be one JSON object")
    return values


def refuse_booleans_as_numbers(sent: object, stored: object, path: str = "") -> None:
    """pydantic reads `true` as 1, which nobody means by an amount."""
    if isinstance(sent, bool) and isinstance(stored, int | float) and not isinstance(stored, bool):
        raise InvalidArguments(f"{path}: expected a number, not true or false", {path: "Enter a number."})
    if isinstance(sent, dict) and isinstance(stored, dict):
        for key in sent.keys() & stored.keys():
            refuse_booleans_as_numbers(sent[key], stored[key], f"{path}.{key}".lstrip("."))
    elif isinstance(sent, list) and isinstance(stored, list):
        for index, pair in enumerate(zip(sent, stored, strict=False)):
            refuse_booleans_as_numbers(*pair, f"{path}.{index}")


def _is_simple(value: object) -> bool:
    return type(value) in SCALARS or (type(value) in (dict, list) and not value)


def _with_left_out(sent: Any, full: Any, given: Any) -> Any:
    if isinstance(sent, dict) and isinstance(full, dict) and isinstance(given, dict):
        left_out = {key: item for key, item in full.items() if key not in given and key not in sent}
        return {key: _with_left_out(item, full.get(key), given.get(key)) for key, item in sent.items()} | left_out
    if isinstance(sent, list):
        return [_with_left_out(item, _at(full, at), _at(given, at)) for at, item in enumerate(sent)]
    return sent


def _encode_record(record: Any, dumped: dict[str, Any], sent: dict[str, Any]) -> Encoded:
    fields, left_out, others = {}, set(), dict(dumped)
    for name, keys, dumped_key in _fields(record):
        key, item = keys[0], next((sent[each] for each in keys if each in sent), None)
        was_sent = not sent.keys().isdisjoint(keys)
        if dumped_key in others:
            fields[key] = encode(getattr(record, name), others.pop(dumped_key), item)
        elif was_sent:  # the model excludes it from its dumps
            fields[key] = encode(item, item, item)
        if _is_left_out(record, name, was_sent=was_sent):
            left_out.add(key)
    if not isinstance(record, BaseModel):  # a dataclass's others are not parameters of it, but an InitVar is
        init_only = record.__dataclass_fields__.keys() - {field.name for field in dataclasses.fields(record)}
        others = {key: sent[key] for key in init_only & sent.keys()}
    fields |= {key: encode(item, item, sent.get(key)) for key, item in others.items()}
    full, identity, given = _object(dict(sorted(fields.items())))
    return Encoded(full, identity, {key: item for key, item in given.items() if key not in left_out})


def _is_left_out(record: Any, name: str, *, was_sent: bool) -> bool:
    if isinstance(record, BaseModel):
        return name not in record.model_fields_set
    # A dataclass does not remember. It matters because a default need not be valid, as in `note: str = None`.
    return not was_sent and getattr(record, name) is record.__dataclass_fields__[name].default


def _fields(record: Any) -> Iterator[tuple[str, list[str], str]]:
    """Each field's name in Python, the keys that it is read from, and the key that it is dumped under.

    It is stored under the first. That is the dumped one if possible, since rules and requests from 0.1.0 have that.
    """
    described = getattr(type(record), "__pydantic_fields__", {})
    is_model = isinstance(record, BaseModel)
    config = record.model_config if is_model else getattr(record, "__pydantic_config__", {})
    for name in described if is_model else (field.name for field in dataclasses.fields(record) if field.init):
        alias = described[name].validation_alias if name in described else None
        choices = alias.choices if isinstance(alias, AliasChoices) else [alias]
        keys = [choice for choice in choices if isinstance(choice, str) and config.get("validate_by_alias", True)]
        if not keys or config.get("validate_by_name") or config.get("populate_by_name"):
            keys.append(name)
        dumped_key = (described[name].serialization_alias if name in described else None) or name
        yield name, sorted(keys, key=lambda key: key != dumped_key), dumped_key


def _identity(value: object, dumped: object) -> object:
    """Equal for 5 and 5.00, or for one instant in two zones."""
    if isinstance(value, bool | enum.Enum):
        return dumped
    if isinstance(value, int | float | Decimal):
        return _number_identity(str(value))
    if isinstance(value, datetime) and value.tzinfo:
        return value.astimezone(UTC).isoformat()
    if isinstance(value, date | time | PurePath):  # not `dumped`, of which a serialiser may have cut a part off
        return to_jsonable_python(value)
    return normalised(value) if isinstance(value, str) else dumped


@lru_cache(maxsize=1024)
def _number_identity(text: str) -> str:
    return str((_bounded(Decimal(text)) or Decimal(0)).normalize(Context(prec=MAX_DIGITS)))


def _object(items: Mapping[str, Encoded]) -> Encoded:
    return Encoded(*({key: item[form] for key, item in items.items()} for form in range(3)))


def _is_record(value: object) -> bool:
    return isinstance(value, BaseModel) or (dataclasses.is_dataclass(value) and not isinstance(value, type))


def _has_keys(data: object, like: Mapping[str, object]) -> bool:
    return isinstance(data, dict) and data.keys() == like.keys()


def _at(data: Any, key: str | int) -> Any:
    if isinstance(data, list):
        return data[key] if isinstance(key, int) and key < len(data) else None
    return data.get(key) if isinstance(data, dict) else None


def _bounded(number: Decimal) -> Decimal:
    # 1e999999999 is eleven characters to send, and a gigabyte to print.
    if not number.is_finite() or max(abs(number.adjusted()), len(number.as_tuple().digits)) > MAX_DIGITS:
        raise InvalidArguments(f"a number must be finite and have at most {MAX_DIGITS} digits")
    return number
