from http import HTTPStatus
from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin

from approvals.errors import Refusal

HEADINGS = {HTTPStatus.FORBIDDEN.value: "You may not do that", HTTPStatus.NOT_FOUND.value: "Not found"}


def error(status: int, code: str, detail: str, **more: Any) -> HttpResponse:
    """The API's one shape of error."""
    return JsonResponse({"code": code, "detail": detail, **more}, status=status)


class RefusalMiddleware(MiddlewareMixin):
    """Shows a refusal that a page's view did not handle, with its status and its message."""

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        if not isinstance(exception, Refusal):
            return None
        context = {"heading": HEADINGS.get(exception.status, "Nothing was changed"), "explanation": str(exception)}
        return render(request, "error.html", context, status=exception.status)
