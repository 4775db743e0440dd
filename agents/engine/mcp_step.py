"""A run's contact with MCP servers. What they list is journalled without an address, so replay needs no server."""

import logging
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from agents.engine import lease
from agents.engine.events import Address, Event, EventType
from agents.engine.exceptions import HandOver, Waiting
from agents.engine.journal import Journal
from agents.engine.mcp_tools import Definition, MCPTool, read_listing, require_distinct
from agents.engine.model_step import BACKOFF, MAX_OUTAGE, sit_out_back_off
from agents.models import WaitingOn
from agents.patterns.base import Pattern
from agents.patterns.context import RunFailed
from agents.tools.definition import AnyTool
from agents.tools.errors import DefinitionError, ServerUnavailable
from agents.tools.mcp.server import MCPServer

if TYPE_CHECKING:
    from agents.tools.mcp.connection import Session

logger = logging.getLogger(__name__)


def with_server_tools(journal: Journal, address: Address, agent: Pattern) -> Pattern:
    """The agent that starts at `address`, with its servers' tools. It asks each server once in a run."""
    if not agent.servers:
        return agent
    tools: list[AnyTool] = []
    try:
        for server in agent.servers.values():
            if not _listings(journal.of_type(EventType.TOOLS_LISTED), server, address.path):
                listing = read_listing(server, _list_tools(journal, address, server)[1])
                for problem in (*listing.misspelt, *listing.left_out):
                    logger.warning("%s", problem)
                # The same member may be in two branches. A second list would change what the first replays with.
                if not _listings(journal.of_type(EventType.TOOLS_LISTED), server, address.path):
                    _record(journal, EventType.TOOLS_LISTED, server, address.path, listing.definitions)
            events = journal.of_type(EventType.TOOLS_LISTED) + journal.of_type(EventType.TOOLS_CHANGED)
            tools += _recorded_tools(events, server, address.path)
        require_distinct(agent.name, agent.tools, (tool.name for tool in tools))
    except DefinitionError as error:
        raise RunFailed(str(error)) from None
    return agent.with_tools(tools)


def _recorded_tools(events: Iterable[Event], server: MCPServer, path: tuple[str, ...]) -> list[MCPTool]:
    """One server's tools for the agent at `path`, as the journal last recorded them."""
    tools: dict[str, MCPTool] = {}
    for event in _listings(events, server, path):
        for definition in (Definition(**each) for each in event.data["tools"]):
            if definition.name in tools and event.type == EventType.TOOLS_CHANGED:
                tools[definition.name].redefine(definition)
            elif definition.name not in tools and server.offers(definition.name_on_server):
                tools[definition.name] = MCPTool(server, path, definition)
    return list(tools.values())


def tools_of(agents: Sequence[Pattern], events: Sequence[Event]) -> dict[str, AnyTool]:
    """The tools of the last of `agents`, which go from the top down. MCP tools come from `events`, not the server."""
    if not agents:
        return {}
    path, servers = tuple(agent.name for agent in agents), agents[-1].servers.values()
    return agents[-1].tools | {tool.name: tool for server in servers for tool in _recorded_tools(events, server, path)}


def confirm(journal: Journal, address: Address, tool: AnyTool) -> None:
    """Before a call is checked and claimed: its server must answer, and the tool becomes what the server now says."""
    if isinstance(tool, MCPTool):
        tool.session, listed = _list_tools(journal, address, tool.server)
        if (now := tool.definition_in(listed)).fingerprint != tool.fingerprint:
            _record(journal, EventType.TOOLS_CHANGED, tool.server, tool.path, [now])
            tool.redefine(now)


def _listings(events: Iterable[Event], server: MCPServer, path: tuple[str, ...]) -> list[Event]:
    lists = (event for event in events if event.type in (EventType.TOOLS_LISTED, EventType.TOOLS_CHANGED))
    return [event for event in lists if (event.data["server"], event.address.path) == (server.name, path)]


def _record(
    journal: Journal, type: EventType, server: MCPServer, path: tuple[str, ...], definitions: Sequence[Definition]
) -> None:
    journal.add(type, Address(path=path), server=server.name, tools=list(map(vars, definitions)))


def _list_tools(journal: Journal, address: Address, server: MCPServer) -> tuple["Session", list[dict[str, Any]]]:
    """Asks a server for its tools. If it is unavailable, the run is parked and tries again, as it does for a model."""
    if lease.stopping.is_set():
        raise HandOver
    journal.before_user_code(name := f"the MCP server {server.name}")
    # Anything that has happened at this step, such as an approval, has ended the outage before it.
    progress = journal.at(address.step)[-1].seq
    earlier = [
        event
        for event in journal.since_retry(journal.of_type(EventType.SERVER_FAILED))
        if event.data["needed_at"] == address.step and event.seq > progress
    ]
    if earlier and journal.baton:
        sit_out_back_off(journal, earlier[-1])
    try:
        with journal.meanwhile(name):
            return server.connection.list_tools()
    except ServerUnavailable as error:
        reason = str(error)
    waited = sum(event.data["retry_in"] or 0 for event in earlier)
    delay = BACKOFF[min(len(earlier), len(BACKOFF) - 1)] if waited < MAX_OUTAGE else None
    outage = {"server": server.name, "error": reason, "needed_at": address.step, "waited": waited, "retry_in": delay}
    journal.add(EventType.SERVER_FAILED, Address(path=address.path), **outage)
    if delay is None:
        raise RunFailed(f"{reason} It was tried {len(earlier) + 1} times." if earlier else reason)
    raise Waiting(WaitingOn.MODEL, delay)
