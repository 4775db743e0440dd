"""The routes of the HTTP API that start, read, steer and end runs."""

import json
import uuid
from datetime import datetime
from typing import Annotated, Any, Self

from ninja import Header, Router, Status
from pydantic import BaseModel, Field

from agents import access, actions
from agents.engine import store
from agents.engine.transitions import calls_of
from agents.models import Run, RunStatus, WaitingOn
from approvals.api.base import PAGE_SIZE, ApiRequest, Cursor, Page, actor_of, page_of, responses
from approvals.calls.models import Outcome
from approvals.core.input import Body
from approvals.core.text import storable
from approvals.core.urls import absolute_url

router = Router(tags=["runs"])


class RunIn(Body):
    agent: str
    task: str
    context: dict[str, Any] | None = Field(None, description="Trusted data for tools. People see it, and models don't.")
    secrets: dict[str, str] | None = Field(None, repr=False, description="Texts that only the run's tools can read.")
    on_behalf_of: str | None = Field(None, description="A person, who then counts as the run's starter too.")
    follows: uuid.UUID | None = Field(None, description="A finished run whose conversation this one continues.")


class MessageIn(Body):
    text: str


class RunOut(BaseModel):
    id: uuid.UUID
    url: str
    agent: str
    task: str
    context: dict[str, Any]
    status: RunStatus
    waiting_on: WaitingOn | None
    answer: str | None
    output: dict[str, Any] | None = Field(description="The typed result, if any. `answer` then has it as JSON text.")
    error: str | None
    follows: uuid.UUID | None
    retry_of: uuid.UUID | None
    started_at: datetime
    finished_at: datetime | None
    input_tokens: int
    output_tokens: int
    cost: str | None = Field(description="US dollars, as a decimal. Null if any of its models has no known price.")
    erased_at: datetime | None = Field(description="From then on its content is empty, and it has no events.")

    @classmethod
    def of(cls, run: Run, **more: Any) -> Self:
        return cls(
            id=run.pk,
            url=absolute_url(run.get_absolute_url()),
            agent=run.agent,
            task=run.task,
            context=json.loads(run.context),
            status=RunStatus(run.status),
            waiting_on=WaitingOn(run.waiting_on) if run.waiting_on else None,
            answer=run.answer or None,
            output=run.output_data,
            error=run.error or None,
            follows=run.follows_id,
            retry_of=run.retry_of_id,
            started_at=run.started_at,
            finished_at=run.finished_at,
            input_tokens=run.input_tokens,
            output_tokens=run.output_tokens,
            cost=run.cost,
            erased_at=run.erased_at,
            **more,
        )


class CallOut(BaseModel):
    id: str
    tool: str
    arguments: dict[str, Any] = Field(
        description="With any edit, once its request has closed. Empty if they could not be read."
    )
    outcome: Outcome


class RunDetail(RunOut):
    calls: list[CallOut]


class EventOut(BaseModel):
    seq: int
    type: str
    step: str | None
    path: list[str]
    at: str = Field(json_schema_extra={"format": "date-time"})  # as text, so that the socket says the same
    data: dict[str, Any]


def _detail_of(run: Run) -> RunDetail:
    if run.erased_at:
        return RunDetail.of(run, calls=[CallOut(**call, arguments={}) for call in run.erased_calls or ()])
    calls = [
        CallOut(
            id=call.id,
            tool=call.tool,
            arguments=json.loads(call.arguments),
            outcome=call.outcome(run_ended=run.has_ended),
        )
        for call in calls_of(run)
    ]
    return RunDetail.of(run, calls=calls)


@router.post("/runs", response=responses({201: RunDetail}, 403, 404, 409, 413))
def start_run(request: ApiRequest, body: RunIn, key: Annotated[str, Header(alias="Idempotency-Key")] = "") -> Any:
    """Sent again with the same `Idempotency-Key`, it returns the same run."""
    return Status(201, _detail_of(actions.start_run(by=actor_of(request), key=key, **dict(body))))


@router.get("/runs", response=responses({200: Page[RunOut]}))
def list_runs(request: ApiRequest, agent: str = "", status: RunStatus | None = None, after: Cursor = 0) -> Any:
    """The runs that you may see, oldest first."""
    filters = {field: value for field, value in (("agent", storable(agent)), ("status", status)) if value}
    return page_of(access.visible_runs(request.auth).filter(**filters), "number", after, RunOut.of)


@router.get("/runs/{id}", response=responses({200: RunDetail}, 404))
def get_run(request: ApiRequest, id: uuid.UUID) -> RunDetail:
    return _detail_of(access.get_run(request.auth, id))


@router.post("/runs/{id}/messages", response=responses({201: EventOut}, 403, 404, 409))
def send_message(request: ApiRequest, id: uuid.UUID, body: MessageIn) -> Any:
    """Every model request that starts after it holds the text. You then count as one of the run's starters."""
    return Status(201, actions.send_message(id, body.text, by=actor_of(request)).view())


@router.post("/runs/{id}/cancel", response=responses({200: RunDetail}, 403, 404, 409))
def cancel_run(request: ApiRequest, id: uuid.UUID) -> RunDetail:
    """A call in flight is not stopped: the run ends once it is recorded."""
    return _detail_of(actions.cancel_run(id, by=actor_of(request)))


@router.post("/runs/{id}/retry", response=responses({201: RunDetail}, 403, 404, 409))
def retry_run(request: ApiRequest, id: uuid.UUID) -> Any:
    """Start a new run that goes on from where a failed one stopped. It works once for each failed run."""
    return Status(201, _detail_of(actions.retry_run(id, by=actor_of(request))))


@router.get("/runs/{id}/events", response=responses({200: Page[EventOut]}, 404))
def list_events(request: ApiRequest, id: uuid.UUID, after: Cursor = 0) -> Any:
    run = access.get_run(request.auth, id)
    found = store.read(run.pk, after, PAGE_SIZE) if after < run.last_seq else []
    has_more = found and after + len(found) < run.last_seq
    return {"items": [event.view() for event in found], "next": found[-1].seq if has_more else None}
