import re
from datetime import timedelta

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from agents import ask_human
from agents.llm.scripted import call
from approvals.accounts.models import StandIn
from approvals.views.inbox import lists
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


def test_an_edit_can_take_a_request_out_of_its_starters_list(rule, start, starter, reviewer):
    rule("review", approvals=2)
    rule("review", when("args.amount", "gt", 100), allow_starter=False)
    request = start(solo(), budgets(1), by=starter).request
    assert listed(starter) == ["$1"]
    reviewer.edit(request, amount=500)
    assert (listed(starter), listed(starter, tab="open")) == ([], ["$500"])


def test_a_stand_in_is_not_asked_for_what_the_person_away_is_barred_from(rule, start, starter, finance1, legal1):
    starter.user.teams.set(finance1.user.teams.all())
    now = timezone.now()
    StandIn.objects.create(away=starter.user, deputy=legal1.user, starts_at=now, ends_at=now + timedelta(days=1))
    rule("review", team="finance")
    rule("review", when("args.amount", "eq", 2), team="finance", allow_starter=False)
    start(solo(), budgets(1, 2), by=starter)
    assert (listed(legal1), listed(legal1, tab="open")) == (["$1"], ["$1", "$2"])

    StandIn.objects.create(away=finance1.user, deputy=legal1.user, starts_at=now, ends_at=now + timedelta(days=1))
    assert listed(legal1) == ["$1", "$2"]


def test_search_filter_and_pages_narrow_the_list(start, reviewer, monkeypatch):
    question = call("ask_human", question="Which order?")
    start(solo(ask_human), [*budgets(1, 2), call("budget", amount=3, memo="order A-1042"), question])
    assert listed(reviewer, q="a-1042 ORDER") == ["$3"]
    assert listed(reviewer, q="order", kind="question") == ["Which order?"]
    monkeypatch.setattr(lists, "PAGE_SIZE", 3)
    assert listed(reviewer, page=2) == ["Which order?"]
    assert listed(reviewer, page="²", tab="?", kind="?") == ["$1", "$2", "$3"]
    assert listed(reviewer, q="%\0") == []


def test_search_takes_words_in_any_case_and_order(start, reviewer):
    memos = ["Émile Vega", "Alice Vega", "E\u0301mile (ΟΔΟΣ)", "Emile"]
    start(solo(), [call("budget", amount=amount, memo=memo) for amount, memo in enumerate(memos, 1)])
    assert listed(reviewer, q="émile") == listed(reviewer, q="ÉMILE") == ["$1", "$3"]
    assert listed(reviewer, q="vega alice") == ["$2"]
    assert listed(reviewer, q="(οδος) émile") == ["$3"]
    assert listed(reviewer, q="é.*") == []


def test_a_page_that_has_emptied_gives_way_to_the_first(start, reviewer):
    start(solo(), budgets(1))
    assert listed(reviewer, page=2) == ["$1"]


def test_the_next_request_follows_this_one_within_the_search_and_skipped_ones_come_last(rule, start, reviewer):
    rule("review", when("args.amount", "eq", 13), expires_in=600)
    eleven, two, thirteen, fourteen = start(solo(), budgets(11, 2, 13, 14)).requests

    def after(request, query=""):
        return reviewer.client.get(request.get_absolute_url() + query).context["next_request"]()

    assert [after(each) for each in (thirteen, eleven, two, fourteen)] == [eleven, two, fourteen, thirteen]
    assert after(reviewer.approve(eleven), "?q=$1") == fourteen


def test_a_row_says_how_far_a_quorum_has_come_and_then_who_decided(rule, start, finance1, finance2):
    rule("review", approvals=2, expires_in=2550)
    request = finance1.approve(start(solo(), budgets(1)).request)
    assert "solo · just now 1 of 2 approvals 42 min left" in words(inbox(finance2))
    finance2.deny(request)
    assert "by finance2 · just now · solo Denied" in words(inbox(finance1, tab="decided"))


def test_first_use_nothing_waiting_and_no_matches_are_three_different_things(start, reviewer):
    assert "No requests yet" in words(inbox(reviewer))
    reviewer.approve(start(solo(), budgets(1)).request)
    assert "Nothing is waiting for you" in words(inbox(reviewer))
    assert "No matches" in words(inbox(reviewer, q="zebra"))


@pytest.mark.parametrize("tab", lists.Tab)
def test_a_longer_list_takes_no_more_queries(start, reviewer, tab):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            assert reviewer.client.get(request.get_absolute_url(), {"tab": tab}).status_code == 200
        return len(captured)

    request, _, denied = start(solo(), budgets(1, 2, 3)).requests
    reviewer.deny(denied)
    queries()
    few = queries()
    for each in start(solo(), budgets(*range(10, 18))).requests[:4]:
        reviewer.approve(each)
    queries()  # the agent has been registered anew, so the page replays the run once more
    assert queries() == few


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
