from django.urls import include, path

from approvals.inbox import views

urlpatterns = [
    path("inbox", views.inbox, name="inbox"),
    path("inbox/count", views.count, name="inbox_count"),
    path("inbox/rows", views.rows, name="inbox_rows"),
    path("requests/<uuid:request_id>", views.RequestPage.as_view(), name="request"),
    path("requests/<uuid:request_id>/live", views.live, name="request_live"),
    path("", include("approvals.accounts.urls")),
    path("", include("approvals.audit.urls")),
    path("", include("approvals.policy.pages.urls")),
    path("", include("approvals.notifications.urls")),
]
