from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, include, path, re_path

from hitl_project.api import api, no_such_route
from hitl_project.home import home


@login_not_required
def healthz(request: HttpRequest) -> HttpResponse:
    return HttpResponse("ok\n", content_type="text/plain")


# Pages need a signed-in person unless they say otherwise. The API checks tokens itself, and takes no cookie.
api_routes = [route for route in api.urls[0] if isinstance(route, URLPattern) and route.name != "api-root"]
for route in api_routes:
    login_not_required(route.callback)

urlpatterns = [
    path("", home, name="home"),
    path("healthz", healthz),
    path("api/v1/", include((api_routes, "api"), namespace=api.urls_namespace)),
    re_path("^api/", login_not_required(no_such_route)),
    path("", include("agents.urls")),
    path("", include("approvals.urls")),
]
