"""`MCPServer`: where a server is, and what the author says of its tools. Declaring one contacts nothing."""

import base64
import importlib.util
import os
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING
from urllib.parse import unquote, unquote_plus, urlsplit

from agents.tools.definition import NAME
from agents.tools.errors import DefinitionError
from approvals.core.secret_values import Secrets

if TYPE_CHECKING:
    from agents.tools.mcp.connection import Connection

MAX_NAME = 32
HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
HEADER_VALUE = re.compile(r"([!-~]([ -~]*[!-~])?)?")
USER_AND_PASSWORD = re.compile(r"://([^\s:/@]*)(?::([^\s/]*))?@")
LONG_WORD = re.compile(r"[^/]{20,}")


class MCPServer:
    """Put it among an agent's `tools`. Each of its tools needs approval, unless `read_only` lists it."""

    def __init__(
        self,
        name: str,
        *,
        command: Sequence[str | os.PathLike[str]] | None = None,
        env: Mapping[str, str] | None = None,
        url: str | None = None,
        headers: Mapping[str, str] | None = None,
        only: Sequence[str] | None = None,
        read_only: Sequence[str] = (),
        idempotent: Sequence[str] = (),
        timeout: float = 300,
    ) -> None:
        if not isinstance(name, str) or not NAME.fullmatch(name) or len(name) > MAX_NAME:
            raise DefinitionError(f"An MCP server needs a name of at most {MAX_NAME} ASCII letters, digits, _ or -.")
        self.name = name
        if not importlib.util.find_spec("mcp"):
            raise DefinitionError(f"{self!r} needs the extra `mcp`. Run `pip install '.[mcp]'` in Sayso's folder.")
        if (command is None) == (url is None):
            raise DefinitionError(f"{self!r} needs either `command` or `url`.")
        if (env and command is None) or (headers and url is None):
            raise DefinitionError(f"{self!r} takes `env` only with `command`, and `headers` only with `url`.")
        self.command = [] if command is None else self._list("command", command)
        self.env, self.headers = self._texts("env", env), self._texts("headers", headers)
        self.url = url or ""
        self.only = None if only is None else self._list("only", only)
        self.read_only, self.idempotent = self._list("read_only", read_only), self._list("idempotent", idempotent)
        self.timeout = timeout
        self._check()
        self.credentials = Secrets({str(number): each for number, each in enumerate(self._credentials())})
        """The logs mask these for as long as this object exists."""
        self._connections: dict[int, Connection] = {}
        self._connecting = threading.Lock()

    def __repr__(self) -> str:
        return f"MCPServer({self.name!r})"

    @property
    def connection(self) -> "Connection":
        """This process's connection. A forked process lacks its parent's thread, and must not use its pipes."""
        from agents.tools.mcp.connection import Connection

        with self._connecting:
            if os.getpid() not in self._connections:
                self._connections[os.getpid()] = Connection(self)
            return self._connections[os.getpid()]

    def offers(self, tool: str) -> bool:
        return self.only is None or tool in self.only

    def _list(self, option: str, items: object) -> list[str]:
        # In a string, `"read" in read_only` would be true of "read_file" too.
        kinds = list | tuple if option == "command" else list | tuple | set | frozenset
        if not isinstance(items, kinds) or not all(isinstance(each, str | os.PathLike) for each in items):
            raise DefinitionError(f"`{option}` of {self!r} must be a list of strings.")
        if not items and option in ("command", "only"):
            raise DefinitionError(f"`{option}` of {self!r} is empty.")
        return [os.fspath(each) for each in items]

    def _texts(self, option: str, given: Mapping[str, str] | None) -> dict[str, str]:
        if not isinstance(given, Mapping | None):
            raise DefinitionError(f"`{option}` of {self!r} must be a dict.")
        for key, value in (given or {}).items():
            if not isinstance(key, str) or not isinstance(value, str):
                raise DefinitionError(f"{key!r} in `{option}` of {self!r} must be a string. Is its variable set?")
        return dict(given or {})

    def _check(self) -> None:
        """Checks the options. No message quotes a value, since any may be a credential."""
        if isinstance(self.timeout, bool) or not (isinstance(self.timeout, int | float) and 0 < self.timeout <= 86_400):
            raise DefinitionError(f"`timeout` of {self!r} must be in seconds, above zero and at most a day.")
        if not all(HEADER_NAME.fullmatch(key) and HEADER_VALUE.fullmatch(text) for key, text in self.headers.items()):
            raise DefinitionError(f"Each of the `headers` of {self!r} must be one line of ASCII, with no outer spaces.")
        if not self.command and not _is_address(self.url):
            raise DefinitionError(f"`url` of {self!r} must be an address such as https://mcp.example.com/mcp.")

    def _credentials(self) -> Iterator[str]:
        """Every value that may be a credential, and each part that a server might quote, such as a bearer token."""
        yield from self.env.values()
        for value in self.headers.values():
            yield from (value, *re.split(r"[ ;,=]", value))
        address = urlsplit(self.url)
        yield from LONG_WORD.findall(address.path)
        for pair in address.query.split("&"):
            yield from (value := pair.partition("=")[2] or pair, unquote_plus(value))
        for user, password in USER_AND_PASSWORD.findall(" ".join([self.url, *self.command, *self.env.values()])):
            yield from (password or user, unquote(password or user))
            yield base64.b64encode(unquote(f"{user}:{password}").encode()).decode()


def _is_address(url: object) -> bool:
    if not isinstance(url, str) or re.search(r"\s", url):
        return False
    try:
        address = urlsplit(url)
        return address.scheme in ("http", "https") and bool(address.hostname) and address.port != 0
    except ValueError:
        return False
