"""The wrapped server: what is sent to it, and what it says."""

import asyncio
import json
import uuid
from collections.abc import Callable
from contextlib import suppress

from sayso_client._mcp.wire import Id, Message, encode, part, relay, tell_client, with_notice

OWN_ID_PREFIX = "sayso-mcp:"


class Server:
    def __init__(self, process: asyncio.subprocess.Process, *, trust_read_only: bool) -> None:
        assert process.stdin
        assert process.stdout
        self._process, self._input, self._output = process, process.stdin, process.stdout
        self.tools: dict[str, Message] = {}
        self.task_notices: dict[str, str] = {}  # for the results of edited calls that the server runs as tasks
        self._trust_read_only = trust_read_only
        self._watched: dict[Id, Message] = {}
        self._calls: dict[str, tuple[asyncio.Future[Message], Callable[[Message], None]]] = {}

    def is_gated(self, name: str) -> bool:
        return not (self._trust_read_only and part(self.tools.get(name, {}), "annotations").get("readOnlyHint") is True)

    def send(self, message: Message) -> None:
        if message.get("method") in ("tools/list", "tasks/get", "tasks/result") and isinstance(message.get("id"), Id):
            self._watched[message["id"]] = message
        self._input.write(encode(message))

    async def call(self, params: Message, on_progress: Callable[[Message], None]) -> Message:
        """Calls a tool under the gateway's own id, since the client may drop its id and come back with another."""
        ours, answer = OWN_ID_PREFIX + uuid.uuid4().hex, asyncio.get_running_loop().create_future()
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
            if not (isinstance(message, dict) and self._intercept(message)):
                relay(line)

    async def stop(self) -> int:
        self._input.close()
        for send_signal in (self._process.terminate, self._process.kill):
            with suppress(TimeoutError):
                return await asyncio.wait_for(self._process.wait(), 1)
            with suppress(ProcessLookupError):
                send_signal()
        return await self._process.wait()

    def _intercept(self, message: Message) -> bool:
        """Whether the gateway has dealt with it, so that it is not to be passed on as it is."""
        method, params = message.get("method"), part(message, "params")
        if method == "notifications/tools/list_changed":
            self.tools.clear()
        elif method == "notifications/tasks" and str(params.get("taskId")) in self.task_notices:
            tell_client({**message, "params": with_notice(params, self.task_notices[str(params["taskId"])])})
            return True
        elif not method and isinstance(message.get("id"), Id) and message["id"] in self._watched:
            tell_client(self._amended(self._watched.pop(message["id"]), message))
            return True
        about = params.get("progressToken") if method == "notifications/progress" else not method and message.get("id")
        if not (isinstance(about, str) and about.startswith(OWN_ID_PREFIX)):
            return False
        if about in self._calls:
            answer, on_progress = self._calls[about]
            if method:
                on_progress(params)
            elif not answer.done():
                answer.set_result({name: message[name] for name in ("result", "error") if name in message})
        return True

    def _amended(self, request: Message, response: Message) -> Message:
        result = part(response, "result")
        if request["method"] == "tools/list":
            for tool in result.get("tools") or []:
                if isinstance(tool, dict):
                    self.tools[name := str(tool.get("name"))] = tool
                    if self.is_gated(name):  # a client would refuse a result with a notice, which is all text
                        tool.pop("outputSchema", None)
            return response
        notice = self.task_notices.get(str(part(request, "params").get("taskId")), "")
        if request["method"] == "tasks/result":
            return with_notice(response, notice)
        # In the tasks extension, a task that has ended holds its call's answer.
        return {**response, "result": with_notice(result, notice)} if result else response
