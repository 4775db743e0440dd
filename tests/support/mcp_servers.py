"""Starts and stops the server in mcp_shop.py, and reads what it was called with."""

import json
import os
import signal
import subprocess
import sys
from copy import copy
from pathlib import Path

from agents import Agent, MCPServer
from tests.support.ports import free_port, is_open
from tests.support.waiting import eventually

SCRIPT = Path(__file__).with_name("mcp_shop.py")
TOKEN = "tok-0123456789"


class Shop:
    def __init__(self, folder, over):
        self.folder, self.port, self.process = folder, free_port(), None
        self.command = [sys.executable, str(SCRIPT), str(folder)]
        self.url = f"http://127.0.0.1:{self.port}/mcp"
        stdio = {"command": self.command, "env": {"SHOP_TOKEN": TOKEN}}
        http = {"url": self.url, "headers": {"Authorization": f"Bearer {TOKEN}"}}
        self.server = MCPServer("shop", read_only=["find"], **(stdio if over == "stdio" else http))

    def come_back(self):
        (self.folder / "away").unlink(missing_ok=True)
        if self.server.url and not (self.process and self.process.poll() is None and is_open(self.port)):
            self.stop()
            self.process = subprocess.Popen([*self.command, str(self.port)])
            eventually(lambda: is_open(self.port))

    def go_away(self):
        (self.folder / "away").touch()
        self.stop()

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()
        elif self.server.command and (session := self.server.connection._session) and not session.is_closed:
            os.kill(self.server.connection.call(session, "find", {"number": "process"})["id"], signal.SIGKILL)
            eventually(lambda: session.is_closed)

    def lists(self, *tools):
        listed = [{"name": name, "inputSchema": schema} for name, schema in tools]
        (self.folder / "tools.json").write_text(json.dumps(listed))

    def having(self, **options):
        """The same process, with other options."""
        vars(server := copy(self.server)).update(options)
        return server

    def clerk(self, **options):
        return Agent("clerk", tools=[self.having(**options)])

    @property
    def effects(self):
        calls = map(json.loads, (self.folder / "calls").read_text().splitlines())
        return [arguments for name, arguments in calls if name != "find"]
