"""What the rule editor needs from whoever makes calls: the tools that exist, and the calls that were made."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, Protocol

from approvals.policy.verdicts import Facts

MAX_DEPTH = 4


@dataclass(frozen=True)
class KnownTool:
    name: str
    agent: str
    description: str
    schema: dict[str, Any]
    needs_approval: bool
    """Before rules have their say."""

    @cached_property
    def fields(self) -> dict[str, dict[str, Any]]:
        """The JSON Schema of each value that a condition can name, by its field: `args.order.total`."""
        return dict(self._leaves("args", self.schema, 0))

    def _leaves(self, path: str, schema: Any, depth: int) -> Iterator[tuple[str, dict[str, Any]]]:
        if not isinstance(schema, dict) or depth > MAX_DEPTH * 4 or path.count(".") > MAX_DEPTH:
            return
        if "$ref" in schema:
            below = [(path, self.schema.get("$defs", {}).get(str(schema["$ref"]).rpartition("/")[2]))]
        elif isinstance(schema.get("properties"), dict):
            below = [(f"{path}.{name}", inner) for name, inner in schema["properties"].items()]
        elif "items" in schema:  # a condition looks through lists
            below = [(path, schema["items"])]
        else:
            below = [(path, option) for option in reversed(schema.get("anyOf") or schema.get("oneOf") or [])]
        if not below and path != "args":
            yield path, schema
        for inner_path, inner in below:
            yield from self._leaves(inner_path, inner, depth + 1)


@dataclass(frozen=True)
class PastCall:
    id: str
    facts: Facts
    """With the arguments as they were proposed."""
    needs_approval: bool
    at: datetime
    link: str


class Catalogue(Protocol):
    def tools(self) -> Iterable[KnownTool]: ...

    def calls(self) -> Iterable[PastCall]:
        """Newest first, and read lazily."""


registered: list[Catalogue] = []


def known_tools() -> list[KnownTool]:
    """One for each agent that has a tool of that name."""
    return sorted((tool for catalogue in registered for tool in catalogue.tools()), key=lambda tool: tool.name)
