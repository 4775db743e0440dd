from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.urls import include, path

from hitl_project.home import home


@login_not_required
def healthz(request: HttpRequest) -> HttpResponse:
    return HttpResponse("ok\n", content_type="text/plain")


urlpatterns = [
    path("", home, name="home"),
    path("healthz", healthz),
    path("api/v1/", include("hitl_project.api")),
    path("", include("agents.urls")),
    path("", include("approvals.urls")),
]
