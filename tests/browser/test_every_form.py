"""Every POST form that following links can reach is sent, double-clicked and reloaded. Only the first may count."""

import copy
import re
from collections import Counter, deque
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

import pytest
from django.conf import settings
from django.db import connection, transaction
from django.test import Client
from django.urls import resolve
from django.utils import timezone

from agents import actions, registry
from agents.llm.scripted import ScriptedModel
from approvals import people
from approvals.accounts.actor import SHELL
from approvals.accounts.models import Link
from approvals.audit.models import Action, Entry
from approvals.calls import pauses
from approvals.notifications.actions import add_destination, send_test
from approvals.notifications.models import Channel, Delivery, State
from approvals.people import passwords
from approvals.people.slack import Member, issue_code
from approvals.people.slack import link as link_slack
from tests.support.backlog import backlog
from tests.support.callers import Outsider
from tests.support.forms import Page
from tests.support.ledger import solo
from tests.support.passkeys import Device
from tests.support.people import PASSWORD, Person
from tests.support.runs import Driven

PAGES_OF_A_ROUTE = 10
TRIES_OF_A_FORM = 2
ONE_PAGE_IS_ENOUGH = {"audit", "audit_entry", "audit_overview", "deliveries", "inbox", "runs", "rule_new"}
NOT_STATE = {"django_session", "sayso_cache", "accounts_sentform", "audit_head", "audit_entry"}
COUNTS_EACH_TIME = {"account_login"}
"""Each sign-in is a session of its own, and so is in the audit log. Downloads are too."""
CHANGES_NOTHING = {"audit_evidence"}
NEED_A_DEVICE = {"passkey_confirm", "passkey_sign_in"}
"""tests/approvals/people/test_passkeys.py sends these twice, and the form that adds a passkey."""
SHOWN_ELSEWHERE = {"account/set_up.html", "account/passkeys/manage.html", "runs/cancelling.html"}
"""The first two have tests of their own. The last is the form of runs/cancel.html again, for the next batch."""


def typed(name, offer, action):
    """What a person would put in an empty field. None leaves it empty."""
    today, new = str(timezone.localdate()), "another long password"
    addresses = {"chat": "json://127.0.0.1/chat", "webhook": "http://127.0.0.1/hook", "email": "team@example.com"}
    addresses["slack"] = "C100"
    if route(action) in ("rule_new", "rule_change"):
        return {"name": "Swept", "tool": "refund", "expires_in": "3"}.get(name)
    return {
        "address": addresses.get(action.rpartition("/")[2]),
        "email": "chief@example.com",
        "first_day": today,
        "last_day": today,
        "login": "chief",
        "context": None,
        "on_behalf_of": None,
        **dict.fromkeys(["oldpassword", "password", "again"], PASSWORD),
        **dict.fromkeys(["password1", "password2"], new),
    }.get(name, offer or "Swept")


def route(path):
    return resolve(urlsplit(path).path).url_name


def crawl(client, *starts):
    queue, seen, visits = deque(starts), set(starts), Counter()
    while queue:
        name = route(path := queue.popleft())
        visits[name] += 1
        if visits[name] <= (1 if name in ONE_PAGE_IS_ENOUGH else PAGES_OF_A_ROUTE):
            yield (page := Page(client, path))
            queue += [link for link in dict.fromkeys(page.links) if link not in seen and not link.startswith("/api/")]
            seen.update(page.links)


def state():
    with connection.cursor() as cursor:
        # A decision that is refused, as a repeated one is, goes on record and does nothing else.
        found = {"entries": Entry.objects.exclude(action=Action.DECISION_REFUSED).count()}
        for table in set(connection.introspection.table_names()) - NOT_STATE:
            cursor.execute(f'SELECT * FROM "{table}"')
            found[table] = cursor.fetchall()
        return found


@contextmanager
def undone():
    """So that every form meets the site as its page showed it."""
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


def with_cookies_of(client):
    other = Client()
    other.cookies = copy.deepcopy(client.cookies)
    return other


def secrets_in(response):
    return re.findall(r'<pre[^>]*secret">(.*?)</pre>', response.text) if response.status_code == 200 else []


def send_three_times(client, action, values):
    """Returns whether it changed anything."""
    browser, before = with_cookies_of(client), state()
    first = browser.post(action, values)
    assert first.status_code < 500, action
    if (once := state()) == before:
        return False
    if route(action) in COUNTS_EACH_TIME or "Content-Disposition" in first:
        return True
    # The second half of a double click leaves before the first has brought its cookies.
    for again in (with_cookies_of(client).post(action, values), browser.post(action, values)):
        assert [table for table, rows in state().items() if rows != once[table]] == [], f"{action} counted twice"
        assert again.status_code < 500, action
        assert "error.html" not in [each.name for each in again.templates], f"{action} ends in an error page"
        assert secrets_in(again) == secrets_in(first), f"{action} shows another secret, or none"
    return True


def sweep(client, *starts):
    """Returns the templates that it saw."""
    worked, tried, templates = set(), Counter(), set()
    for page in crawl(client, *starts):
        templates |= {each.name for each in page.response.templates}
        for form in page.forms:
            for action, button in form.buttons:
                which = route(action), str(list(button.items()) if "action" in button else list(button)), *form.empty
                if which in worked or tried[which] == TRIES_OF_A_FORM:
                    continue
                tried[which] += 1
                filled = {name: typed(name, offer, action) for name, offer in form.empty.items()}
                values = {name: text for name, text in filled.items() if text} | form.values | button
                values |= {"name": "Swept"} if "name" in values else {}  # or an editor would have nothing to save
                with undone():
                    if send_three_times(client, action, values):
                        worked.add(which)
    idle = {name for name, *_ in tried} - {name for name, *_ in worked} - CHANGES_NOTHING - NEED_A_DEVICE
    assert not idle, "These forms were refused, so they were not tested. Teach `typed` to fill them in."
    return templates


@pytest.fixture
def chief(database, mail_server, slack, settings):
    """Has every role, on a site that has mail and Slack, so that no form is withheld."""
    settings.SAYSO_REQUESTS_PER_MINUTE = 100_000
    return Person("chief", "admin", "operator", "reviewer", teams=["finance"])


def give_every_button_something_to_do(company, chief):
    for open_request in (company.refund, company.question, company.recovery, company.outside):
        open_request()
    for amount in (5, 6):  # alike enough for a batch
        Outsider(company.bot).request(key=f"tip {amount}", tool="tip", arguments={"amount": amount})
    by, today = chief.actor, timezone.localdate()
    send_test(add_destination("Ledger", Channel.WEBHOOK, "http://127.0.0.1/ledger", by=by).pk, by=by)
    Delivery.objects.filter(event="test").update(state=State.FAILED, next_try_at=None, attempts=1)
    link_slack(Member("T1", "U100"), issue_code(by=company.finance2.actor))
    Device(company.finance2).add()
    people.add_team("empty", by=by)
    people.deactivate(company.auditor.user, by=by)
    people.issue_token(company.bot.user, by=by, name="billing")
    later = today + timedelta(days=5)
    people.name_stand_in(
        chief.user, company.finance2.user, by=by, first_day=later, last_day=later, zone=ZoneInfo("UTC")
    )
    pauses.pause("email_agent", by=by)


def test_every_form_is_safe_to_send_again(chief, monkeypatch):
    # Its thread could not write while a form's transaction is held open.
    monkeypatch.setattr(passwords, "send_forgotten_later", people.forgot_password)
    monkeypatch.setattr("agents.views.erasure.purge_deleted", lambda: None)  # nor could SQLite rewrite its file
    with backlog(waiting=0, decided=0) as company:
        give_every_button_something_to_do(company, chief)
        registry.register(broken := solo())
        broken.model = ScriptedModel(RuntimeError("The model is down."))
        failed = Driven(actions.start_run(broken.name, "Do the task.", by=chief.actor)).advance()
        entry = Entry.objects.filter(action=Action.DECISION_MADE).first()
        unlinked = "/start", "/runs/cancel?all=on", "/sign-out"
        seen = sweep(chief.client, "/", f"/runs/{failed.pk}", f"/audit/{entry.seq}", *unlinked)
        invitation = people.invite("new", by=SHELL, roles=[], teams=[], email="")
        seen |= sweep(Client(), "/sign-in", f"/password/{invitation.secret}")

    folder = Path(settings.TEMPLATES[0]["DIRS"][0])
    with_forms = {
        str(each.relative_to(folder)) for each in folder.rglob("*.html") if 'method="post"' in each.read_text()
    }
    assert with_forms - seen == SHOWN_ELSEWHERE, "Give the sweep a way to the pages that have these forms."


def test_setting_up_is_safe_to_send_again(database):
    assert "account/set_up.html" in sweep(Client(), f"/set-up/{people.issue_link(Link.Purpose.SET_UP)}")
