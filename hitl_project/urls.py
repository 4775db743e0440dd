from django.urls import include, path

from hitl_project.home import home

urlpatterns = [
    path("", home, name="home"),
    path("api/v1/", include("hitl_project.api")),
    path("", include("agents.urls")),
    path("", include("approvals.urls")),
]
