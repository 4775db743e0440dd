"""A real OpenID provider on loopback, which the settings point at. It can take the shape of the common ones."""

import threading
from urllib.parse import urlsplit

import flask
import jwt
import oidc_provider_mock
import pytest
import requests
from django.test import Client
from werkzeug.serving import make_server

from approvals.accounts.actor import Actor, Via
from approvals.accounts.models import User
from hitl_project import environment
from tests.support.people import Person


class IdentityProvider:
    """`configuration`, `id_token` and `userinfo` are laid over what the provider sends. None removes a key."""

    def __init__(self, settings):
        self.settings, self.http = settings, requests.Session()
        self.http.trust_env = False
        self.configuration, self.id_token, self.userinfo = {}, {}, {}
        app = oidc_provider_mock.app(require_client_registration=True)
        app.after_request(self._reshape)
        self.server = make_server("localhost", 0, app, threaded=True)
        self.url = f"http://localhost:{self.server.server_port}"

    def _reshape(self, response):
        def overlaid(sent, changes):
            return {key: value for key, value in (sent | changes).items() if value is not None}

        path, sent = flask.request.path, response.get_json(silent=True)
        if path == "/.well-known/openid-configuration":
            sent = overlaid(sent, self.configuration)
        elif path == "/userinfo":
            sent = overlaid(sent, self.userinfo)
        elif path == "/oauth2/token" and "id_token" in sent:
            claims = overlaid(jwt.decode(sent["id_token"], options={"verify_signature": False}), self.id_token)
            sent["id_token"] = jwt.encode(claims, "a key that nobody checks, since TLS vouches for the token")
        else:
            return response
        response.set_data(flask.json.dumps(sent))
        return response

    def register(self, method="client_secret_basic"):
        registration = {
            "redirect_uris": [f"{self.settings.SAYSO_URL}/sso/callback"],
            "token_endpoint_auth_method": method,
        }
        client = self.http.post(f"{self.url}/oauth2/clients", json=registration).json()
        credentials = {name: client[name] for name in ("client_id", "client_secret")}
        self.settings.SAYSO_OIDC = {"issuer": self.url, "name": "Company ID", **credentials}

    def maps(self, groups):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("SAYSO_OIDC_GROUPS", groups)
            self.settings.SAYSO_OIDC_GROUPS = environment.oidc_groups()

    def knows(self, subject, email, *, verified=True, **more):
        claims = {"email": email, "email_verified": verified, **more}
        self.http.put(f"{self.url}/users/{subject}", json=claims).raise_for_status()

    def callback_for(self, client, start="/sso", **form):
        """Where the provider sends a browser that started at our site and filled in the provider's form."""
        answer = self.http.post(client.get(start).url, form, allow_redirects=False)
        return urlsplit(answer.headers["Location"])._replace(scheme="", netloc="").geturl()

    def sign_in(self, client, subject, start="/sso"):
        return client.get(self.callback_for(client, start, sub=subject), follow=True)

    def member(self, name, *groups):
        """Signs in as someone who is in these groups, and returns them as one of the cast."""
        self.knows(name, f"{name}@example.com", groups=groups)
        self.sign_in(client := Client(), name)
        person = Person.__new__(Person)
        person.name, person.client, person.user = name, client, User.objects.get(identities__subject=name)
        person.actor = Actor(person.user, Via.SCRIPT)
        return person


@pytest.fixture
def provider(database, settings, monkeypatch):
    monkeypatch.setenv("no_proxy", "localhost,127.0.0.1")
    provider = IdentityProvider(settings)
    (thread := threading.Thread(target=provider.server.serve_forever, args=[0.01])).start()
    try:
        provider.register()
        yield provider
    finally:
        provider.http.close()
        provider.server.shutdown()
        thread.join()
