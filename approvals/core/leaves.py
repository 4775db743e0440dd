"""The single values in some JSON, each with its path. Needs no Django."""

from collections.abc import Iterator
from typing import Any

from approvals.core.display.bulk import NotGiven

Path = tuple[str | int, ...]

MAX_PATH = 200
"""The longest dotted path that is sure to be whole."""


def leaves(data: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Yields each value with the keys and positions that lead to it. A nested empty list or object is a value too."""
    if isinstance(data, NotGiven):
        yield from ((inner, NotGiven(default)) for inner, default in leaves(data.default, path))
    elif isinstance(data, dict | list) and (data or not path):
        for key, item in data.items() if isinstance(data, dict) else enumerate(data):
            yield from leaves(item, (*path, key))
    else:
        yield path, data


def last_key(path: Path) -> str:
    """The name of the value at `path`. An item of a list has the name of its list."""
    return next(key for key in reversed(path) if isinstance(key, str))


def dotted(path: Path) -> str:
    """A huge key is cut, since it would be copied for each value under it. The result is still over MAX_PATH."""
    return ".".join([str(key)[: MAX_PATH + 1] for key in path])
