import pytest
from playwright.sync_api import expect

from agents.llm.scripted import call
from approvals.slack.interactions import handle
from tests.support.browser import PHONE, assert_usable, faults_in_every_look
from tests.support.ledger import solo
from tests.support.people import Person
from tests.support.receivers import Receiver, deliver


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


def test_an_admin_sets_up_a_webhook_and_sees_it_through(visit, mail_server, receiver, start, admin, finance1):
    page = visit(admin, "/notifications", **PHONE)
    page.get_by_label("How the runs").uncheck()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("main")).to_contain_text("Your choices are saved.")
    expect(page.get_by_label("How the runs")).not_to_be_checked()

    page.get_by_role("link", name="Destinations").first.click()
    page.get_by_role("link", name="Add a webhook").click()
    page.get_by_label("Name").fill("The <b>ledger</b>")
    page.get_by_label("Address").fill("ledger")
    page.get_by_role("button", name="Add").click()
    expect(page.get_by_role("main")).to_contain_text("Write an http:// or https:// address")
    page.get_by_label("Address").fill(receiver.url)
    page.get_by_role("button", name="Add").click()
    secret = page.get_by_text("whsec_").inner_text()
    assert_usable(page)

    page.get_by_role("link", name="I have copied it").click()
    receiver.status = 503
    page.get_by_role("button", name="Send a test").click()
    row = page.get_by_role("listitem").filter(has_text="The <b>ledger</b>")
    expect(row).to_contain_text("Waiting")
    deliver()
    expect(row).to_contain_text("The receiver answered with HTTP 503.")
    assert_usable(page)

    start(solo(), call("budget", amount=5))
    deliver()
    page.get_by_role("link", name="Delivery log").click()
    expect(page.get_by_role("listitem")).to_have_count(3)
    receiver.status = 200
    page.get_by_label("Status").select_option("failed")
    page.get_by_role("button", name="Apply").click()
    expect(page.get_by_role("listitem")).to_have_count(1)
    page.get_by_role("button", name="Retry", exact=True).click()
    expect(page.get_by_text("No deliveries match")).to_be_visible()
    deliver()
    assert "test" in [each.verified(secret)["type"] for each in receiver.calls[2:]]

    page.get_by_role("link", name="Destinations").click()
    page.get_by_role("button", name="Remove The").click()
    assert_usable(page)
    page.get_by_role("button", name="Remove it").click()
    expect(page.get_by_text("No destinations yet")).to_be_visible()


def test_an_admin_adds_a_slack_channel_and_links_their_account(visit, slack, database):
    page = visit(Person("ana", "admin", "reviewer"), "/notifications/destinations", **PHONE)
    page.get_by_role("link", name="Add a Slack channel").click()
    page.get_by_label("Name").fill("Refunds")
    page.get_by_label("Channel", exact=True).fill("C100")
    expect(page.get_by_label("Send the values")).not_to_be_checked()
    page.get_by_label("Send the values").check()
    assert faults_in_every_look(page) == []
    page.get_by_role("button", name="Add").click()
    expect(page.get_by_text("With the values of each call")).to_be_visible()

    page.goto("/account")
    page.get_by_role("button", name="Link Slack").click()
    handle(*slack.command("U100", page.get_by_text("/sayso link").inner_text().removeprefix("/sayso ")))
    assert faults_in_every_look(page) == []
    page.get_by_role("link", name="I have sent it").click()
    expect(page.get_by_role("main")).to_contain_text("member U100 of workspace T1")
    assert faults_in_every_look(page) == []
    page.get_by_role("button", name="Unlink Slack").click()
    expect(page.get_by_role("button", name="Link Slack", exact=True)).to_be_visible()
