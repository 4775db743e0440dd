"""API routes that list, file, read and decide requests."""

import uuid
from typing import Annotated, Any

from django.db.models import Prefetch
from django.http import HttpResponse
from ninja import Router
from ninja import Status as Reply
from pydantic import Field

from approvals.api.base import ApiRequest, Cursor, Page, actor_of, page_of, responses
from approvals.api.schemas import DecisionIn, RequestOut
from approvals.calls import access, outside
from approvals.calls.decisions import decide
from approvals.calls.models import Decision, Status
from approvals.calls.outside import Filing
from approvals.core import canonical
from approvals.core.text import storable

router = Router(tags=["requests"])
PNG = {"description": "OK", "content": {"image/png": {"schema": {"type": "string", "format": "binary"}}}}


@router.get("/requests", response=responses({200: Page[RequestOut]}))
def list_requests(
    request: ApiRequest,
    run: uuid.UUID | None = None,
    status: Status | None = None,
    tool: str | None = None,
    after: Cursor = 0,
) -> dict[str, Any]:
    """The requests that you may see, oldest first. `tool` is a whole name, in its exact case."""
    decisions = Prefetch("decisions", Decision.objects.select_related("by", "stand_in__away"))
    found = access.visible_requests(request.auth).prefetch_related(decisions, "requirements")
    filters = {field: value for field, value in (("run_id", run), ("status", status)) if value}
    if tool is not None:  # an empty one, as from a script's unset variable, must not list every tool's
        found = found.filter(tool=storable(tool))
    return page_of(found.filter(**filters), "number", after, RequestOut.of)


@router.post("/requests", response=responses({200: RequestOut, 201: RequestOut}, 403, 409))
def file_request(request: ApiRequest, body: Filing) -> Any:
    """For service accounts. With no rule it needs one approval; `allow` and `block` settle it at once."""
    filed, is_new = outside.file(body, by=actor_of(request))
    return Reply(201 if is_new else 200, RequestOut.of(filed))


@router.get("/requests/{id}", response=responses({200: RequestOut}, 404))
def get_request(request: ApiRequest, id: uuid.UUID, wait: Annotated[float, Field(ge=0)] = 0) -> RequestOut:
    """With `wait`, it answers as soon as the request closes, or after that many seconds (60 at most)."""
    return RequestOut.of(access.get_request(request.auth, id))  # long_poll.py has done the waiting


@router.get("/requests/{id}/images/{sha256}", response=responses({}, 404), openapi_extra={"responses": {200: PNG}})
def get_image(request: ApiRequest, id: uuid.UUID, sha256: str) -> HttpResponse:
    """One of a request's `images`."""
    png = access.get_image(request.auth, id, storable(sha256))
    return HttpResponse(png, content_type="image/png", headers={"Cache-Control": "no-store"})


@router.post("/requests/{id}/decisions", response=responses({200: RequestOut}, 403, 404, 409))
def decide_request(request: ApiRequest, id: uuid.UUID, body: DecisionIn) -> RequestOut:
    """Approve, edit, deny, send back or ask about an approval; answer or deny a question; or settle a recovery."""
    decided = decide(
        id,
        by=actor_of(request),
        action=body.action,
        digest=body.digest,
        reason=body.reason or "",
        arguments=None if body.arguments is None else canonical.dumps_in_order(body.arguments),
        answer=body.answer,
    )
    return RequestOut.of(decided)
