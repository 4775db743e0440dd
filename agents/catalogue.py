"""The registered agents' tools, and the calls in runs' journals, for the rule editor."""

import json
from collections.abc import Iterator

from agents import registry
from agents.engine import store
from agents.engine.events import EventType
from agents.engine.mcp_tools import names_for
from agents.models import Run
from agents.patterns.base import Pattern
from agents.tools.questions import ask_human
from approvals.policy.catalogue import KnownTool, PastCall, newest_first
from approvals.policy.verdicts import Facts

RECENT_RUNS = 20


class RunCatalogue:
    def tools(self) -> Iterator[KnownTool]:
        for agent in registry.registered.values():
            for tool in dict.fromkeys(tool for member in agent.walk() for tool in member.tools.values()):
                if tool is not ask_human:
                    signature = tool.signature
                    yield KnownTool(tool.name, agent.name, signature.description, signature.schema, tool.needs_approval)
            yield from _from_servers(agent)

    def calls(self) -> Iterator[PastCall]:
        tools = list(self.tools())
        # A tool that has gone is taken to have needed approval, as tools do by default.
        free = {(tool.agent, tool.name) for tool in tools if not tool.needs_approval}
        schemas = {(tool.agent, tool.name): json.dumps(tool.schema) for tool in tools}
        # A retry holds the calls of the run that failed, so that run is left out.
        for runs in newest_first(Run.objects.filter(retry=None).only("agent", "context", "starters", "number")):
            batch = {run.pk: run for run in runs}
            proposed = store.of_type(batch, EventType.CALL_PROPOSED)
            started = {(run_id, event.address.step) for run_id, event in store.of_type(batch, EventType.TOOL_STARTED)}
            for run_id, event in sorted(proposed, key=lambda found: (found[1].at, found[1].seq), reverse=True):
                run, data = batch[run_id], event.data
                if data["arguments"] is not None and data["tool"] != ask_human.name:
                    schema = schemas.get((run.agent, data["tool"]), "{}")
                    facts = Facts(data["tool"], data["arguments"], run.context, run.agent, run.starters, schema)
                    gated = (run.agent, facts.tool) not in free
                    has_started = (run_id, event.address.step) in started
                    yield PastCall(data["call"], facts, gated, event.at, run.get_absolute_url(), has_started)


def _from_servers(top: Pattern) -> Iterator[KnownTool]:
    """The MCP tools that recent runs listed, so that a page starts no server. Before any run, those named in code."""
    if not (servers := [(agent.name, server) for agent in top.walk() for server in agent.servers.values()]):
        return
    recent = list(Run.objects.filter(agent=top.name).order_by("-number").values_list("pk", flat=True)[:RECENT_RUNS])
    lists = sorted((event for _, event in store.of_type(recent, EventType.TOOLS_LISTED)), key=lambda event: event.at)
    newest = {(event.address.path[-1], event.data["server"]): event.data["tools"] for event in lists}
    found = {}
    for agent, server in servers:
        named = names_for(server, {*(server.only or ()), *server.read_only, *server.idempotent})
        unlisted = [
            {"name": name, "name_on_server": own, "description": "", "schema": {}} for own, name in named.items()
        ]
        for tool in newest.get((agent, server.name), unlisted):
            if server.offers(tool["name_on_server"]):
                gated = tool["name_on_server"] not in server.read_only
                found[tool["name"], gated] = KnownTool(
                    tool["name"], top.name, tool["description"], tool["schema"], gated
                )
    yield from found.values()
