import html
import re
from contextlib import suppress
from datetime import timedelta

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from django.utils.html import strip_tags
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from agents.llm.scripted import call
from approvals import consumers
from approvals.accounts.actor import Actor, Via
from approvals.accounts.models import StandIn, User
from approvals.calls.deadlines import fire_deadlines
from approvals.calls.models import Status
from approvals.calls.quorum import Quorum
from approvals.core.errors import Forbidden, NotFound
from approvals.people.groups import record_lapses
from tests.support.accounts import change, log, name_stand_in, now, press, secret_in, signed_in
from tests.support.ledger import solo
from tests.support.passkeys import Device
from tests.support.people import Person
from tests.support.races import overtaken
from tests.support.receivers import deliver

WEEK = timedelta(days=7)


@pytest.fixture
def member(provider):
    provider.maps("staff=reviewer; pay=team:Finance; it=admin; ops=operator")
    return provider.member


@pytest.fixture
def ada(member, finance1):
    return member("ada", "staff", "pay")


@pytest.fixture
def run(start, rule, ada):
    rule("review", team="finance", approvals=2)
    return start(solo(), call("budget", amount=5), "Done.")


@pytest.fixture
def later(monkeypatch):
    """Moves the clock, and runs no worker."""
    real = timezone.now
    return lambda time: monkeypatch.setattr(timezone, "now", lambda: real() + time)


def held(person):
    return now(person).rights.listed()


def test_groups_make_the_account_and_are_followed_at_each_sign_in(ada, member):
    assert log()[-3] == (
        "Sayso added ada at their first single sign-on, as reviewer in finance, for being in “staff” and “pay”."
    )
    assert not ada.user.has_usable_password()
    member("ada", "ops", "pay", "unmapped")
    assert (
        log()[-2] == "Sayso changed ada to match their groups: added the role operator and removed the role reviewer."
    )
    member("ada", "ops", "pay")
    assert log()[-2:] == ["ada signed in with single sign-on."] * 2


def test_a_name_is_never_reused_in_any_case(provider, member, admin):
    press(admin, Person("ADA"), "deactivate")
    for number, email in enumerate(["ada@example.org", "Ada@example.net", "_o'hara@example.com", "=@example.com"]):
        provider.knows(f"s{number}", email, groups=["staff"], preferred_username="admin")
        provider.sign_in(Client(), f"s{number}")
    names = User.objects.filter(is_reviewer=True).order_by("pk").values_list("username", flat=True)
    assert list(names) == ["ada-2", "ada-3", "ohara", "person"]


def test_an_email_that_has_an_account_never_gets_a_second(provider, member, ada, admin, reviewer, bot, client):
    press(admin, reviewer, "deactivate")
    count = User.objects.count()
    for email in ("REVIEWER@example.com", "bot@example.com", "ada@example.com", "ada@example.com ", "ådå@example.com"):
        provider.knows("new", email, groups=["it"])
        provider.sign_in(client, "new")
        assert not signed_in(client)
    assert (
        "ada has this email" in admin.client.post("/people/invite", {"username": "b", "email": "ada@example.com"}).text
    )
    assert member("finance1", "ops").user.roles == ["reviewer", "operator"]
    assert User.objects.count() == count


def test_what_an_admin_gave_outlasts_the_groups_and_nothing_else_does(ada, member, admin, later):
    change(admin, ada, email="ada@example.org")  # saving the form must not make the groups' rights the admin's
    admin.client.post("/people/teams/new", {"name": "legal", "members": [ada.user.pk]})
    member("finance1", "staff", "pay", "ops")
    later(WEEK)
    assert held(ada) == {"roles": [], "teams": ["legal"]}
    assert User.objects.get(username="finance1").rights.listed() == {"roles": ["reviewer"], "teams": ["finance"]}
    assert member("finance1").user.rights.listed() == {"roles": ["reviewer"], "teams": ["finance"]}


def test_an_admin_can_hand_a_right_over_to_the_groups(run, member, admin, finance1):
    member("finance1", "staff", "pay").approve(run.request)
    change(admin, finance1, roles=[], teams=[])
    assert log()[-1].endswith("Their groups still give reviewer and finance.")
    assert Quorum(run.request).missing() == 1
    member("finance1")
    assert (held(finance1), Quorum(run.request).missing()) == ({"roles": [], "teams": []}, 2)


@pytest.mark.parametrize("left", ["staff", "pay"])
def test_a_lost_group_voids_approvals_for_good(run, ada, member, finance1, reviewer, left):
    name_stand_in(ada, ada, reviewer)
    ada.approve(run.request)
    member("ada", left)
    member("ada", "staff", "pay")
    assert any(line.startswith("The approval of budget by ada no longer counts") for line in log())
    assert StandIn.objects.current().exists() == (left == "staff")
    assert finance1.approve(run.request).status == Status.PENDING
    assert ada.approve(run.request).status == Status.APPROVED


def test_rights_lapse_on_every_route_with_no_worker(run, ada, later, settings):
    def reads():
        path = f"/requests/{run.request.pk}"
        return [ada.client.get(path).status_code, ada.api("GET", path).status_code]

    later(WEEK - timedelta(minutes=1))
    assert (reads(), Quorum(run.request).eligible_names()) == ([200, 200], ["ada", "finance1"])
    later(WEEK)
    settings.SAYSO_OIDC_GROUPS = {}  # as in a script that was started without the setting
    assert (reads(), Quorum(run.request).eligible_names()) == ([403, 404], ["finance1"])
    for via in Via:
        ada.actor = Actor(ada.user, via)
        with pytest.raises(NotFound):
            ada.approve(run.request)


@pytest.mark.parametrize("own", [{"roles": ["reviewer"]}, {"teams": ["finance"]}], ids=str)
def test_a_stand_in_has_no_right_that_has_lapsed(run, ada, admin, reviewer, later, own):
    change(admin, ada, **own)
    name_stand_in(ada, ada, reviewer, last=10)
    assert len(reviewer.api("GET", "/requests").json()["items"]) == 1
    later(WEEK)
    assert reviewer.api("GET", "/requests").json()["items"] == ada.api("GET", "/requests").json()["items"] == []
    assert Quorum(run.request).eligible_names() == ["finance1"]
    with pytest.raises((Forbidden, NotFound)):
        reviewer.approve(run.request)


def test_an_approval_whose_right_has_lapsed_is_not_claimed(run, ada, finance1, later, effects):
    later(WEEK - timedelta(minutes=1))
    ada.approve(run.request)
    finance1.approve(run.request)
    later(WEEK)
    assert run.advance().request.status == Status.PENDING
    assert effects == []


@pytest.mark.parametrize("way", ["sign-in", "admin"])
def test_coming_back_after_a_lapse_revives_no_approval(run, ada, member, admin, later, way):
    ada.approve(run.request)
    later(WEEK)
    member("ada", "staff", "pay") if way == "sign-in" else change(admin, ada, roles=["reviewer"], teams=["finance"])
    assert (held(ada), Quorum(run.request).missing()) == ({"roles": ["reviewer"], "teams": ["finance"]}, 2)


def test_only_a_single_sign_on_renews_them_and_a_worker_records_the_lapse_once(ada, member, later):
    later(timedelta(days=6))
    member("ada", "staff")
    later(timedelta(days=12))
    Client().force_login(ada.user)
    fire_deadlines()
    assert held(ada)["roles"] == ["reviewer"]
    later(timedelta(days=13))
    fire_deadlines()
    fire_deadlines()
    lapse = "ada had no single sign-on for seven days, so Sayso removed the role reviewer."
    assert log()[-2:] == ["ada signed in with single sign-on.", lapse]


def test_a_passkey_is_added_after_single_sign_on_and_its_sign_in_renews_nothing(run, ada, provider, later, settings):
    start = re.search(r'href="(/sso\?confirm[^"]*)', ada.client.get("/account/passkeys").text)[1]
    provider.sign_in(ada.client, "ada", html.unescape(start))
    device = Device(ada)
    assert "Your passkey is added." in device.create().text
    later(WEEK - timedelta(hours=1))
    settings.SAYSO_SESSION_HOURS, ada.client = 8, Client()
    device.send("/sign-in", "/passkey", ada.client)
    assert ada.client.get(run.request.get_absolute_url()).status_code == 200
    later(WEEK)
    assert (signed_in(ada.client), ada.client.get(run.request.get_absolute_url()).status_code) == ("ada", 403)
    later(WEEK + timedelta(hours=7))
    assert not signed_in(ada.client)


def test_a_sign_in_that_overtakes_the_worker_keeps_its_rights(ada, member, later):
    later(WEEK)
    with overtaken("lapse", by=lambda: member("ada", "staff")):
        fire_deadlines()
    assert held(ada)["roles"] == ["reviewer"]


def test_nobody_is_told_of_a_request_after_their_right_has_lapsed(mail_server, run, later):
    later(WEEK)
    deliver()
    assert mail_server.recipients == ["finance1@example.com"]


def test_a_socket_closes_when_the_right_lapses(ada, site, later, monkeypatch):
    monkeypatch.setattr(consumers, "HEARTBEAT", 0.05)
    headers = {"Authorization": f"Bearer {ada.token}"}
    with connect(f"{site.replace('http', 'ws')}/ws/site", additional_headers=headers, proxy=None) as socket:
        socket.recv(20)
        later(WEEK)
        with suppress(ConnectionClosed):
            for _ in range(50):
                socket.recv(20)
        assert socket.close_code == consumers.ACCESS_ENDED


def test_a_link_dies_with_the_role_of_the_admin_who_made_it(member, reviewer, later, client):
    root = member("root", "it")
    later(WEEK - timedelta(hours=1))
    link = secret_in(press(root, reviewer, "link"))
    assert client.get(link).status_code == 200
    later(WEEK)
    assert (client.get(link).status_code, root.client.get("/people").status_code) == (404, 403)


def test_the_provider_can_remove_the_last_admin_and_the_people_page_cannot(member, caplog):
    root = member("root", "it")
    for button in ("deactivate", "unlink"):
        assert "is the last active admin" in press(root, root, button).text
    member("root")
    assert (held(root)["roles"], "root was the last admin" in caplog.text) == ([], True)


def test_an_admin_whose_role_has_lapsed_is_not_another_admin(member, admin, later):
    member("root", "it")
    later(WEEK)
    assert "is the last active admin" in change(admin, admin, roles=[]).text


def test_unlinking_ends_what_groups_gave(ada, admin):
    press(admin, ada, "unlink")
    assert log()[-1] == "admin ended what groups gave ada: removed the role reviewer and removed the team finance."


def test_the_people_pages_say_what_comes_from_groups(ada, admin, later):
    page = strip_tags(admin.client.get(ada.user.get_absolute_url()).text)
    assert all(words in page for words in ("The reviewer role", "from staff", "The team finance", "Lapses"))
    assert "Rights from groups lapse " in admin.client.get("/people?q=ada+finance+reviewer").text
    later(WEEK)
    assert "Rights from groups lapsed" in admin.client.get("/people").text
    assert all("Nobody matches" in admin.client.get(f"/people?q=ada+{word}").text for word in ("finance", "reviewer"))


def test_without_groups_it_costs_no_query(finance1):
    with CaptureQueriesContext(connection) as queries:
        record_lapses()
        assert now(finance1).team_names == {"finance"}
    assert len(queries) == 2  # the account, and its teams
