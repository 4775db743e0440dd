"""allauth's own URLs are not included: there is no sign-up, and nothing that sends mail."""

from allauth.account import views as allauth_views
from django.urls import path

from approvals.accounts import views

urlpatterns = [
    path("sign-in", allauth_views.login, name="account_login"),
    path("sign-in/<secret>", views.sign_in_link, name="sign_in_link"),
    path("sign-out", allauth_views.logout, name="account_logout"),
    path("set-up/<secret>", views.set_up, name="set_up"),
    path("password", views.change_password, name="account_change_password"),
]
