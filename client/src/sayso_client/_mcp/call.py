"""One gated tool call, from its filing to the delivery of its answer."""

import asyncio
import math

from sayso_client import Claim, OutcomeUnknown, Sayso, SaysoError
from sayso_client._claims import edit_notice
from sayso_client._mcp.callers import Callers
from sayso_client._mcp.server import Server
from sayso_client._mcp.wire import Message, part, text_of, with_notice
from sayso_client._protocol import Filing
from sayso_client._retrying import logger

TICK = 5
LATE = "This is the answer to the same call made earlier, which timed out. It did not run again."


class Call:
    def __init__(self, sayso: Sayso, server: Server, filing: Filing) -> None:
        self._sayso, self._server, self._filing = sayso, server, filing
        self.callers = Callers()
        self._has_started = False

    async def run(self) -> None:
        answer: Message | str
        try:
            answer = await self._gate()
        except (SaysoError, OutcomeUnknown) as refusal:
            answer = str(refusal)
        except Exception as error:  # such as a bad proxy setting; unanswered, the client would wait for ever
            logger.exception("The call of %s failed in the gateway.", self._filing.tool)
            fate = "may have taken effect" if self._has_started else "did not run"
            answer = f"The gateway failed, and the call {fate}. {type(error).__name__}: {error}"
        except asyncio.CancelledError:
            if not self._has_started:
                await self._sayso._claims.aabandon(self._filing)
            raise
        late = LATE if self._has_started and not self.callers.waiting else ""
        await self.callers.latest()
        if isinstance(answer, str):
            self.callers.refuse(f"{late}\n{answer}".lstrip())
        else:
            self.callers.answer(with_notice(answer, late))

    async def _gate(self) -> Message:
        request = await self._sayso._claims.afile(self._filing)
        ticking = asyncio.create_task(self._tick(f"Waiting for approval: {request.url}"))
        try:
            await self._sayso.aget(request.id, wait=math.inf)
            await self.callers.latest()  # an agent that timed out and moved on should not be surprised by the effect
            async with self._sayso.aclaim(request.id) as claim:
                self._has_started = True
                ticking.cancel()
                answer = await self._execute(claim)
                claim.result = text_of(answer)
                claim.failed = "result" not in answer or bool(part(answer, "result").get("isError"))
        finally:
            ticking.cancel()
        notice, result = edit_notice(claim, self._filing.arguments), part(answer, "result")
        if notice and isinstance(task := (part(result, "task") or result).get("taskId"), str):
            self._server.task_notices[task] = notice
        return with_notice(answer, notice)

    async def _execute(self, claim: Claim) -> Message:
        """A server may ask the client for input first. The rounds that follow are the same call."""
        params = await self._next_round(None)
        while True:
            answer = await self._server.call({**params, "arguments": claim.arguments}, self.callers.relay_progress)
            if part(answer, "result").get("resultType") != "input_required":
                return answer
            params = await self._next_round(answer)

    async def _next_round(self, question: Message | None) -> Message:
        try:
            async with asyncio.timeout(self._sayso._protocol.timeout):
                params = await self.callers.latest()
                while question:
                    self.callers.answer(question)
                    if _is_reply_to(params := await self.callers.latest(), question):
                        break
                return params
        except TimeoutError:
            raise OutcomeUnknown("The client did not come back to finish the call.") from None

    async def _tick(self, message: str) -> None:
        while True:
            self.callers.tick(message)
            await asyncio.sleep(TICK)


def _is_reply_to(params: Message, question: Message) -> bool:
    """Whether the request answers the server's question. Any other would start the tool again on a used approval."""
    state = part(question, "result").get("requestState")
    return params.get("requestState") == state and (state is not None or bool(params.get("inputResponses")))
