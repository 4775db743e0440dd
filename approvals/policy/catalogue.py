"""What the rule editor needs from whoever makes calls: the tools that exist, and the calls that were made."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, Protocol, TypeVar

from django.db.models import Model, QuerySet

from approvals.core.budget import Budget, Spent
from approvals.core.json_schema import Schema, SchemaReader
from approvals.policy.verdicts import Facts

M = TypeVar("M", bound=Model)
Leaf = tuple[str, Schema, bool]
"""A field, its schema, and whether it is inside a list."""

ROWS_AT_ONCE = 200
MAX_DEPTH = 4
MAX_VISITS = 10_000
"""The limit on listing a tool's fields. A recursive schema has more than anyone could choose from."""


@dataclass(frozen=True)
class KnownTool:
    name: str
    agent: str
    description: str
    schema: dict[str, Any]
    needs_approval: bool
    """The tool's own default, which rules can override."""

    @cached_property
    def fields(self) -> dict[str, Schema]:
        """The JSON Schema of each value that a condition can name, by its field: `args.order.total`."""
        found: dict[str, Schema] = {}
        for path, form, _ in self._leaves:
            if path != "args" and (path not in found or found[path].get("type") == "null"):
                found[path] = form
        return found

    @cached_property
    def lists(self) -> set[str]:
        """The fields that are a list, or inside one."""
        return {path for path, form, is_in_list in self._leaves if is_in_list or form.get("type") == "array"}

    @cached_property
    def _leaves(self) -> list[Leaf]:
        found = []
        with suppress(Spent):
            for leaf in _leaves(SchemaReader(self.schema), "args", self.schema, 0, Budget(MAX_VISITS)):
                found.append(leaf)
        return found


def _leaves(reader: SchemaReader, path: str, schema: Any, lists: int, budget: Budget) -> Iterator[Leaf]:
    budget.spend(1 + len(path) // 200)
    if max(path.count("."), lists) > MAX_DEPTH:
        return
    for form in reader.forms(schema):
        if form.get("properties"):
            for name, inner in form["properties"].items():
                yield from _leaves(reader, f"{path}.{name}", inner, lists, budget)
        elif isinstance(form.get("items"), dict):  # a condition looks through lists
            yield from _leaves(reader, path, form["items"], lists + 1, budget)
        else:
            yield path, form, lists > 0


@dataclass(frozen=True)
class PastCall:
    id: str
    facts: Facts
    """With the arguments as they were proposed."""
    needs_approval: bool
    at: datetime
    link: str
    has_started: bool = False
    """Whether a run has started it. For an outside agent's call, its request says so."""


class Catalogue(Protocol):
    def tools(self) -> Iterable[KnownTool]: ...

    def calls(self) -> Iterable[PastCall]:
        """Newest first, and read lazily."""


registered: list[Catalogue] = []


def newest_first(rows: QuerySet[M]) -> Iterator[list[M]]:
    """Yields batches by descending `number`. Through a pooler, `.iterator()` would fetch the whole history at once."""
    remaining = rows = rows.order_by("-number")
    while batch := list(remaining[:ROWS_AT_ONCE]):
        yield batch
        remaining = rows.filter(number__lt=batch[-1].serializable_value("number"))


def known_tools() -> list[KnownTool]:
    """All tools, sorted by name. A tool that several agents have is listed once for each."""
    return sorted((tool for catalogue in registered for tool in catalogue.tools()), key=lambda tool: tool.name)
