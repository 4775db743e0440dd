"""`Agent`: a model that calls tools in a loop."""

from collections.abc import Iterable
from typing import Unpack

from pydantic import BaseModel

from agents.llm.interface import Reply
from agents.patterns import prompts
from agents.patterns.base import Options, Pattern
from agents.patterns.context import Brief, Context, Proposal
from agents.patterns.conversation import Conversation, paragraphs, until_answered
from agents.tools.definition import AnyTool
from agents.tools.mcp.server import MCPServer


class Agent(Pattern):
    """A model that calls its tools until it answers in text, or with its `output`."""

    duty = prompts.AGENT

    def __init__(
        self,
        name: str,
        *,
        tools: Iterable[AnyTool | MCPServer] = (),
        output: type[BaseModel] | None = None,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(name, **options)
        self._take_tools(tools)
        self._take_output(output)

    def run(self, context: Context, brief: Brief) -> str:
        def make_calls(reply: Reply) -> list[str]:
            proposals = [Proposal(call.name, call.arguments, rationale=reply.text) for call in reply.calls]
            return [result.message for result in context.call(proposals, self.tools)]

        duty = prompts.ending_with(self.output, self.duty)
        system = paragraphs(self.instructions, prompts.for_agent(duty, self.tools.values()))
        conversation = Conversation(system, brief, context.started)
        offers = [tool.signature.offer for tool in self.tools.values()]
        return until_answered(self, context, conversation, offers, make_calls)
