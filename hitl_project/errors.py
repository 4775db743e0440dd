from http import HTTPStatus
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin

from approvals.errors import Refusal

HEADINGS = {HTTPStatus.FORBIDDEN.value: "You may not do that", HTTPStatus.NOT_FOUND.value: "Not found"}


def error(status: int, code: str, detail: str, **more: Any) -> HttpResponse:
    """The API's one shape of error."""
    return JsonResponse({"code": code, "detail": detail, **more}, status=status)


def too_large() -> str:
    return f"The body is over {settings.DATA_UPLOAD_MAX_MEMORY_SIZE:,} bytes. Nothing was changed. Send less."


def refusal_page(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    context = {"heading": HEADINGS.get(refusal.status, "Nothing was changed"), "explanation": str(refusal)}
    return render(request, "error.html", context, status=refusal.status)


class RefusalMiddleware(MiddlewareMixin):
    """Shows a refusal that a page's view did not handle, with its status and its message."""

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        return refusal_page(request, exception) if isinstance(exception, Refusal) else None
