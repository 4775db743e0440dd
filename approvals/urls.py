from django.urls import include, path
from django.views import View

from approvals.inbox import views

urlpatterns = [
    path("inbox", View.as_view(), name="inbox"),
    path("inbox/count", views.count, name="inbox_count"),
    path("requests/<uuid:request_id>", View.as_view(), name="request"),
    path("", include("approvals.accounts.urls")),
    path("", include("approvals.audit.urls")),
]
