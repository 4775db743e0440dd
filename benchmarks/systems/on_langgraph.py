"""The workload on LangGraph. One flat graph of plain functions: subgraphs and chat models would cost it more."""

import operator
import os
import time
import uuid
from typing import Annotated, Any, Literal, TypedDict

import psycopg
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.graph import START, StateGraph, add_messages
from langgraph.types import Command, interrupt
from psycopg.rows import dict_row

from benchmarks import workload


class State(TypedDict, total=False):
    messages: Annotated[list[AnyMessage], add_messages]
    task: str
    plan: list[str]
    reports: Annotated[list[str], operator.add]
    call: AIMessage
    result: ToolMessage | None


def supervisor(state: State) -> Command[Literal["planner", "__end__"]]:
    question, *later = state["messages"]
    said = workload.ask("supervisor", question.text, later[-1].text if later else None)
    if said.tool:
        return Command(update={"messages": [_message(said)], "task": said.arguments["task"]}, goto="planner")
    return Command(update={"messages": [_message(said)]}, goto="__end__")


def planner(state: State) -> Command[Literal["executor"]]:
    return Command(update={"plan": workload.ask("planner", state["task"]).arguments["steps"]}, goto="executor")


def executor(state: State) -> Command[Literal["tools", "replanner"]]:
    question, result = workload.briefing(state["plan"][0], state["task"], state["reports"]), state.get("result")
    said = workload.ask("executor", question, result.text if result else None)
    if said.tool:
        return Command(update={"call": _message(said)}, goto="tools")
    return Command(update={"reports": [said.text], "result": None}, goto="replanner")


def tools(state: State) -> Command[Literal["executor"]]:
    call = state["call"].tool_calls[0]
    may_run = call["name"] != workload.GATED or interrupt(call) == "approve"
    result = workload.use(call["name"], call["args"]) if may_run else "Denied."
    return Command(update={"result": ToolMessage(result, tool_call_id=call["id"])}, goto="executor")


def replanner(state: State) -> Command[Literal["executor", "supervisor"]]:
    said = workload.ask("replanner", workload.briefing("", state["task"], state["reports"]))
    if said.tool == "plan":
        return Command(update={"plan": said.arguments["steps"]}, goto="executor")
    answer = ToolMessage(said.arguments["response"], tool_call_id="call")
    return Command(update={"messages": [answer]}, goto="supervisor")


def _message(said: workload.Said) -> AIMessage:
    calls = [{"name": said.tool, "args": said.arguments, "id": "call"}] if said.tool else []
    return AIMessage(said.text, tool_calls=calls)


# The options of PostgresSaver.from_conn_string, on a connection that stays open.
saver = PostgresSaver(
    psycopg.connect(os.environ["BENCH_DATABASE_URL"], autocommit=True, prepare_threshold=0, row_factory=dict_row)
)
saver.setup()
builder = StateGraph(State)
for node in (supervisor, planner, executor, tools, replanner):
    builder.add_node(node)
graph = builder.add_edge(START, "supervisor").compile(checkpointer=saver)


def start(task: str) -> str:
    run = str(uuid.uuid4())
    _invoke(run, {"messages": [HumanMessage(task)]})
    return run


def approve(run: str) -> float:
    decided_at = time.monotonic()
    _invoke(run, Command(resume="approve"))
    return decided_at


def _invoke(run: str, given: State | Command[Any]) -> None:
    graph.invoke(given, RunnableConfig(configurable={"thread_id": run}, recursion_limit=1000), durability="sync")
