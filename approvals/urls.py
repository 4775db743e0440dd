from django.urls import path
from django.views import View

urlpatterns = [
    path("requests/<uuid:request_id>", View.as_view(), name="request"),
    path("set-up/<secret>", View.as_view(), name="set_up"),
    path("sign-in/<secret>", View.as_view(), name="sign_in_link"),
]
