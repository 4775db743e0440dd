"""The wrapped server: what is sent to it, and what it says."""

import asyncio
import json
import uuid
from collections.abc import Callable
from contextlib import suppress

from sayso_client._mcp.wire import Id, Message, encode, part, relay

OURS = "sayso-mcp:"


class Server:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin
        assert process.stdout
        self._process, self._input, self._output = process, process.stdin, process.stdout
        self.tools: dict[str, Message] = {}
        self._listings: set[Id] = set()
        self._calls: dict[str, tuple[asyncio.Future[Message], Callable[[Message], None]]] = {}

    def send(self, message: Message) -> None:
        if message.get("method") == "tools/list" and isinstance(message.get("id"), Id):
            self._listings.add(message["id"])
        self._input.write(encode(message))

    async def call(self, params: Message, on_progress: Callable[[Message], None]) -> Message:
        """Under an id of our own, since the client may give up on its id and come back with another."""
        ours, answer = OURS + uuid.uuid4().hex, asyncio.get_running_loop().create_future()
        self._calls[ours] = answer, on_progress
        meta = {**part(params, "_meta"), "progressToken": ours}
        self.send({"id": ours, "method": "tools/call", "params": {**params, "_meta": meta}})
        try:
            return dict(await answer)
        except asyncio.CancelledError:
            self.send({"method": "notifications/cancelled", "params": {"requestId": ours}})
            raise
        finally:
            del self._calls[ours]

    async def listen(self) -> None:
        async for line in self._output:
            try:
                message = json.loads(line)
            except ValueError:
                message = None
            if not (isinstance(message, dict) and self._take(message)):
                relay(line)

    async def stop(self) -> int:
        self._input.close()
        for urge in (self._process.terminate, self._process.kill):
            with suppress(TimeoutError):
                return await asyncio.wait_for(self._process.wait(), 1)
            with suppress(ProcessLookupError):
                urge()
        return await self._process.wait()

    def _take(self, message: Message) -> bool:
        """Whether it was for the gateway alone."""
        method, params = message.get("method"), part(message, "params")
        if method == "notifications/tools/list_changed":
            self.tools.clear()
        about = params.get("progressToken") if method == "notifications/progress" else not method and message.get("id")
        if not (isinstance(about, str) and about.startswith(OURS)):
            if not method:
                self._note_tools(message)
            return False
        if about in self._calls:
            answer, on_progress = self._calls[about]
            if method:
                on_progress(params)
            elif not answer.done():
                answer.set_result({name: message[name] for name in ("result", "error") if name in message})
        return True

    def _note_tools(self, response: Message) -> None:
        if isinstance(response.get("id"), Id) and response["id"] in self._listings:
            self._listings.remove(response["id"])
            tools = part(response, "result").get("tools") or []
            self.tools |= {str(tool.get("name")): tool for tool in tools if isinstance(tool, dict)}
