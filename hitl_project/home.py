from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from approvals.accounts.models import User


def home(request: HttpRequest) -> HttpResponse:
    """Sends each person to the page that their role is about."""
    user = request.user
    assert isinstance(user, User)
    if user.is_reviewer:
        return redirect("inbox")
    if user.is_operator:
        return redirect("runs")
    if user.can_audit:
        return redirect("audit")
    return render(request, "no_role.html")
