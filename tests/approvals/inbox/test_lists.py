import re

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from agents import ask_human
from agents.llm.scripted import call
from approvals.inbox import lists
from tests.support.ledger import solo
from tests.support.pages import words
from tests.support.people import Person
from tests.support.rules import when


def listed(person, **query):
    return re.findall(r'class="headline truncate"><bdi>(?:Allocate )?(.*?)<', inbox(person, **query).content.decode())


def inbox(person, **query):
    return person.client.get("/inbox", query)


def budgets(*amounts):
    return [call("budget", amount=amount) for amount in amounts]


def test_for_me_has_what_i_can_move_forward_with_the_soonest_deadline_first(rule, start, finance1, starter):
    rule("review", when("args.amount", "eq", 2), expires_in=600)
    rule("review", when("args.amount", "eq", 3), expires_in=60, allow_starter=False)
    rule("review", when("args.amount", "eq", 4), team="legal")
    rule("review", when("args.amount", "eq", 5), team="finance", approvals=2)
    run = start(solo(), budgets(1, 2, 3, 4, 5, 6), by=starter)
    finance1.approve(run.requests[4])
    finance1.deny(run.requests[5])

    assert listed(finance1) == ["$3", "$2", "$1"]
    assert "(3) Inbox · Sayso" in words(inbox(finance1))
    assert listed(finance1, tab="open") == ["$3", "$2", "$1", "$5"]
    assert listed(finance1, tab="decided") == ["$6"]
    assert listed(starter) == ["$2", "$1"]


def test_search_filter_and_pages_narrow_the_list(start, reviewer, monkeypatch):
    question = call("ask_human", question="Which order?")
    start(solo(ask_human), [*budgets(1, 2), call("budget", amount=3, memo="order A-1042"), question])
    assert listed(reviewer, q="a-1042 ORDER") == ["$3"]
    assert listed(reviewer, q="order", kind="question") == ["Which order?"]
    monkeypatch.setattr(lists, "PAGE_SIZE", 3)
    assert listed(reviewer, page=2) == ["Which order?"]
    assert listed(reviewer, page="²", tab="?", kind="?") == ["$1", "$2", "$3"]
    assert listed(reviewer, q="%\0") == []


def test_first_use_nothing_waiting_and_no_matches_are_three_different_things(start, reviewer):
    assert "No requests yet" in words(inbox(reviewer))
    reviewer.approve(start(solo(), budgets(1)).request)
    assert "Nothing is waiting for you" in words(inbox(reviewer))
    assert "No matches" in words(inbox(reviewer, q="zebra"))


def test_a_longer_list_takes_no_more_queries(start, reviewer):
    def queries(request):
        with CaptureQueriesContext(connection) as captured:
            assert reviewer.client.get(request.get_absolute_url()).status_code == 200
        return len(captured)

    request = start(solo(), budgets(1, 2)).requests[0]
    queries(request)
    few = queries(request)
    start(solo(), budgets(*range(12)))
    assert queries(request) == few


@pytest.mark.parametrize(("role", "page"), [("reviewer", "/inbox"), ("operator", "/runs"), ("auditor", "/audit")])
def test_each_role_lands_on_its_own_page(database, role, page):
    assert Person("someone", role).client.get("/").url == page


def test_someone_with_no_role_is_told_so_and_has_no_inbox(database):
    person = Person("newcomer")
    assert "Your account has no role yet" in words(person.client.get("/"))
    assert inbox(person).status_code == 403
    assert "Ask an admin for a role" in words(inbox(person))


def test_a_visitor_is_sent_to_sign_in_and_then_back_to_the_request(start):
    url = start(solo(), budgets(1)).request.get_absolute_url()
    assert Client().get(url).url.endswith(f"?next={url}")


def test_a_wrong_address_or_host_gets_a_page_of_ours(database):
    assert "There is no page at this address" in words(Client().get("/nowhere"))
    assert "SAYSO_URL" in words(Client().get("/inbox", headers={"Host": "elsewhere.example"}))
