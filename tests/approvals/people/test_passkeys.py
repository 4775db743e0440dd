"""Adding and removing passkeys, and signing in with one."""

import re
import time

import pytest
from django.test import Client
from django.urls import reverse

from approvals import people
from approvals.accounts.actor import SHELL
from approvals.accounts.models import Identity, Passkey
from approvals.audit.models import Action, Entry
from approvals.core.errors import Forbidden
from approvals.notifications.models import Preference
from approvals.people import passkeys
from tests.support.accounts import press
from tests.support.pages import words
from tests.support.passkeys import PRESENT, Device
from tests.support.people import PASSWORD, Person
from tests.support.receivers import deliver

PAGE, CONFIRM, ADD = "/account/passkeys", "/account/passkeys/confirm", "/account/passkeys/add"


def confirm_by_sso(person, ago=0):
    session = person.client.session
    session["confirmed_at"] = time.time() - ago
    session.save()


def is_confirmed(client):
    return "Confirm who you are" not in client.get(PAGE).text


def signed_in(client):
    return client.get("/account").status_code == 200


def test_each_change_is_audited_and_mailed(reviewer, admin, mail_server):
    first, second = Device(reviewer).add(), Device(reviewer)
    first.confirm()
    assert "&lt;b&gt;Phone" in second.create("<b>Phone").text
    reviewer.client.post(f"/people/passkeys/{first.row.pk}/remove")
    assert not is_confirmed(reviewer.client)  # the confirmation ends with the passkey that gave it
    admin.client.post(f"/people/passkeys/{second.row.pk}/remove")
    entries = Entry.objects.filter(action__startswith="passkey.")
    assert [(each.action, each.actor, each.data.get("confirmed_by")) for each in entries] == [
        ("passkey.added", "reviewer", "password"),
        ("passkey.added", "reviewer", "passkey"),
        ("passkey.removed", "reviewer", None),
        ("passkey.removed", "admin", None),
    ]
    deliver()
    assert mail_server.recipients == ["reviewer@example.com"] * 4
    assert mail_server.messages[0]["Subject"] == "[Sayso] A passkey was added to your Sayso account"
    assert re.search("“<b>Phone” was removed from .*, by admin", mail_server.messages[3].get_content())


def test_the_mail_outlasts_an_outage_and_cannot_be_turned_off(reviewer, admin, mail_server, clock):
    Preference.objects.create(person=reviewer.user, requests=False, runs=False)
    mail_server.refuses = "reviewer@example.com"
    Device(reviewer).add()
    deliver()
    assert "Passkey added: reviewer" in words(admin.client.get(reverse("deliveries")))
    mail_server.refuses = None
    clock.advance(61)
    deliver()
    assert mail_server.recipients == ["reviewer@example.com"]


def test_an_admin_cannot_shed_their_passkeys_by_unlinking_themselves(admin):
    device, other = Device(admin).add(), Person("other", "admin")
    Identity.objects.create(user=admin.user, issuer="https://id.example.com", subject="1")
    assert "Remove your passkeys first" in press(admin, admin, "unlink").text
    assert device.row.removed_at is None
    press(other, admin, "unlink")
    assert device.row.removed_at


def test_removing_a_passkey_ends_the_sessions_that_it_began_but_for_the_removers(reviewer):
    device, lost, kept = Device(reviewer).add(), Client(), Client()
    for client in (lost, kept):
        device.send("/sign-in", "/passkey", client)
    device.send(PAGE, CONFIRM, kept)
    assert signed_in(lost)
    kept.post(f"/people/passkeys/{device.row.pk}/remove")
    assert [signed_in(each) for each in (lost, kept, reviewer.client)] == [False, True, True]


def test_a_session_alone_adds_nothing(reviewer):
    client = reviewer.client
    assert "That is not your password" in client.post(CONFIRM, {"password": "wrong"}, follow=True).text
    confirm_by_sso(reviewer)
    made = Device(reviewer).respond(client.get(PAGE).text)
    confirm_by_sso(reviewer, ago=601)
    assert "Confirm who you are, and then try again" in client.post(ADD, {"passkey": made}, follow=True).text
    assert not Passkey.objects.exists()
    confirm_by_sso(reviewer)
    assert client.post(f"{ADD}?next=/inbox", {"passkey": made}).url == "/inbox"
    assert Passkey.objects.get().name == "Passkey 1"


def test_guessing_the_password_is_limited_as_at_sign_in(reviewer):
    for _ in range(10):
        reviewer.client.post(CONFIRM, {"password": "wrong"})
    assert "Too many failed tries" in reviewer.client.post(CONFIRM, {"password": PASSWORD}, follow=True).text
    assert not is_confirmed(reviewer.client)


def test_whoever_has_a_passkey_must_confirm_with_it(admin, reviewer):
    device, theirs = Device(admin).add(), Device(reviewer).add()
    admin.client.post(CONFIRM, {"password": PASSWORD})
    confirm_by_sso(admin)
    theirs.send(PAGE, CONFIRM, admin.client)
    assert not is_confirmed(admin.client)
    admin.client.post(f"/people/passkeys/{device.row.pk}/remove")
    assert reviewer.client.post(f"/people/passkeys/{device.row.pk}/remove").status_code == 403
    with pytest.raises(Forbidden):
        passkeys.remove(device.row, by=admin.actor, confirmation=passkeys.Confirmation("password"))
    assert device.row.removed_at is None
    device.confirm()
    assert is_confirmed(admin.client)


def test_what_cannot_be_added_is_explained(reviewer, finance1):
    theirs, device = Device(finance1).add(), Device(reviewer)
    confirm_by_sso(reviewer)
    assert "needs JavaScript" in reviewer.client.post(ADD, follow=True).text
    assert "at most 100 characters" in device.create("x" * 101).text
    assert "on one line" in device.create("a\0b").text
    assert "added before" in theirs.send(PAGE, ADD, reviewer.client).text
    device.flags = PRESENT
    assert "did not check who you are" in device.create().text
    assert not reviewer.user.passkeys.exists()


def test_a_form_that_is_sent_twice_adds_one(reviewer):
    confirm_by_sso(reviewer)
    page = reviewer.client.get(PAGE).text
    token = re.search(r'csrfmiddlewaretoken" value="(\w+)', page)[1]
    form = {"passkey": Device(reviewer).respond(page), "csrfmiddlewaretoken": token}
    assert [reviewer.client.post(ADD, form).url for _ in range(2)] == ["/account"] * 2
    assert Passkey.objects.count() == 1


def test_a_passkey_signs_in_once_for_each_signature(reviewer):
    assert "passkey" not in Client().get("/sign-in").text
    device, first, second = Device(reviewer, counts=False).add(), Client(), Client()
    form = {"passkey": device.respond(first.get("/sign-in").text), "next": "/inbox"}
    assert first.post("/passkey", form).url == "/inbox"
    assert Entry.objects.filter(action=Action.USER_SIGNED_IN).get().data["method"] == "passkey"
    assert "used already" in second.post("/passkey", form, follow=True).text
    assert (signed_in(first), signed_in(second)) == (True, False)


@pytest.mark.parametrize("why", ["deactivated", "removed", "unlinked", "passwords are off"])
def test_when_it_does_not_sign_in(reviewer, settings, why):
    device, client = Device(reviewer).add(), Client()
    signed = device.respond(client.get("/sign-in").text)
    if why == "deactivated":
        people.deactivate(reviewer.user, by=SHELL)
    elif why == "removed":
        passkeys.remove(device.row, by=SHELL)
    elif why == "unlinked":
        Identity.objects.create(user=reviewer.user, issuer="https://id.example.com", subject="1")
        people.unlink_identity(reviewer.user, by=SHELL)
    else:
        settings.SAYSO_PASSWORDS = False
        assert "passkey" not in client.get("/sign-in").text
    assert client.post("/passkey", {"passkey": signed}).url == "/sign-in"
    assert not signed_in(client)


def test_without_passwords_only_single_sign_on_confirms(reviewer, settings):
    settings.SAYSO_PASSWORDS, settings.SAYSO_OIDC = False, {"name": "Okta"}
    Identity.objects.create(user=reviewer.user, issuer="https://id.example.com", subject="1")
    page = reviewer.client.post(CONFIRM, {"password": PASSWORD}, follow=True).text
    assert 'href="/sso?confirm=yes&amp;next=%2Faccount%2Fpasskeys"' in page
    assert 'type="password"' not in page


@pytest.mark.parametrize(
    ("url", "host", "advice"),
    [
        ("http://127.0.0.1:8000", "127.0.0.1:8000", "Open http://localhost:8000, and sign in there."),
        ("http://sayso.internal", "localhost", "must set SAYSO_URL"),
        ("https://10.0.0.5", "localhost", "must set SAYSO_URL"),
    ],
)
def test_an_address_where_none_can_work_is_explained(reviewer, settings, url, host, advice):
    settings.SAYSO_URL, settings.ALLOWED_HOSTS = url, ["*"]
    confirm_by_sso(reviewer)
    page = reviewer.client.get(PAGE, headers={"Host": host})
    assert advice in words(page)
    assert "data-passkey" not in page.text


def test_after_a_move_to_another_host_name_a_new_one_can_be_added(reviewer, settings):
    Device(reviewer).add()
    settings.SAYSO_URL = "http://new.localhost"
    assert "made for localhost, so it does not work here" in words(reviewer.client.get("/account"))
    device = Device(reviewer)
    device.origin = settings.SAYSO_URL
    assert device.add().row.rp_id == "new.localhost"
