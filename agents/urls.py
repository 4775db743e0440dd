"""The URLs of every page in `agents`."""

from django.urls import path, re_path

from agents.operations import views as operations
from agents.views import erasure, results, runs

TARGET = r"^status/(?P<kind>agents|services)/(?P<name>[^/]+)"

urlpatterns = [
    path("runs", runs.runs, name="runs"),
    path("runs/cancel", runs.cancel_many, name="cancel_runs"),
    path("runs/<uuid:run_id>", runs.run, name="run"),
    path("runs/<uuid:run_id>/update", runs.run_update, name="run_update"),
    path("runs/<uuid:run_id>/results/<step>", results.result, name="run_result"),
    path("runs/<uuid:run_id>/cancel", runs.cancel, name="cancel_run"),
    path("runs/<uuid:run_id>/retry", runs.retry, name="retry_run"),
    path("audit/erase", erasure.erase, name="erase"),
    path("status", operations.overview, name="status"),
    re_path(f"{TARGET}/pause$", operations.pause, name="pause"),
    re_path(f"{TARGET}/resume$", operations.resume, name="resume"),
]
