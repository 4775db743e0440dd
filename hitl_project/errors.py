from http import HTTPStatus

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin

from approvals.errors import Refusal

HEADINGS = {HTTPStatus.FORBIDDEN.value: "You may not do that", HTTPStatus.NOT_FOUND.value: "Not found"}


class RefusalMiddleware(MiddlewareMixin):
    """Shows a refusal that a page's view did not handle, with its status and its message."""

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        if not isinstance(exception, Refusal):
            return None
        context = {"heading": HEADINGS.get(exception.status, "Nothing was changed"), "explanation": str(exception)}
        return render(request, "error.html", context, status=exception.status)
