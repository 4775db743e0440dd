"""An MCP server's list of tools as tools of ours: their names, their schemas, and the reading of their arguments."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from agents.tools import arguments
from agents.tools.arguments import Arguments
from agents.tools.definition import Tool
from agents.tools.errors import DefinitionError, InvalidArguments, NotSent
from agents.tools.mcp.server import MCPServer
from agents.tools.signature import Schema, Signature, portable
from approvals.calls.schemas import check_arguments, check_schema
from approvals.core import canonical
from approvals.core.budget import Budget
from approvals.core.errors import Invalid
from approvals.core.secret_values import MARK, masked, masked_data
from approvals.core.text import clipped, storable

if TYPE_CHECKING:
    from agents.tools.mcp.connection import Session

MAX_NAME = 64
MAX_DESCRIPTION = 4000
MAX_SCHEMA = 50_000
MAX_SUBSCHEMAS = 5000
MAX_OFFERED = 500
MAX_LIST = 1_000_000
RESERVED = ("ask_human", "final_answer")
OPEN_SCHEMA_KEYWORDS = {
    "additionalProperties",
    "unevaluatedProperties",
    "patternProperties",
    "allOf",
    "anyOf",
    "oneOf",
    "$ref",
    "if",
}
"""With one of these, a schema may mean to take more than its `properties`."""
GONE = "its server no longer offers it"


@dataclass(frozen=True)
class Definition:
    """One tool, as the journal keeps it."""

    name: str
    name_on_server: str
    description: str
    schema: Schema
    result_schema: Schema
    is_gone: bool = False

    @property
    def fingerprint(self) -> str:
        return canonical.digest([self.name_on_server, self.schema, self.is_gone])


class _SchemaSignature(Signature):
    """A signature that is built from a JSON Schema, and not from a function's annotations."""

    def __init__(self, definition: Definition) -> None:
        self.name, self.call_parameter, self.returns = definition.name, None, Any
        self.offer = {}
        self.define(definition)

    def define(self, definition: Definition) -> None:
        self.definition, self.description = definition, definition.description
        self.schema = {"properties": {}} | definition.schema
        self.annotations = dict.fromkeys(self.schema["properties"], Any)
        # A reviewer would trust an argument such as `dry_run` that the server then ignores.
        declared = definition.schema.get("properties")
        if declared is not None and OPEN_SCHEMA_KEYWORDS.isdisjoint(self.schema) and not self._requires_others():
            self.schema["additionalProperties"] = False
        parameters = portable({"properties": {}} | definition.schema)
        parameters.pop("$schema", None)  # some model servers refuse it
        # In place, since the agent that is at work holds it for its next request.
        self.offer.update(name=self.name, description=self.description, parameters=parameters)

    def read(self, text: str, given: str = "") -> Arguments:
        if self.definition.is_gone:
            raise InvalidArguments(GONE)
        sent = arguments.parse(text)
        if repr(json.loads(text)) != repr(sent):  # `parse` keeps as a Decimal what a float would round
            raise InvalidArguments("a number has more digits than can be sent exactly. Round it to 15")
        self._check(sent)
        if (filled := self._defaults() | sent) != sent:
            with suppress(InvalidArguments):  # a default need not fit its own schema
                self._check(filled)
                sent = filled
        return arguments.to_arguments({key: arguments.encode(value, value, value) for key, value in sent.items()})

    def load(self, text: str, given: str = "") -> dict[str, Any]:
        return arguments.parse(text)

    def _requires_others(self) -> bool:
        required = self.schema.get("required")
        return isinstance(required, list) and not self.schema["properties"].keys() >= set(required)

    def _defaults(self) -> dict[str, Any]:
        """The defaults to show and send. Null is left out, since a server may take it as an order to clear a value."""
        found = {key: each.get("default") for key, each in self.schema["properties"].items() if isinstance(each, dict)}
        return {key: value for key, value in found.items() if value is not None and MARK not in str(value)}

    def _check(self, values: dict[str, Any]) -> None:
        try:
            check_arguments(values, self.schema)
        except Invalid as error:
            message = str(error) if error.fields else "the server's schema cannot check them within its limits"
            raise InvalidArguments(message, error.fields) from None


class MCPTool(Tool[..., Any]):
    """A server's tool, made for one agent on each replay. The author decides whether it needs approval."""

    signature: _SchemaSignature

    def __init__(self, server: MCPServer, path: tuple[str, ...], definition: Definition) -> None:
        self.server, self.path, self.name = server, path, definition.name
        self.read_only = definition.name_on_server in server.read_only
        self.idempotent = definition.name_on_server in server.idempotent
        self.credentials, self.returns = server.credentials, None
        self.schemas = definition.schema, definition.result_schema
        self.signature, self.fingerprint = _SchemaSignature(definition), definition.fingerprint
        self.session: Session | None = None
        """The session in which the server last confirmed the schema. A call is sent in no other."""

        def call(**values: Any) -> Any:
            if not self.session:
                raise NotSent(f"the MCP server {server.name} had not confirmed the tool")
            return server.connection.call(self.session, definition.name_on_server, values)

        self.function = call

    def redefine(self, definition: Definition) -> None:
        self.signature.define(definition)
        self.fingerprint = definition.fingerprint

    def definition_in(self, listed: Iterable[Mapping[str, Any]]) -> Definition:
        """This tool's definition in a newer listing. If that cannot be used, the tool counts as gone."""
        known = self.signature.definition
        if found := next((each for each in listed if each["name"] == known.name_on_server), None):
            with suppress(DefinitionError):
                return _definition(self.server, self.name, found)
        return replace(known, description=f"Do not call this: {GONE}.", is_gone=True)


@dataclass(frozen=True)
class Listing:
    definitions: list[Definition]
    left_out: list[str]
    """A sentence for each tool that cannot be used."""
    misspelt: list[str]
    """A sentence for each name in `read_only` or `idempotent` that the server lacks. Such a slip grants nothing."""


def read_listing(server: MCPServer, listed: Sequence[Mapping[str, Any]]) -> Listing:
    """Turns a server's list of tools into definitions. Raises DefinitionError if the agent cannot work with it."""
    by_name = {each["name"]: each for each in reversed(listed)}

    def lacking(option: str, names: Iterable[str]) -> list[str]:
        known = clipped(storable(masked(", ".join(sorted(by_name)), server.credentials)), 500) or "none"
        return [
            f"`{option}` of {server!r} names {name!r}, which it lacks. Its own names are: {known}."
            for name in names
            if name not in by_name
        ]

    if missing := lacking("only", server.only or ()):
        raise DefinitionError(missing[0])
    wanted = sorted(filter(server.offers, by_name))
    too_much = f"{server!r} offers over {MAX_OFFERED} tools, or {MAX_LIST:,} characters. Choose some with `only`."
    if len(wanted) > MAX_OFFERED:
        raise DefinitionError(too_much)
    definitions, left_out, size = [], [], 0
    for name_on_server, name in names_for(server, wanted).items():
        try:
            definitions.append(_definition(server, name, by_name[name_on_server]))
        except DefinitionError as error:
            left_out.append(f"{name} is left out. {error}")
        else:
            if (size := size + len(canonical.dumps(vars(definitions[-1])))) > MAX_LIST:
                raise DefinitionError(too_much)
    misspelt = lacking("read_only", server.read_only) + lacking("idempotent", server.idempotent)
    return Listing(definitions, left_out, misspelt)


def names_for(server: MCPServer, tools: Iterable[str]) -> dict[str, str]:
    """Maps a server's tool names to names that every model accepts. A changed name never displaces an unchanged one."""
    plain = {tool: re.sub(r"[^A-Za-z0-9_-]", "_", f"{server.name}_{tool}") for tool in tools}
    uses, names = Counter(plain.values()), {}
    for tool, name in plain.items():
        is_usable = len(name) <= MAX_NAME and (uses[name] == 1 or name == f"{server.name}_{tool}")
        names[tool] = name if is_usable else f"{name[: MAX_NAME - 9]}_{canonical.digest(ascii(tool))[:8]}"
    return names


def require_distinct(agent: str, own: Iterable[str], from_servers: Iterable[str]) -> None:
    for name, count in Counter([*{*RESERVED, *own}, *from_servers]).items():
        if count > 1:
            advice = "Rename its MCP server, or leave the tool out with `only`."
            raise DefinitionError(f"Agent {agent!r} would have two tools named {name!r}. {advice}")


def _definition(server: MCPServer, name: str, listed: Mapping[str, Any]) -> Definition:
    """Raises DefinitionError, which says why the tool cannot be used."""
    try:
        listed = masked_data(canonical.loads(canonical.dumps_in_order(listed)), server.credentials)
    except ValueError:
        raise DefinitionError("Its definition is not plain JSON, or is nested too deeply.") from None
    # A planner reads it inside <tools>, in its system prompt, and it must not be able to end that section.
    description = clipped(storable(listed["description"] or "").strip(), MAX_DESCRIPTION).replace("</", "<\\/")
    schema, result_schema = listed["input_schema"], listed["output_schema"] or {}
    _require_usable(schema)
    try:
        _require_usable(result_schema)
    except DefinitionError:  # it only tells a plan's writer what to expect
        result_schema = {}
    return Definition(name, listed["name"], description, schema, result_schema)


def _require_usable(schema: Schema) -> None:
    too_large = f"Its schema is over {MAX_SCHEMA:,} characters, or its references cannot be written out."
    if len(canonical.dumps(schema)) > MAX_SCHEMA:
        raise DefinitionError(too_large)
    try:
        check_schema(schema)
        written_out = canonical.dumps(portable(schema, Budget(MAX_SUBSCHEMAS)))
    except Invalid as error:
        raise DefinitionError(storable(str(error))) from None
    except Exception:
        raise DefinitionError(too_large) from None
    if len(written_out) > 2 * MAX_SCHEMA:
        raise DefinitionError(too_large)
