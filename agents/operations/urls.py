from django.urls import path, re_path

from agents.operations import views

TARGET = r"^status/(?P<kind>agents|services)/(?P<name>[^/]+)"

urlpatterns = [
    path("status", views.overview, name="status"),
    re_path(f"{TARGET}/pause$", views.pause, name="pause"),
    re_path(f"{TARGET}/resume$", views.resume, name="resume"),
]
