import uuid
from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel, Field

from approvals.accounts.actor import Via
from approvals.api.base import Body, absolute_url
from approvals.models import Choice, Decision, Kind, Outcome, Request, Status


class DecisionIn(Body):
    action: Choice
    digest: str = Field(description="The request's digest, as you saw it.")
    reason: str | None = None
    arguments: dict[str, Any] | None = Field(None, description="With `edit`: all the arguments.")
    answer: str | None = Field(None, description="With `answer`.")


class DecisionOut(BaseModel):
    by: str
    on_behalf_of: str | None
    via: Via
    action: Choice
    reason: str
    answer: str | None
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
            at=decision.at,
        )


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
    summary: str
    statement: str | None = Field(description="The line of a written plan that waits.")
    preview: str | None
    details: str | None
    digest: str
    rules: list[dict[str, Any]] = Field(description="The `id`, `version` and `name` of each rule that asked for it.")
    opened_at: datetime
    expires_at: datetime | None
    superseded_by: uuid.UUID | None
    outcome: Outcome
    decisions: list[DecisionOut]

    @classmethod
    def of(cls, request: Request) -> Self:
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
            summary=request.summary,
            statement=request.statement or None,
            preview=request.preview or None,
            details=request.details or None,
            digest=request.digest,
            rules=[demand.rule for demand in request.demands if demand.rule],
            opened_at=request.opened_at,
            expires_at=request.expires_at,
            superseded_by=request.superseded_by_id,
            outcome=Outcome(request.outcome),
            decisions=[DecisionOut.of(decision) for decision in request.decisions.all()],
        )
