from django.urls import path
from django.views import View

urlpatterns = [
    path("runs", View.as_view(), name="runs"),
    path("runs/<uuid:run_id>", View.as_view(), name="run"),
]
