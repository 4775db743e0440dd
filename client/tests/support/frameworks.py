"""One way to drive an agent of each library: `start` and `resume` give its answer, or None if it is suspended."""

import asyncio
import uuid

import agents
import pydantic_ai
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command
from pydantic_ai.messages import ModelMessagesTypeAdapter

from sayso_client import openai_agents
from sayso_client.langchain import SaysoMiddleware
from sayso_client.pydantic_ai import SaysoGate, collect
from support.models import langchain_model, openai_model, pydantic_model


class LangChain:
    def __init__(self, sayso, tool, *calls, suspend=True, when=True):
        self.graph = self.build(
            langchain_model(*calls), tool, SaysoMiddleware(sayso, {"refund": when}, suspend=suspend)
        )

    def build(self, model, tool, middleware):
        return create_agent(model, [tool], middleware=[middleware], checkpointer=InMemorySaver())

    def start(self):
        thread = {"configurable": {"thread_id": uuid.uuid4().hex}}
        answer = self._run({"messages": "Refund it."}, thread)
        self.thread, self.saved = thread, self.graph.get_state(thread).config
        return answer

    def resume(self):
        return self._run(None, self.saved)

    def force(self):
        return self._run(Command(resume={"type": "approve"}), self.thread)

    def invoke(self, *arguments):
        return self.graph.invoke(*arguments)

    def _run(self, *arguments):
        result = self.invoke(*arguments)
        return None if "__interrupt__" in result else result["messages"][-1].text


class AsyncLangGraph(LangChain):
    def build(self, model, tool, middleware):
        graph = StateGraph(MessagesState).add_node("model", lambda state: {"messages": model.invoke(state["messages"])})
        graph.add_node(ToolNode([tool], awrap_tool_call=middleware.awrap_tool_call))
        graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
        return graph.compile(InMemorySaver())

    def invoke(self, *arguments):
        return asyncio.run(self.graph.ainvoke(*arguments))


class OpenAIAgents:
    def __init__(self, sayso, tool, *calls, suspend=True, **options):
        gated = openai_agents.gate(sayso, agents.function_tool(tool, **options), suspend=suspend)
        model = openai_model(*calls, call_id=None if suspend else "call_0")
        self.agent = agents.Agent(name="support", model=model, tools=[gated])

    def start(self):
        result = asyncio.run(agents.Runner.run(self.agent, "Refund it."))
        self.saved = result.to_state().to_string()
        return result.final_output

    def resume(self):
        return asyncio.run(self._resume(lambda state: openai_agents.collect(state, wait=0)))

    def force(self):
        async def approve_all(state):
            return [state.approve(item) for item in state.get_interruptions()]

        return asyncio.run(self._resume(approve_all))

    async def _resume(self, prepare):
        state = await agents.RunState.from_string(self.agent, self.saved)
        return (await agents.Runner.run(self.agent, state)).final_output if await prepare(state) else None


class PydanticAI:
    def __init__(self, sayso, tool, *calls, suspend=True, tools=("refund",)):
        self.sayso, capabilities = sayso, [SaysoGate(sayso, tools, suspend=suspend)]
        outputs = [str, pydantic_ai.DeferredToolRequests]
        self.agent = pydantic_ai.Agent(
            pydantic_model(*calls), tools=[tool], capabilities=capabilities, output_type=outputs
        )

    def start(self):
        result = asyncio.run(self.agent.run("Refund it."))
        self.saved, self.requests = result.all_messages_json(), result.output
        return _text(result)

    def resume(self):
        decided = asyncio.run(collect(self.sayso, self.requests, wait=0))
        return decided and self._resume(decided)

    def force(self):
        return self._resume(self.requests.build_results(approve_all=True))

    def _resume(self, decided):
        history = ModelMessagesTypeAdapter.validate_json(self.saved)
        return _text(asyncio.run(self.agent.run(message_history=history, deferred_tool_results=decided)))


def _text(result):
    return result.output if isinstance(result.output, str) else None
