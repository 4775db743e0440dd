"""The official MCP client, set up as the manual says, with the gateway between it and the shop's server."""

import json
import os
import shutil
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult

from support.docs import examples

BIN = Path(sys.executable).parent


class Assistant:
    def __init__(self, portal, client, folder):
        self._portal, self.client, self.folder, self.progress = portal, client, folder, []

    def do(self, function, *args, **kwargs):
        return self._portal.start_task_soon(partial(function, *args, **kwargs))

    def call(self, tool="refund", timeout=60, **arguments):
        async def note(*progress):
            self.progress.append(progress)

        return self.do(self.client.call_tool, tool, arguments, read_timeout_seconds=timeout, progress_callback=note)

    def sync(self):
        """The gateway has read all that was sent before this."""
        return self.do(self.client.read_resource, "shop://environment").result(60).contents[0].text

    @property
    def ledger(self):
        return (self.folder / "ledger").read_text().splitlines()

    def reset(self):
        self.progress.clear()
        (self.folder / "ledger").write_text("")
        (self.folder / "hold").unlink(missing_ok=True)


@contextmanager
def assistant_in(folder, url, token, *flags, mode="auto"):
    async def give_card(context, params):
        return ElicitResult(action="accept", content={"number": "4242"})

    [configuration] = examples("docs/mcp.md", "json")
    shop = json.loads(configuration.replace("https://sayso.example.com", url).replace('"TOKEN"', f'"{token}"'))
    shop = shop["mcpServers"]["shop"]
    env = shop["env"] | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "OTEL_SDK_DISABLED": "true"}
    shutil.copy(Path(__file__).with_name("shop_server.py"), folder)
    command = StdioServerParameters(command=shop["command"], args=[*flags, *shop["args"]], env=env, cwd=folder)
    client = Client(command, mode=mode, elicitation_callback=give_card)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):
        assistant = Assistant(portal, client, folder)
        assistant.tools = assistant.do(client.list_tools).result(60).tools
        assistant.reset()
        yield assistant


def text(call):
    return "\n".join(block.text for block in call.result(60).content)
