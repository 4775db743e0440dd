"""The workload on DBOS: one workflow, a step for each model and tool call, and an event and a message to approve."""

import os
import time
from typing import Any

from dbos import DBOS, WorkflowHandle

from benchmarks import workload

A_DAY = 86_400
_handles: dict[str, WorkflowHandle[str]] = {}


@DBOS.step()
def ask(role: str, question: str, result: str | None = None) -> workload.Said:
    return workload.ask(role, question, result)


@DBOS.step()
def use(tool: str, arguments: dict[str, Any]) -> str:
    return workload.use(tool, arguments)


@DBOS.workflow()
def supervise(task: str) -> str:
    said = ask("supervisor", task)
    while said.tool:
        said = ask("supervisor", task, _plan_and_execute(said.arguments["task"]))
    return said.text


def _plan_and_execute(task: str) -> str:
    reports: list[str] = []
    said = ask("planner", task)
    while said.tool == "plan":
        reports.append(_execute(workload.briefing(said.arguments["steps"][0], task, reports)))
        said = ask("replanner", workload.briefing("", task, reports))
    return str(said.arguments["response"])


def _execute(question: str) -> str:
    said = ask("executor", question)
    while said.tool:
        may_run = said.tool != workload.GATED or _is_approved(said)
        said = ask("executor", question, use(said.tool, said.arguments) if may_run else "Denied.")
    return said.text


def _is_approved(call: workload.Said) -> bool:
    DBOS.set_event("request", call)
    return bool(DBOS.recv(timeout_seconds=A_DAY) == "approve")


DBOS(
    config={
        "name": "bench",
        "system_database_url": os.environ["BENCH_DATABASE_URL"],
        "enable_otlp": False,
        "log_level": "WARNING",
    }
)
DBOS.launch()


def start(task: str) -> str:
    handle = DBOS.start_workflow(supervise, task)
    _handles[handle.workflow_id] = handle
    DBOS.get_event(handle.workflow_id, "request")
    return handle.workflow_id


def approve(run: str) -> float:
    decided_at = time.monotonic()
    DBOS.send(run, "approve")
    _handles.pop(run).get_result()
    return decided_at
