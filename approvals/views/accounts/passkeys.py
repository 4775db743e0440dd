"""Pages for adding and removing passkeys and for signing in with one, and the button that asks for one."""

import time
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

from allauth.account.adapter import get_adapter
from allauth.account.utils import get_next_redirect_url
from django.conf import settings
from django.contrib import auth, messages
from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.http.request import split_domain_port
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST, require_safe

from approvals.accounts import passkeys as ceremonies
from approvals.accounts.models import Passkey, User
from approvals.accounts.session_store import BEGUN_WITH_PASSKEY
from approvals.core.assertions import Purpose
from approvals.core.errors import Forbidden, Invalid, Refusal
from approvals.people import passkeys
from approvals.people.passkeys import Confirmation
from approvals.people.sessions import sign_in_by_passkey
from approvals.views.people.views import warning_of_consequences
from approvals.views.responses import actor_of, page_of, reporting, user_of

CONFIRMATION_LASTS = 600
CONFIRMATION = "passkey_confirmation"


@dataclass(frozen=True)
class Prompt:
    """What a page needs in order to ask for a signature, or to say why it cannot."""

    request: HttpRequest
    purpose: Purpose
    user: User | None

    @cached_property
    def obstacle(self) -> str:
        return obstacle(self.request)

    @cached_property
    def has_passkey(self) -> bool:
        return (ceremonies.usable().filter(user=self.user) if self.user else ceremonies.usable()).exists()

    @cached_property
    def ceremony(self) -> str:
        """The JSON for the browser to sign. Empty if the person cannot sign here."""
        return ceremonies.ask_to_sign(self.purpose, self.user) if self.has_passkey and not self.obstacle else ""


def obstacle(request: HttpRequest) -> str:
    """Why this browser cannot use a passkey at the address that it has opened."""
    site = ceremonies.Site.here()
    if site.obstacle or not ceremonies.is_ip_address(split_domain_port(request.get_host())[0]):
        return site.obstacle
    if isinstance(request.user, User) and request.user.is_sample:
        return "Passkeys do not work at an IP address. Start the demo with: sayso serve --demo --host localhost"
    return f"Passkeys do not work at an IP address. Open {site.origin}, and sign in there."


@never_cache
@require_safe
def manage(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    context: dict[str, Any] = {"obstacle": obstacle(request), "query": _query(request), "back": _back(request)}
    if _confirmation(request):
        context |= {"ceremony": ceremonies.ask_to_create(user)}
        return render(request, "account/passkeys/manage.html", context)
    context |= {
        "prompt": Prompt(request, ["confirm", user.username], user),
        "has_password": _has_password(user),
        "sso": user.identities.exists() and settings.SAYSO_OIDC.get("name"),
    }
    return render(request, "account/passkeys/confirm.html", context)


@require_POST
@sensitive_post_parameters()
def confirm(request: HttpRequest) -> HttpResponse:
    try:
        if "password" in request.POST:
            confirmation = _confirm_by_password(request)
        else:
            confirmation = passkeys.confirm(user_of(request), request.POST.get("passkey", ""))
        request.session[CONFIRMATION] = [time.time(), asdict(confirmation)]
    except Refusal as refusal:
        messages.error(request, str(refusal))
    return redirect(reverse("passkeys") + _query(request))


def _confirm_by_password(request: HttpRequest) -> Confirmation:
    """Checks the password as signing in does, so that a stolen session gets no more guesses than the sign-in page."""
    user, password = user_of(request), request.POST["password"]
    try:
        if _has_password(user) and get_adapter().authenticate(request, username=user.username, password=password):
            return Confirmation("password")
    except ValidationError as error:
        raise Forbidden(error.messages[0]) from None
    raise Forbidden("That is not your password. Try again.")


@require_POST
def add(request: HttpRequest) -> HttpResponse:
    name, response = request.POST.get("name", ""), request.POST.get("passkey", "")
    try:
        passkeys.add(name, response, by=actor_of(request), confirmation=_confirmation(request))
    except Refusal as refusal:
        why = " ".join(refusal.fields.values()) if isinstance(refusal, Invalid) else refusal
        messages.error(request, f"The passkey was not added. {why}")
        return redirect(reverse("passkeys") + _query(request))
    messages.success(request, "Your passkey is added.")
    return redirect(_back(request))


@require_POST
def remove(request: HttpRequest, pk: int) -> HttpResponse:
    passkey, confirmation = get_object_or_404(Passkey, pk=pk), _confirmation(request)
    if passkey.user == request.user and not confirmation:
        messages.error(request, "The passkey was not removed. Confirm who you are, and then try again.")
        return redirect("passkeys")
    with warning_of_consequences(request), reporting(request, "The passkey is removed."):
        passkeys.remove(passkey, by=actor_of(request), confirmation=confirmation)
        if request.session.get(BEGUN_WITH_PASSKEY) == passkey.pk:  # they have just confirmed who they are
            del request.session[BEGUN_WITH_PASSKEY]
    return redirect(page_of(request, passkey.user))


@login_not_required
@require_POST
def sign_in(request: HttpRequest) -> HttpResponse:
    try:
        passkey = sign_in_by_passkey(request.POST.get("passkey", ""))
    except Refusal as refusal:
        messages.error(request, str(refusal))
        return redirect(reverse("account_login") + _query(request))
    auth.login(request, passkey.user)
    request.session[BEGUN_WITH_PASSKEY] = passkey.pk
    return redirect(get_next_redirect_url(request) or settings.LOGIN_REDIRECT_URL)


def _confirmation(request: HttpRequest) -> Confirmation | None:
    """The session's recent confirmation of identity, if it is strong enough for this account."""
    user, since = user_of(request), time.time() - CONFIRMATION_LASTS
    at, fields = request.session.get(CONFIRMATION, (0, {}))
    made = [Confirmation(**fields)] if at > since else []
    if request.session.get("confirmed_at", 0) > since:
        made.append(Confirmation("sso"))
    if user.is_sample and not user.has_usable_password():  # the demo's link is the only way in that it has
        made.append(Confirmation("link"))
    return next((each for each in made if each.suffices_for(user)), None)


def _has_password(user: User) -> bool:
    return settings.SAYSO_PASSWORDS and user.has_usable_password()


def _back(request: HttpRequest) -> str:
    return str(get_next_redirect_url(request) or reverse("account"))


def _query(request: HttpRequest) -> str:
    return f"?{urlencode({'next': destination})}" if (destination := get_next_redirect_url(request)) else ""
