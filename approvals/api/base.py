"""What every API route shares: token authentication, strict JSON, the error format and pagination."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, Generic, TypeVar

from django.db.models import Model, QuerySet
from django.http import HttpRequest
from ninja import NinjaAPI
from ninja.openapi.schema import OpenAPISchema
from ninja.parser import Parser
from ninja.security import HttpBearer
from pydantic import BaseModel, Field

from approvals.accounts.access import user_of_token
from approvals.accounts.actor import Actor, Via
from approvals.accounts.models import User
from approvals.api import rate_limit
from approvals.core import canonical

PAGE_SIZE = 100
Item = TypeVar("Item")
Row = TypeVar("Row", bound=Model)
Cursor = Annotated[int, Field(ge=0, lt=2**63)]


class ApiRequest(HttpRequest):
    auth: User


class TokenAuth(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> User | None:
        if user := user_of_token(token):
            rate_limit.spend(user)
        return user


class StrictParser(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        return canonical.loads(request.body)


class Error(BaseModel):
    code: str
    detail: str
    fields: dict[str, str] | None = Field(None, description="For bad input, the problems by field.")


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: int | None = Field(description="Pass it as `after` for the next page.")


def responses(success: Mapping[int, Any], *errors: int) -> dict[int, Any]:
    return {**success, **dict.fromkeys(sorted({401, 413, 422, 429, 503, *errors}), Error)}


def actor_of(request: ApiRequest) -> Actor:
    return Actor(request.auth, Via.TOKEN)


def page_of(rows: QuerySet[Row], by: str, after: int, render: Callable[[Row], Any]) -> dict[str, Any]:
    found = list(rows.filter(**{f"{by}__gt": after}).order_by(by)[: PAGE_SIZE + 1])
    cursor = getattr(found[PAGE_SIZE - 1], by) if len(found) > PAGE_SIZE else None
    return {"items": [render(row) for row in found[:PAGE_SIZE]], "next": cursor}


ERRORS = {
    401: "`unauthenticated`: no valid token was sent.",
    403: "`forbidden`: the account's roles do not allow it. `passkey_required`: approve it on its page.",
    404: "`not_found`: it does not exist, or the account may not see it.",
    409: "`request_closed`, `stale_digest` or `conflict`: someone else was first. `paused`: try again once resumed.",
    413: "`too_large`: the body, or a field of it, is past its limit.",
    422: "`invalid`: bad input. `fields` has the problems by field.",
    429: "`rate_limited`: the account is over its requests a minute. Send it again after `Retry-After`.",
    503: "`unavailable`: the database is not answering. A change may or may not have been recorded.",
}
RETRY_AFTER = {"description": "Seconds to wait.", "required": True, "schema": {"type": "integer", "minimum": 1}}


class DescribedAPI(NinjaAPI):
    """Adds descriptions of the error responses to the OpenAPI document."""

    def get_openapi_schema(self, **options: Any) -> OpenAPISchema:
        document = super().get_openapi_schema(**options)
        for path in document["paths"].values():
            for operation in path.values():
                responses = operation["responses"]
                for status in responses.keys() & ERRORS.keys():
                    responses[status]["description"] = ERRORS[status]
                responses[429]["headers"] = responses[503]["headers"] = {"Retry-After": RETRY_AFTER}
        return document
