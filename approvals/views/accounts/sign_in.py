"""Pages for signing in, creating the first account, and changing or resetting a password."""

from typing import Any

from allauth.account import views as allauth_views
from allauth.account.utils import get_next_redirect_url
from allauth.core import ratelimit
from django.conf import settings
from django.contrib import auth, messages
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods, require_safe

from approvals import people
from approvals.accounts.models import Link, User, hashed
from approvals.core.errors import NotFound, Refusal
from approvals.people import passwords
from approvals.people.links import FOR_PASSWORDS
from approvals.views.accounts.forms import ForgotForm, NewPasswordForm, SetUpForm

USED_LINK = "used_link"


class SignIn(allauth_views.LoginView):  # type: ignore[misc]
    def get_context_data(self, **kwargs: Any) -> Any:
        other_ways = {"sso": settings.SAYSO_OIDC.get("name"), "sends_mail": bool(settings.EMAIL_URL)}
        return super().get_context_data(**kwargs) | other_ways | {"passwords": settings.SAYSO_PASSWORDS}

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        passwords.require_passwords()
        return super().post(request, *args, **kwargs)


@login_not_required
@never_cache
@require_safe
def sign_in_link(request: HttpRequest, secret: str) -> HttpResponse:
    if request.method == "HEAD":
        return HttpResponse()  # A link checker must not use the link up.
    if not _signed_in_with(request, secret):
        try:
            user = people.sign_in_by_link(secret)
        except Refusal as refusal:
            return _dead_link_page(request, refusal)
        _start_session(request, user, secret)
    return HttpResponseRedirect(_destination(request))


@login_not_required
@never_cache
@sensitive_post_parameters()
@require_http_methods(["GET", "HEAD", "POST"])
def set_up(request: HttpRequest, secret: str) -> HttpResponse:
    if _signed_in_with(request, secret):
        return HttpResponseRedirect(_destination(request))
    form = SetUpForm(request.POST if request.method == "POST" else None)
    try:
        people.find_link(secret, Link.Purpose.SET_UP)
        if form.is_valid():
            data = form.cleaned_data
            with form.showing_refusals():
                user = people.set_up(
                    secret, username=data["username"], password=data.get("password"), email=data["email"]
                )
                people.sign_in(user, method="link")
                _start_session(request, user, secret)
                return HttpResponseRedirect(_destination(request))
    except Refusal as refusal:
        return _dead_link_page(request, refusal)
    return render(request, "account/set_up.html", {"form": form})


def change_password(request: HttpRequest) -> Any:
    passwords.require_passwords()
    if isinstance(request.user, User) and not request.user.has_usable_password():
        return render(request, "account/no_password.html")
    return allauth_views.password_change(request)


def _start_session(request: HttpRequest, user: User, secret: str) -> None:
    auth.login(request, user)
    request.session[USED_LINK] = hashed(secret)


def _signed_in_with(request: HttpRequest, secret: str) -> bool:
    return request.user.is_authenticated and request.session.get(USED_LINK) == hashed(secret)


def _destination(request: HttpRequest) -> str:
    return str(get_next_redirect_url(request) or settings.LOGIN_REDIRECT_URL)


def _dead_link_page(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    context = {"why": refusal, "destination": _destination(request)}
    return render(request, "account/dead_link.html", context, status=refusal.status)


@login_not_required
def forgot(request: HttpRequest) -> HttpResponse:
    passwords.require_passwords()
    if not settings.EMAIL_URL:
        raise NotFound("This installation sends no mail. Ask an admin for a password link.")
    form = ForgotForm(request.POST or None)
    if not form.is_valid():
        return render(request, "account/forgot.html", {"form": form})
    email = form.cleaned_data["email"]
    if not ratelimit.consume(request, action="reset_password", key=email.lower()):
        form.add_error(None, "Too many links were asked for. Use one that you have, try in an hour, or ask an admin.")
        return render(request, "account/forgot.html", {"form": form}, status=429)
    passwords.send_forgotten_later(email)
    messages.success(
        request, "If an account with a password has that email, a link is on its way. It works for an hour."
    )
    return redirect("account_login")


@login_not_required
@never_cache
@sensitive_post_parameters()
def choose_password(request: HttpRequest, secret: str) -> HttpResponse:
    """Only the POST uses the link up, because mail scanners open every link."""
    passwords.require_passwords()
    form = NewPasswordForm(request.POST or None)
    try:
        link = people.find_link(secret, *FOR_PASSWORDS)
        if form.is_valid():
            with form.showing_refusals():
                user = people.reset_password(secret, form.cleaned_data["password"])
                people.sign_in(user, method="link")
                auth.login(request, user)
                messages.success(request, "Your password is set.")
                return redirect(settings.LOGIN_REDIRECT_URL)
    except NotFound as refusal:
        return _dead_link_page(request, refusal)
    context = {"form": form, "link": link, "sso": settings.SAYSO_OIDC.get("name")}
    return render(request, "account/choose_password.html", context)
