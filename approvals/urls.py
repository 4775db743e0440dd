from django.urls import path
from django.views import View

from approvals.inbox import views

urlpatterns = [
    path("inbox", View.as_view(), name="inbox"),
    path("inbox/count", views.count, name="inbox_count"),
    path("requests/<uuid:request_id>", View.as_view(), name="request"),
    path("set-up/<secret>", View.as_view(), name="set_up"),
    path("sign-in/<secret>", View.as_view(), name="sign_in_link"),
]
