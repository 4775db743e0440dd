"""A real OpenID provider on loopback, which the settings point at."""

from urllib.parse import urlsplit

import pytest
import requests
from oidc_provider_mock import run_server_in_thread


class IdentityProvider:
    def __init__(self, url):
        self.url, self.http = url, requests.Session()
        self.http.trust_env = False

    def knows(self, subject, email, *, verified=True):
        self.http.put(
            f"{self.url}/users/{subject}", json={"email": email, "email_verified": verified}
        ).raise_for_status()

    def callback_for(self, client, start="/sso", **form):
        """Where the provider sends a browser that started at our site and filled in the provider's form."""
        answer = self.http.post(client.get(start).url, form, allow_redirects=False)
        return urlsplit(answer.headers["Location"])._replace(scheme="", netloc="").geturl()

    def sign_in(self, client, subject):
        return client.get(self.callback_for(client, sub=subject), follow=True)


@pytest.fixture
def provider(database, settings, monkeypatch):
    monkeypatch.setenv("no_proxy", "localhost,127.0.0.1")
    with run_server_in_thread(require_client_registration=True) as server:
        provider = IdentityProvider(f"http://localhost:{server.server_port}")
        registration = {"redirect_uris": [f"{settings.SAYSO_URL}/sso/callback"]}
        registration["token_endpoint_auth_method"] = "client_secret_basic"
        client = provider.http.post(f"{provider.url}/oauth2/clients", json=registration).json()
        credentials = {name: client[name] for name in ("client_id", "client_secret")}
        settings.SAYSO_OIDC = {"issuer": provider.url, "name": "Company ID", **credentials}
        yield provider
        provider.http.close()
