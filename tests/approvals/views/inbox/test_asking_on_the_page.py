import re

from agents import ProgramAgent
from tests.support.ledger import budget, solo
from tests.support.pages import RequestPage
from tests.support.reviewing import budgets


def test_a_question_that_is_sent_twice_is_asked_once(start, reviewer):
    run = start(solo(), *budgets(300))
    page = RequestPage(reviewer, run.request).follow("Ask…").fill("Question", "Why?")
    for _ in range(2):
        assert reviewer.client.post(page.form.action, page.form.values).status_code == 302
    assert run.request.questions == 1
    RequestPage(reviewer, run.request).follow("Ask…").fill("Question", "Why?").press("Ask the agent")
    assert run.request.questions == 2


def test_a_refused_question_comes_back_in_its_own_form(start, reviewer, finance1):
    request = start(solo(), *budgets(300)).request
    page = RequestPage(reviewer, request).follow("Ask…").fill("Question", "And why now?")
    for _ in range(10):
        finance1.ask(request, "Why?")
    page.press("Ask the agent")
    assert (page.status, page.value("Question"), page.buttons) == (409, "And why now?", {"Ask the agent"})
    assert "Your question was not saved" in page.text
    assert "Ask…" not in page.follow("Back").text


def test_a_plan_with_no_replan_left_offers_no_sending_back(start, reviewer):
    text = RequestPage(reviewer, start(ProgramAgent("planner", tools=[budget]), "budget(amount=5)").request).text
    assert ("Ask…" in text, "Send back…" in text) == (True, False)


def test_a_new_request_is_compared_with_the_sent_back_one_that_is_most_like_it(start, reviewer):
    run = start(solo(), budgets(300, 400), *budgets(400))
    for request, note in zip(run.requests, ("Too round", "Check it"), strict=True):
        reviewer.send_back(request, note)
    text = RequestPage(reviewer, run.advance().request).text
    assert ("Check it" in text, "Too round" in text, "arguments are unchanged" in text) == (True, False, True)


def test_a_sent_back_request_is_not_labelled_as_denied(start, reviewer):
    run = start(solo(), budgets(300, 400))
    sent_back, denied = run.requests
    reviewer.send_back(sent_back, "Too round")
    reviewer.deny(denied)

    def labels(path, **query):
        return re.findall(r'class="badge bad">.*?</svg>(.*?)<', reviewer.client.get(path, query).content.decode())

    assert labels(sent_back.get_absolute_url()) == ["Sent back"]
    assert labels(denied.get_absolute_url()) == ["Denied"]
    assert labels("/inbox", tab="decided") == ["Denied", "Sent back"]
