"""A form with a typed field for each value of a call, however deeply nested."""

import json
import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from functools import cached_property
from itertools import accumulate
from typing import Any

from approvals.core import canonical
from approvals.core.budget import Budget
from approvals.core.display import hidden
from approvals.core.display.bulk import folded
from approvals.core.display.values import in_words, indented, plain
from approvals.views import parsers
from approvals.views.inbox.items import STEPS, matched
from approvals.views.inbox.shapes import Shape, Type
from approvals.views.parsers import Unreadable, read_json, with_newlines

ABSENT: Any = object()
MAX_ITEMS = 50
LONG_LINE = 60
MAX_FIELDS = 400  # Django refuses a form with over a thousand
PARTS_A_FIELD = 20
"""This many choices, marks or parts of an old value cost about as much to show as one more field."""
_NUMBERS = (Type.INTEGER, Type.NUMBER, Type.DECIMAL)


class Field:
    """`value` is what it starts from, and `was` what the request holds there. Names go by position: a key can be
    any text."""

    widget = ""
    currency = ""
    """The currency that the call names, if it names just one."""

    def __init__(self, shape: Shape, value: Any, was: Any, name: str, key: str | int) -> None:
        self.shape, self.value, self.was, self.name, self.key = shape, value, was, name, key
        self.label = f"Item {key + 1}" if isinstance(key, int) else key
        self.is_new = was is ABSENT
        self.error = ""
        self.is_left_out = False

    @cached_property
    def children(self) -> list["Field"]:
        return []

    @property
    def size(self) -> int:
        """The cost of showing it, in plain fields. Each item of a list repeats the description of its schema."""
        description = self.shape.schema.get("description", "")
        return 1 + len(description) // 2000 + (hidden.count(description) + hidden.count(self.label)) // PARTS_A_FIELD

    @property
    def old(self) -> Any:
        return self.shape.readable(folded(self.was, PARTS_A_FIELD))

    @property
    def is_changed(self) -> bool:
        return bool(self.error) or repr(self.value) != repr(self.was)  # True equals 1

    def read(self, data: Mapping[str, Any]) -> Any:
        raise NotImplementedError

    def walk(self) -> Iterator["Field"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def mark_left_out(self, given: Any) -> None:
        """Mark the fields below this one that `given` lacks."""
        present = dict(enumerate(given)) if isinstance(given, list) else given if isinstance(given, dict) else {}
        for child in self.children:
            child.is_left_out = child.key not in present
            child.mark_left_out(present.get(child.key))

    def locate(self, path: str) -> tuple["Field", list[str]]:
        """The innermost field that a dotted path names, and the whole path in the words of the page."""
        for child in sorted(self.children, key=lambda child: -len(str(child.key))):  # a key can hold a dot
            if path and f"{path}.".startswith(f"{child.key}."):
                field, names = child.locate(path[len(str(child.key)) + 1 :])
                return field, [child.label, *names]
        steps = filter(None, path.split("."))
        return self, [f"Item {int(step) + 1}" if re.fullmatch("[0-9]{1,6}", step) else step for step in steps]


class Group(Field):
    widget = "group"

    def __init__(self, shape: Shape, value: Any, was: Any, name: str, key: str | int) -> None:
        super().__init__(shape, value, was, name, key)
        self.is_list = isinstance(value, list)
        self.can_resize = self.is_list and "prefixItems" not in shape.schema

    @cached_property
    def children(self) -> list[Field]:
        shape, value, was = self.shape, self.value, self.was
        before: dict[Any, Any] = was if isinstance(was, dict) else {}
        if self.is_list and isinstance(was, list):
            pairs = matched(was, value, Budget(STEPS // 10))
            before = {now: was[then] for then, now in pairs if then is not None}
        keys: list[Any] = list(range(len(value))) if self.is_list else shape.keys_of(value)
        children = [
            _field_for(shape.child(key, value[key]), value[key], before.get(key, ABSENT), f"{self.name}-{index}", key)
            for index, key in enumerate(keys)
        ]
        if not self.is_list:
            for child, label in zip(children, shape.names_of(value).values(), strict=True):
                child.label = label
        return children

    def fits_a_page(self) -> bool:
        """Whether the form is small enough to show. It stops building fields as soon as it knows."""
        sizes = accumulate(field.size for field in self.walk())
        return len(self.value) <= MAX_FIELDS and all(size <= MAX_FIELDS for size in sizes)

    def read(self, data: Mapping[str, Any]) -> Any:
        """Also adds or removes the item whose button was pressed."""
        if self.shape.nullable and data.get("clear") == self.name:
            return None
        values = {child: child.read(data) for child in self.children}
        if not self.is_list:
            return self.value | {child.key: value for child, value in values.items()}  # keeps the order of the keys
        items = [value for child, value in values.items() if data.get("remove") != child.name]
        if data.get("add") == self.name:
            items.append(self.shape.child(len(items), None).blank())
        return items


class Unset(Field):
    """An object or a list that has no value. It gets fields once the person asks to set it."""

    widget = "unset"

    def read(self, data: Mapping[str, Any]) -> Any:
        return self.shape.outline() if data.get("add") == self.name else None


class Input(Field):
    def __init__(self, shape: Shape, value: Any, was: Any, name: str, key: str | int) -> None:
        super().__init__(shape, value, was, name, key)
        self.is_json = shape.type in (Type.JSON, Type.OBJECT, Type.ARRAY) or isinstance(value, dict | list)
        self.text = self._initial = self._as_text(value)
        self.widget = "textarea" if self.is_json or re.search(rf"[\r\n]|.{{{LONG_LINE}}}", self.text) else "input"
        self.readings: dict[str, str] = {}

    @property
    def size(self) -> int:
        return super().size + hidden.count(self.text) // PARTS_A_FIELD

    @property
    def rows(self) -> int:
        return min(max(self.text.count("\n") + 1, len(self.text) // 40 + 1, 2), 16)

    def read(self, data: Mapping[str, Any]) -> Any:
        self.text = data.get(self.name, self._initial)
        # A browser rewrites line endings and NUL, so what was not touched is taken from the draft, not the form.
        if _as_sent(self.text) == _as_sent(self._initial):
            self.text = self._initial
            return self.value
        try:
            return self._parse(with_newlines(self.text), data.get(f"{self.name}-meant", ""))
        except Unreadable as problem:
            self.error, self.readings = str(problem), problem.readings
            return self.value

    def _as_text(self, value: Any) -> str:
        if self.is_json:
            return indented(value)
        if value is None:
            return ""
        return plain(self.shape.readable(value), self.shape.name)

    def _parse(self, text: str, meant: str) -> Any:
        if self.shape.nullable and not text.strip():
            return None
        if self.is_json:
            return read_json(text)
        if self.shape.type in _NUMBERS:
            return _stored(parsers.number(text, meant, self.currency), self.shape.type)
        if self.shape.type == Type.DATE:
            return parsers.day(text, meant).isoformat()
        if self.shape.type == Type.DATE_TIME:
            return _moment(text, meant, self._initial)
        only_crlf = 0 < self._initial.count("\r\n") == self._initial.count("\n")
        return text.replace("\n", "\r\n") if only_crlf else text


class Select(Field):
    widget = "select"

    def __init__(self, shape: Shape, value: Any, was: Any, name: str, key: str | int) -> None:
        super().__init__(shape, value, was, name, key)
        self.text = json.dumps(value)

    @property
    def size(self) -> int:
        return super().size + len(self._choices) // PARTS_A_FIELD + sum(map(len, self._choices)) // 2000

    @property
    def options(self) -> list[tuple[str, str]]:
        return [(text, in_words(choice, self.shape.name)) for text, choice in self._choices.items()]

    @cached_property
    def _choices(self) -> dict[str, Any]:
        return {json.dumps(choice): choice for choice in [*self.shape.choices, self.value]}

    def read(self, data: Mapping[str, Any]) -> Any:
        self.text = data.get(self.name, self.text)
        if self.text not in self._choices:
            self.error = "Choose one from the list."
        return self._choices.get(self.text, self.value)


def _field_for(shape: Shape, value: Any, was: Any, name: str, key: str | int) -> Field:
    if value is None and shape.type in (Type.OBJECT, Type.ARRAY):
        return Unset(shape, value, was, name, key)
    is_container = (shape.type, type(value)) in ((Type.OBJECT, dict), (Type.ARRAY, list))
    if is_container and len(value) <= MAX_ITEMS and value != {}:
        return Group(shape, value, was, name, key)
    return (Select if shape.type in (Type.CHOICE, Type.BOOLEAN) else Input)(shape, value, was, name, key)


def _as_sent(text: str) -> str:
    return with_newlines(text).replace("\0", "\N{REPLACEMENT CHARACTER}")


def _stored(number: Decimal, type: Type) -> Any:
    if type == Type.DECIMAL:
        return f"{number:f}"
    if type == Type.NUMBER:
        if isinstance(exact := canonical.loads(f"{number:f}"), Decimal):  # which would be stored as text
            raise Unreadable("This has more digits than the tool's number can hold. Round it to 15 digits.")
        return exact
    if number != int(number):
        raise Unreadable("Enter a whole number.")
    return int(number)


def _moment(text: str, meant: str, before: str) -> str:
    moment = parsers.moment(text, meant)
    if not moment.tzinfo and re.search(r"(Z|[+-]\d\d:\d\d)$", before):
        raise Unreadable("Add the time zone at the end, such as Z for UTC, or +01:00.")
    return moment.isoformat()
