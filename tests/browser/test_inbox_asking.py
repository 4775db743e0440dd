"""Asking the agent and sending back, on the page."""

from playwright.sync_api import expect

from agents.llm.scripted import call
from approvals.calls.models import Decision
from tests.support.browser import faults_in_every_look
from tests.support.ledger import solo
from tests.support.reviewing import budgets, button, says, wait_for_keys, wait_until_live


def by_keys(page, key, words):
    wait_for_keys(page)
    page.keyboard.press(key)
    page.keyboard.type(words)


def load_by(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def test_a_question_is_answered_live_and_each_form_keeps_its_own_words(start, reviewer, visit):
    run = start(solo(), call("budget", amount=300), "The parcel was **lost**.", call("budget", amount=150))
    page = visit(reviewer, run.request.get_absolute_url())
    by_keys(page, "b", "Half of it")
    load_by(page, "Escape")
    by_keys(page, "q", "Why so much?")
    page.reload()
    expect(page.get_by_label("Question for the agent")).to_have_value("Why so much?")
    expect(button(page, "Approve")).to_have_count(0)
    load_by(page, "Control+Enter")
    expect(page.locator("#thread")).to_contain_text("Waiting for the agent's answer")
    expect(button(page, "Approve")).to_be_visible()

    page.get_by_role("link", name="Ask…").click()
    expect(page.get_by_label("Question for the agent")).to_be_empty()
    load_by(page, "Escape")
    by_keys(page, "b", "")
    wait_until_live(page)
    run.answer_questions()
    expect(page.locator("#thread")).to_contain_text("The parcel was lost.")
    expect(page.get_by_label("What should change")).to_have_value("Half of it")
    expect(page.get_by_label("What should change")).to_be_focused()
    assert faults_in_every_look(page) == []
    load_by(page, "Control+Enter")
    says(page, "You sent this back")

    page.goto(run.advance().request.get_absolute_url())
    expect(page.locator("#cautions")).to_contain_text("reviewer sent back a call like this one")
    expect(page.locator("#cautions tbody td")).to_have_text(["300", "150"])
    assert faults_in_every_look(page) == []


def test_both_work_on_a_phone_without_javascript(start, reviewer, visit):
    run = start(solo(), *budgets(300), "The parcel was lost.")
    page = visit(reviewer, run.request.get_absolute_url(), width=360, height=740, java_script_enabled=False)
    approve = button(page, "Approve").bounding_box()
    assert page.get_by_role("link", name="Deny…").bounding_box()["y"] == approve["y"]
    page.get_by_role("link", name="Ask…").click()
    page.get_by_label("Question for the agent").fill("Why?")
    ask = button(page, "Ask the agent").bounding_box()
    assert ask["x"] + ask["width"] < approve["x"]  # so a second tap cannot approve
    button(page, "Ask the agent").click()
    expect(page.locator("#thread")).to_contain_text("Why?")
    run.answer_questions()
    page.get_by_role("link", name="Look again").click()
    expect(page.locator("#thread")).to_contain_text("The parcel was lost.")
    page.get_by_role("link", name="Send back…").click()
    page.get_by_label("What should change").fill("Half of it")
    button(page, "Send it back").click()
    says(page, "You sent this back")
    assert list(Decision.objects.values_list("action", "reason")) == [("revise", "Half of it")]
