import io
from contextlib import suppress
from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command
from django.test import Client
from django.utils import timezone
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from approvals import consumers, people
from approvals.accounts.models import Link, User
from tests.support.accounts import log, press, secret_in, signed_in
from tests.support.people import PASSWORD


@pytest.fixture
def off(provider, settings):
    settings.SAYSO_PASSWORDS = False


def shell(*arguments):
    call_command(*arguments, stdout=(output := io.StringIO()))
    return output.getvalue()


def test_turning_passwords_off_ends_their_sessions_and_links_and_nothing_else(provider, settings, admin, reviewer):
    link, form = secret_in(press(admin, reviewer, "link")), {"login": "reviewer", "password": PASSWORD}
    (by_password := Client()).post("/sign-in", form)
    by_sso = provider.member("admin")
    assert signed_in(by_password) == "reviewer"

    settings.SAYSO_PASSWORDS, client = False, Client()
    assert (signed_in(by_password), signed_in(by_sso.client)) == (None, "admin")
    assert reviewer.api("GET", "/requests").status_code == 200
    page = client.get("/sign-in").text
    assert "Continue with Company ID" in page
    assert "password" not in page.lower()
    for refused in (
        client.post("/sign-in", form),
        client.post(link, {"password": PASSWORD, "again": PASSWORD}),
        client.post("/password/forgot", {"email": "reviewer@example.com"}),
        by_sso.client.get("/password"),
        press(by_sso, reviewer, "link"),
    ):
        assert (refused.status_code, "Passwords are turned off here" in refused.text) == (403, True)
    assert not signed_in(client)

    settings.SAYSO_PASSWORDS = True
    assert not signed_in(by_password)


def test_an_invitation_needs_an_email_and_holds_no_secret(off, provider, admin, mail_server):
    assert "required" in admin.client.post("/people/invite", {"username": "new"}).text
    page = admin.client.post("/people/invite", {"username": "new", "email": "new@example.com"}, follow=True)
    assert "new can now sign in with Company ID. They were told by mail." in page.text
    assert "Continue with Company ID" in mail_server.messages[0].get_content()
    assert not Link.objects.exists()
    assert signed_in(provider.member("new").client) == "new"


def test_the_first_account_is_made_with_an_email_and_no_password(off, provider, client):
    url = f"/set-up/{people.issue_link(Link.Purpose.SET_UP)}"
    assert "required" in client.post(url, {"username": "first"}).text
    client.post(url, {"username": "first", "email": "first@example.com", "password": PASSWORD})
    assert (signed_in(client), User.objects.get().has_usable_password()) == ("first", False)
    assert provider.member("first").user.is_admin


def test_the_shell_is_the_way_back_in(off, client, bot):
    assert "sayso signinlink rescue" in shell("adduser", "rescue", "--role", "admin")
    link = shell("signinlink", "Rescue").split()[-1]
    client.get(link)
    assert client.get("/people").status_code == 200
    assert "sayso signinlink" in Client().get(link).text
    assert log()[-2:] == [
        "Someone on the server made a one-time sign-in link for rescue.",
        "rescue signed in with a one-time link.",
    ]
    for name, why in (("bot", "cannot sign in"), ("nobody", "no account named")):
        with pytest.raises(CommandError, match=why):
            shell("signinlink", name)


def test_a_session_and_its_sockets_end_at_the_maximum_age_however_busy(reviewer, settings, site, monkeypatch):
    settings.SAYSO_SESSION_HOURS, client, real = 8, Client(), timezone.now
    monkeypatch.setattr(consumers, "HEARTBEAT", 0.05)
    client.post("/sign-in", {"login": "reviewer", "password": PASSWORD})
    headers = {"Cookie": f"sayso_session={client.session.session_key}"}
    with connect(
        f"{site.replace('http', 'ws')}/ws/site", additional_headers=headers, origin=site, proxy=None
    ) as socket:
        monkeypatch.setattr(timezone, "now", lambda: real() + timedelta(hours=7.9))
        client.session.save()
        socket.recv(20)
        assert signed_in(client) == "reviewer"
        monkeypatch.setattr(timezone, "now", lambda: real() + timedelta(hours=8))
        with suppress(ConnectionClosed):
            for _ in range(50):
                socket.recv(20)
        assert socket.close_code == consumers.ACCESS_ENDED
    assert not signed_in(client)
    client.post("/sign-in", {"login": "reviewer", "password": PASSWORD})
    assert signed_in(client) == "reviewer"


def test_a_session_of_the_last_release_lasts_until_an_age_is_set(reviewer, settings):
    settings.SESSION_ENGINE, engine = "django.contrib.sessions.backends.db", settings.SESSION_ENGINE
    session = reviewer.client.session
    del session["signed_in_at"], session["outlives_passwords"]
    session.save()
    settings.SESSION_ENGINE = engine
    assert signed_in(reviewer.client) == "reviewer"
    settings.SAYSO_SESSION_HOURS = 8
    assert not signed_in(reviewer.client)
