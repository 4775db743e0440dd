"""Single sign-on. allauth handles OpenID Connect, and `approvals.people` decides who may sign in."""

import logging
import time
from functools import cached_property
from typing import Any, NoReturn

from allauth.account.utils import get_next_redirect_url
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialAccount, SocialApp, SocialLogin, SocialToken
from allauth.socialaccount.providers.base import AuthError, AuthProcess
from allauth.socialaccount.providers.oauth2.client import OAuth2Client, OAuth2Error
from allauth.socialaccount.providers.oauth2.views import OAuth2CallbackView
from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.conf import settings
from django.contrib import auth, messages
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from approvals import people
from approvals.accounts.models import User
from approvals.accounts.session_store import OUTLIVES_PASSWORDS
from approvals.core.errors import Forbidden, NotFound
from approvals.core.transactions import release_connection
from approvals.core.urls import absolute_url
from approvals.people.claims import Claims

logger = logging.getLogger(__name__)

PROVIDER_ID = "sso"
PROVIDER_FAULTS = (OSError, OAuth2Error, LookupError, ValueError)
"""Raised when the provider is unreachable, or its answer is not valid OpenID Connect."""
CLOCK_SKEW = 60
TOO_MANY_GROUPS = (
    "You are in too many groups for your identity provider to list, so none of them counts here. "
    "Ask an admin to have it send only the groups that Sayso uses."
)


class Protocol(OpenIDConnectOAuth2Adapter):  # type: ignore[misc]
    @property
    def basic_auth(self) -> bool:
        """A provider that lists no method takes HTTP Basic, by the standard. allauth would post the secret."""
        return "token_endpoint_auth_methods_supported" not in self.openid_config or bool(super().basic_auth)

    def get_access_token_data(self, request: HttpRequest, app: SocialApp, client: OAuth2Client, **more: Any) -> Any:
        """Okta lists both methods, and holds each client to one. A code is not used up by a client that is refused."""
        try:
            return super().get_access_token_data(request, app, client, **more)
        except OAuth2Error as first:
            client.basic_auth = not client.basic_auth
            other = "client_secret_basic" if client.basic_auth else "client_secret_post"
            if other not in self.openid_config.get("token_endpoint_auth_methods_supported", [other]):
                raise
            try:
                return super().get_access_token_data(request, app, client, **more)
            except OAuth2Error as second:
                raise OAuth2Error(f"{first}. With {other}: {second}") from None

    def complete_login(self, request: HttpRequest, app: SocialApp, token: SocialToken, **more: Any) -> Any:
        app.settings["fetch_userinfo"] = "userinfo_endpoint" in self.openid_config
        return super().complete_login(request, app, token, **more)

    @property
    def scopes(self) -> list[str]:
        """Okta sends groups only with their scope. Entra ID, Google and Keycloak refuse a scope that they lack."""
        wants_groups = settings.SAYSO_OIDC_GROUPS and "groups" in self.openid_config.get("scopes_supported", ())
        return ["openid", "profile", "email", *(["groups"] if wants_groups else [])]

    def get_callback_url(self, request: HttpRequest, app: SocialApp) -> str:
        """Not from the Host header, which a proxy may have rewritten."""
        return absolute_url(reverse("sso_callback"))


class Provider(OpenIDConnectProvider):  # type: ignore[misc]
    @cached_property
    def protocol(self) -> Protocol:
        """Made once for each request, since each instance fetches the provider's configuration."""
        return Protocol(self.request, PROVIDER_ID)

    def get_oauth2_adapter(self, request: HttpRequest) -> Protocol:
        return self.protocol

    def sociallogin_from_response(self, request: HttpRequest, response: dict[str, Any]) -> SocialLogin:
        """Only carries the answer. allauth would go on to read claims that `Claims` reads, and trip over odd ones."""
        return SocialLogin(account=SocialAccount(extra_data=response), provider=self)


class Adapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def get_provider(self, request: HttpRequest, provider: str, client_id: str | None = None) -> Provider:
        return _provider(request)

    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> NoReturn:
        """Always raises a response, so that allauth never goes on to create an account of its own."""
        answer = sociallogin.account.extra_data
        claims = _claims(answer["id_token"], answer.get("userinfo"))
        try:
            if asked := sociallogin.state.get("data"):
                _confirm(request, claims, answer["id_token"].get("auth_time"), **asked)
            else:
                auth.login(request, people.sign_in_by_identity(claims))
                request.session[OUTLIVES_PASSWORDS] = True
        except Forbidden as refusal:
            raise ImmediateHttpResponse(_redirect_with_error(request, str(refusal))) from None
        if claims.groups_are_truncated and settings.SAYSO_OIDC_GROUPS:
            messages.warning(request, TOO_MANY_GROUPS)
        raise ImmediateHttpResponse(redirect(sociallogin.get_redirect_url(request) or settings.LOGIN_REDIRECT_URL))

    def on_authentication_error(
        self, request: HttpRequest, provider: Provider, error: str, exception: Exception | None, extra_context: Any
    ) -> NoReturn:
        if error == AuthError.CANCELLED:
            raise ImmediateHttpResponse(
                _redirect_with_error(request, "Single sign-on was cancelled, or your provider refused it.")
            )
        if fault := exception or ("state" in extra_context and request.GET.get("error")):
            raise ImmediateHttpResponse(_failed(request, fault))
        raise ImmediateHttpResponse(
            _redirect_with_error(request, "That sign-in did not start here, or took too long. Try again.")
        )


@login_not_required
@never_cache
@require_GET
def start(request: HttpRequest) -> Any:
    """A GET, because a form would need the provider and all its redirects in the CSP's form-action.

    With `confirm=yes`, someone who is signed in authenticates afresh, and their session gets `confirmed_at`.
    """
    provider, destination = _provider(request), get_next_redirect_url(request)
    asked, params = None, {}
    if request.GET.get("confirm") == "yes" and request.user.is_authenticated:
        asked, params = {"account": request.user.pk, "since": time.time()}, {"prompt": "login", "max_age": "0"}
    release_connection()
    try:
        scopes = provider.protocol.scopes
        return provider.redirect(request, AuthProcess.LOGIN, destination, asked, auth_params=params, scope=scopes)
    except PROVIDER_FAULTS as fault:
        return _failed(request, fault)


@login_not_required
@never_cache
@require_GET
def callback(request: HttpRequest) -> Any:
    try:
        return OAuth2CallbackView.adapter_view(Protocol(request, PROVIDER_ID))(request)
    except PROVIDER_FAULTS as fault:
        return _failed(request, fault)


def _provider(request: HttpRequest) -> Provider:
    if not (given := settings.SAYSO_OIDC):
        raise NotFound("Single sign-on is not set up here. Sign in with a password.")
    options = {"server_url": given["issuer"].rstrip("/"), "oauth_pkce_enabled": True}
    credentials = {"client_id": given["client_id"], "secret": given["client_secret"]}
    return Provider(request, SocialApp(provider=Provider.id, provider_id=PROVIDER_ID, settings=options, **credentials))


def _claims(token: dict[str, Any], userinfo: dict[str, Any] | None) -> Claims:
    # allauth checks the ID token's audience and expiry. It leaves these two checks of the standard to us.
    if token["iss"].rstrip("/") != settings.SAYSO_OIDC["issuer"].rstrip("/"):
        raise OAuth2Error(f"The ID token's issuer is {token['iss']}, which is not SAYSO_OIDC_ISSUER.")
    if userinfo and str(token["sub"]) != str(userinfo["sub"]):
        raise OAuth2Error("The ID token and the user info are about different people.")
    return Claims.read(token, userinfo or {})


def _confirm(request: HttpRequest, claims: Claims, auth_time: object, *, account: int, since: float) -> None:
    if not (isinstance(request.user, User) and request.user.pk == account):
        raise Forbidden("You were signed out meanwhile. Sign in, and try again.")
    # The two parameters pass through the browser, where they can be removed. Only auth_time shows that they held.
    if auth_time is not None and not float(str(auth_time)) >= since - CLOCK_SKEW:
        raise Forbidden("Your identity provider did not ask you to sign in afresh. Sign out there, and try again.")
    people.sign_in_by_identity(claims, confirming=request.user)
    request.session["confirmed_at"] = time.time()


def _failed(request: HttpRequest, fault: object) -> HttpResponse:
    logger.warning("Single sign-on failed: %r. Check the SAYSO_OIDC_ settings and the provider.", fault)
    return _redirect_with_error(
        request, "Single sign-on did not work. Try again, or ask an admin to read the server's log."
    )


def _redirect_with_error(request: HttpRequest, why: str) -> HttpResponse:
    messages.error(request, why)
    return redirect("account" if request.user.is_authenticated else "account_login")
