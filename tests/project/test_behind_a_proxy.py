import re
import runpy

import pytest
from django.core.management import call_command
from django.test import Client

from tests.support.people import PASSWORD

URL = "https://sayso.example.com:8443"
FOLLOWING = ("SAYSO_URL", "ALLOWED_HOSTS", "CSRF_", "SECURE_", "SESSION_", "SILENCED_")


@pytest.fixture(autouse=True)
def https(settings, monkeypatch, tmp_path):
    """Whatever the product's settings derive from that address."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SAYSO_URL", URL)
    for name, value in runpy.run_path(str(settings.PACKAGE_DIR / "settings.py")).items():
        if name.startswith(FOLLOWING):
            setattr(settings, name, value)


def sign_in(person, origin, **headers):
    client = Client(enforce_csrf_checks=True, headers=headers)
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', client.get("/sign-in").text)[1]
    form = {"login": person.name, "password": PASSWORD, "csrfmiddlewaretoken": token}
    return client.post("/sign-in", form, headers={"Origin": origin})


def test_djangos_deployment_check_is_clean(capsys):
    call_command("check", deploy=True, fail_level="WARNING")
    assert "no issues" in capsys.readouterr().out


@pytest.mark.parametrize(
    "forwarded",
    [
        {"Host": "sayso.example.com:8443", "X-Forwarded-Proto": "https"},
        {"Host": "sayso.example.com"},
        {"Host": "127.0.0.1:8000"},
    ],
)
def test_signing_in_works_whatever_the_proxy_forwards(reviewer, forwarded):
    response = sign_in(reviewer, URL, **forwarded)
    assert (response.status_code, response["Location"]) == (302, "/")
    assert response.cookies["sayso_session"]["secure"]
    assert response["Strict-Transport-Security"] == "max-age=31536000"


def test_plain_http_through_the_proxy_is_sent_to_the_public_port():
    response = Client().get("/inbox?q=1", headers={"Host": "sayso.example.com", "X-Forwarded-Proto": "http"})
    assert (response.status_code, response["Location"]) == (301, f"{URL}/inbox?q=1")


@pytest.mark.parametrize("origin", ["https://sayso.example.com", "http://sayso.example.com:8443"])
def test_another_port_or_scheme_names_the_setting(reviewer, origin, caplog):
    response = sign_in(reviewer, origin, Host=origin.partition("//")[2])
    assert response.status_code == 403
    assert f"SAYSO_URL is {URL}" in response.text
    assert f"sent from '{origin}', but SAYSO_URL is {URL}" in caplog.text


def test_another_host_names_the_setting_but_a_load_balancer_may_use_any(database):
    client = Client(headers={"Host": "web-1.internal:8000", "X-Forwarded-Proto": "http"})
    page, route = client.get("/sign-in"), client.get("/api/v1/runs")
    assert (page.status_code, route.status_code, route.json()["code"]) == (400, 400, "wrong_address")
    assert f"SAYSO_URL is {URL}" in page.text
    assert [client.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 200]
