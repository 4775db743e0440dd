"""The check of each MCP server that an agent has. It lists the server's tools, and calls none."""

from collections.abc import Sequence

from agents import MCPServer, registry
from agents.engine.mcp_tools import read_listing, require_distinct
from agents.patterns.base import Pattern
from agents.tools.errors import DefinitionError, ServerUnavailable
from hitl_project.doctor.findings import Finding, failed, note, ok


def servers_in_use() -> dict[MCPServer, list[Pattern]]:
    found: dict[MCPServer, list[Pattern]] = {}
    for agent in dict.fromkeys(agent for top in registry.registered.values() for agent in top.walk()):
        for server in agent.servers.values():
            found.setdefault(server, []).append(agent)
    return found


def tools_of(server: MCPServer, agents: Sequence[Pattern], seen: dict[Pattern, list[str]]) -> Finding:
    """`seen` gathers the names that each agent gets from its servers, since two of those can collide too."""
    try:
        listing = read_listing(server, server.connection.list_tools()[1])
        for agent in agents:
            seen.setdefault(agent, []).extend(each.name for each in listing.definitions)
            require_distinct(agent.name, agent.tools, seen[agent])
    except (ServerUnavailable, DefinitionError) as error:
        return failed(str(error))
    if listing.misspelt:
        return failed(" ".join(listing.misspelt))
    count = len(listing.definitions)
    gated = sum(each.name_on_server not in server.read_only for each in listing.definitions)
    found = f"It offers {count} tool{'s' * (count != 1)}, with approval needed for {gated}. None was called."
    return note(" ".join([found, *listing.left_out])) if listing.left_out or not count else ok(found)
