"""Every page that the URL configuration names, empty and full, light and dark, wide and narrow."""

import re
from itertools import product

import pytest
from django.test import Client
from django.urls import URLResolver, get_resolver
from django.utils.regex_helper import normalize

from approvals import people
from approvals.accounts.actor import SHELL
from approvals.accounts.models import Link
from approvals.audit.models import Action, Entry
from approvals.calls.models import Kind, Request, Status
from approvals.notifications.actions import add_destination, send_test
from approvals.notifications.models import Channel
from approvals.policy.models import Rule
from tests.support.backlog import backlog
from tests.support.browser import LOAD_AXE, faults_in_every_look
from tests.support.people import Person

NOT_PAGES = ("/api/", "/sso", "/metrics")
PARAMETER = re.compile(r"%\((\w+)\)s")


def routes(patterns=None, prefix="/"):
    """Such as `/runs/%(run_id)s`."""
    for each in get_resolver().url_patterns if patterns is None else patterns:
        route = prefix + normalize(each.pattern.regex.pattern)[0][0]
        if not route.startswith(NOT_PAGES):
            yield from routes(each.url_patterns, route) if isinstance(each, URLResolver) else [route]


def answer(person, path):
    return (person.client if person else Client()).get(path)


def is_page(response):
    assert response.status_code < 500, f"{response.request['PATH_INFO']} fails"
    return not response.streaming and response.content.startswith(b"<!doctype html>")


@pytest.fixture
def chief(database, mail_server, slack):
    """Has every role, on a site that has mail and Slack, so that no page is withheld."""
    return Person("chief", "admin", "operator", "reviewer", teams=["finance"])


@pytest.fixture(scope="module")
def checked():
    """What each page held. One that is the same empty and full is checked once."""
    return set()


@pytest.fixture
def sweep(visit, checked):
    def sweep(person, paths):
        page, found = visit(person, "about:blank"), []
        page.add_init_script(LOAD_AXE)
        for path in paths:
            if not is_page(response := answer(person, path)):
                continue
            held = re.sub(r'name="(csrf\w+|nonce)" value="\w+"', "", response.text.partition("<main")[2])
            if held not in checked:
                checked.add(held)
                page.goto(path)
                page.evaluate("document.querySelectorAll('details:not(.menu)').forEach((each) => each.open = true)")
                found += [f"{path} at {fault}" for fault in faults_in_every_look(page)]
        assert not found, "\n".join(found)

    return sweep


def plain_routes():
    return [route for route in routes() if not PARAMETER.search(route)]


def test_every_page_of_a_new_installation(sweep, chief):
    assert {"/inbox", "/audit/overview", "/people/teams"} < set(plain_routes())
    sweep(chief, [*plain_routes(), "/nowhere"])
    sweep(Person("newcomer"), ["/", "/audit"])


def test_every_page_before_signing_in(sweep, mail_server, database):
    sweep(None, [f"/set-up/{people.issue_link(Link.Purpose.SET_UP)}"])
    invitation = people.invite("new", by=SHELL, roles=[], teams=[], email="")
    sweep(None, [*plain_routes(), "/sign-in/used-up", f"/password/{invitation.secret}"])


def test_every_page_after_a_fortnight_of_work(sweep, site, chief):
    hook = add_destination("Ledger", Channel.WEBHOOK, f"{site}/ledger", by=chief.actor)
    send_test(hook.pk, by=chief.actor)
    with backlog(waiting=10, decided=4) as company:
        assert all(person.token for person in (chief, company.bot))
        waiting = Request.objects.pending()
        pictured = waiting.filter(agent="chat_usd").first()
        informed = next(request for request in waiting if request.looked_at)
        values = {
            "request_id": [
                *(waiting.filter(kind=kind).first().pk for kind in Kind),
                pictured.pk,
                Request.objects.exclude(status=Status.PENDING).first().pk,
            ],
            "run_id": [company.runs[0].pk, informed.run_id],
            "step": [informed.looked_at[0]["step"]],
            "seq": [Entry.objects.filter(action=Action.DECISION_MADE).first().seq],
            "key": [Rule.objects.first().key],
            "pk": [chief.user.pk, company.bot.user.pk],
            "sha256": [pictured.images[0]["sha256"]],
            "kind": ["agents"],
            "name": ["support"],
            "channel": Channel.values,
            "destination_id": [hook.pk],
            "delivery_id": [hook.deliveries.first().pk],
        }
        paths = [path for route in routes() if "%(secret)s" not in route for path in filled(route, values, chief)]
        sweep(chief, [*paths, "/runs/cancel?all=on"])


def filled(route, values, person):
    """Its addresses that show something."""
    if not (names := PARAMETER.findall(route)):
        return [route]
    assert set(names) <= values.keys(), f"Give the sweep a value for {route}."
    paths = [route % dict(zip(names, each, strict=True)) for each in product(*map(values.get, names))]
    found = [path for path in paths if answer(person, path).status_code not in (403, 404)]
    assert found, f"Give the sweep a value that {route} shows."
    return found
