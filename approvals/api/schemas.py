"""The API's representations of requests and decisions."""

import json
import uuid
from collections.abc import Iterator
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from approvals.accounts.actor import Via
from approvals.calls.lifecycle import DOUBT
from approvals.calls.models import Choice, Decision, Kind, Outcome, Request, Status
from approvals.calls.quorum import approvals_needed
from approvals.calls.stages import Progress
from approvals.core.input import Body
from approvals.core.urls import absolute_url


class DecisionIn(Body):
    action: Choice
    digest: str = Field(description="The request's digest, as you saw it.")
    reason: str | None = Field(None, description="With `ask`: the question. With `revise`: what to change.")
    arguments: dict[str, Any] | None = Field(None, description="With `edit`: all the arguments.")
    answer: str | None = Field(None, description="With `answer`.")


class DecisionOut(BaseModel):
    by: str
    on_behalf_of: str | None
    via: Via
    action: Choice
    reason: str
    answer: str | None
    stage: int | None = Field(description="The one that was open once it was applied, if the request had stages.")
    at: datetime

    @classmethod
    def of(cls, decision: Decision) -> Self:
        return cls(
            by=decision.by.username,
            on_behalf_of=decision.on_behalf_of.username if decision.on_behalf_of else None,
            via=Via(decision.via),
            action=Choice(decision.action),
            reason=decision.reason,
            answer=decision.answer or None,
            stage=decision.stage,
            at=decision.at,
        )


class MessageOut(BaseModel):
    by: str | None = Field(description="Null for the model.")
    text: str
    at: datetime

    @classmethod
    def of_thread(cls, request: Request) -> Iterator[Self]:
        for exchange in request.thread:
            yield cls(by=exchange.by.username, text=exchange.question, at=exchange.asked_at)
            if exchange.ended_at:
                text = exchange.answer or f"(The agent gave no answer. {exchange.why_unanswered})"
                yield cls(by=None, text="" if request.erased_at else text, at=exchange.ended_at)


class ImageOut(BaseModel):
    sha256: str
    alt: str
    width: int
    height: int


class OriginOut(BaseModel):
    kind: Literal["task", "context", "result", "person"]
    tool: str | None = Field(description="For a result: the tool that gave it.")
    step: str | None = Field(description="For a result: the step of that call.")


class StageOut(BaseModel):
    teams: list[str] = Field(description="Empty if any reviewer will do.")
    approvals: int = Field(description="How many people it takes.")


class RequestOut(BaseModel):
    id: uuid.UUID
    url: str
    kind: Kind
    status: Status
    run: uuid.UUID | None
    call_id: str
    path: list[str]
    tool: str
    arguments: dict[str, Any]
    given: dict[str, Any] | None = Field(
        description="The arguments without the fields that were left out and hold their defaults, if any were."
    )
    summary: str = Field(description="Built from the arguments; for an outside agent, its own until an edit.")
    statement: str | None = Field(description="The line of a written plan that waits.")
    preview: str | None
    details: str | None
    images: list[ImageOut] = Field(description="Those among its details, which have a line of text for each.")
    origins: dict[str, list[OriginOut]] = Field(
        description="For each argument's dotted path, where else the run has its value. Empty if nowhere. "
        "A value that was not looked for, such as a short one, has no key."
    )
    digest: str
    rules: list[dict[str, Any]] = Field(description="The `id`, `version` and `name` of each rule that asked for it.")
    limits_met: list[str] = Field(description="A sentence for each limit that sent it to a person.")
    stages: list[StageOut] = Field(description="In order. Empty unless there are several.")
    stage: int | None = Field(description="Which of `stages` is open, or was when it closed, counted from 1.")
    opened_at: datetime
    expires_at: datetime | None = Field(description="With stages, it changes when the next one opens.")
    superseded_by: uuid.UUID | None
    reason: str | None = Field(description="Why it closed: the rule, the withdrawal, or the last person's reason.")
    claimed_at: datetime | None
    outcome: Outcome
    result: str | None = Field(description="An excerpt of what the call gave.")
    decisions: list[DecisionOut]
    thread: list[MessageOut] = Field(description="Each question to the agent, then its answer or why it gave none.")
    erased_at: datetime | None = Field(description="From then on, all that people, models and tools wrote is empty.")

    @classmethod
    def of(cls, request: Request) -> Self:
        decisions = list(request.decisions.all())
        has_own_summary = (
            request.rationale and not request.run_id and (request.kind, request.revision) == (Kind.APPROVAL, 1)
        )
        reason = request.closing_reason or (decisions[-1].reason if decisions and request.closed_at else "")
        is_refused_retry = request.status in (Status.DENIED, Status.EXPIRED) and request.outcome == Outcome.UNKNOWN
        if is_refused_retry or (request.outcome == Outcome.FAILED and request.cause and request.call.in_doubt):
            reason = f"{reason} {DOUBT}".lstrip()  # a client tells its model no more than the status and this
        progress = Progress.of(request)
        return cls(
            id=request.pk,
            url=absolute_url(request.get_absolute_url()),
            kind=Kind(request.kind),
            status=Status(request.status),
            run=request.run_id,
            call_id=request.call_id,
            path=request.path,
            tool=request.tool,
            arguments=request.values,
            given=json.loads(request.given) if request.given else None,
            summary=request.rationale if has_own_summary else request.summary,
            statement=request.statement or None,
            preview=request.preview or None,
            details=request.details or None,
            images=request.images,
            origins=request.origins,
            digest=request.digest,
            rules=[requirement.rule for requirement in request.current_requirements if requirement.rule],
            limits_met=request.limits_met,
            stages=[
                StageOut(teams=sorted({each.team for each in stage if each.team}), approvals=approvals_needed(stage))
                for stage in (progress.stages if progress else ())
            ],
            stage=progress.number if progress else None,
            opened_at=request.opened_at,
            expires_at=request.expires_at,
            superseded_by=request.superseded_by_id,
            reason=reason or None,
            claimed_at=request.claimed_at,
            outcome=Outcome(request.outcome),
            result=request.result or None,
            decisions=[DecisionOut.of(decision) for decision in decisions],
            thread=list(MessageOut.of_thread(request)),
            erased_at=request.erased_at,
        )
