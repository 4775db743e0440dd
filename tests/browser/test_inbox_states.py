"""Whatever happens while a page is open, it says so, and nothing that was typed is lost."""

import re

from django.utils import timezone
from playwright.sync_api import expect

from agents import OutcomeUnknown, tool
from agents.actions import cancel_run
from agents.llm.scripted import call
from agents.models import Worker
from approvals.calls import deadlines
from approvals.core import live
from tests.support.faults import decisions_cannot_be_stored
from tests.support.ledger import solo
from tests.support.orders import ORDER, order
from tests.support.people import PASSWORD
from tests.support.reviewing import budgets, button, says, wait_for_keys, wait_until_live
from tests.support.rules import when


def test_first_use_nothing_waiting_and_no_matches_each_offer_a_next_step(start, starter, visit):
    page = visit(starter, "/inbox")
    rows, way_on = page.locator("#rows"), page.locator("#way-on")
    expect(rows).to_contain_text("No requests yet")
    expect(way_on).to_have_text("Start a run")

    starter.approve(start(solo(), budgets(1)).request)
    expect(rows).to_contain_text("Nothing is waiting for you")
    way_on.click()
    expect(rows).to_contain_text("Allocate $1")

    page.wait_for_load_state()
    page.keyboard.type("/zebra")
    expect(rows).to_contain_text("No matches")
    expect(page).to_have_url(re.compile(r"\?tab=decided&q=zebra$"))
    way_on.click()
    expect(rows).to_contain_text("Allocate $1")


def test_a_request_that_arrives_moves_no_row_takes_no_focus_and_wipes_no_note(rule, start, reviewer, finance1, visit):
    rule("review", when("args.amount", "eq", 3), expires_in=600)
    first, second = start(solo(), budgets(1, 2)).requests
    page = visit(reviewer, second.get_absolute_url())
    note, rows = page.locator("#note"), page.locator(".requests .headline")
    wait_for_keys(page)
    page.keyboard.press("a")
    page.keyboard.press("Tab")
    page.keyboard.type("Half a")

    rows.last.hover()
    finance1.deny(first)
    start(solo(), budgets(3))
    expect(rows).to_have_text(["Allocate $1", "Allocate $2", "Allocate $3"])
    note.hover()
    expect(rows).to_have_text(["Allocate $3", "Allocate $2"])
    expect(page).to_have_title("(2) Allocate $2 · Sayso")

    page.keyboard.type(" thought")
    page.keyboard.press("Control+Enter")
    says(page, "You approved this")
    assert reviewer.user.decisions.values_list("request", "reason").get() == (second.pk, "Half a thought")


def test_what_someone_else_did_takes_the_place_of_the_buttons_and_the_note_stays(
    rule, start, finance1, finance2, visit
):
    rule("review", team="finance", approvals=2)
    request = start(solo(), budgets(2)).request
    page = visit(finance1, request.get_absolute_url())
    note, headline = page.locator("#note"), page.get_by_role("heading", level=1)
    page.get_by_text("Approve with a note…").click()
    note.fill("Half a thought")

    request = finance2.edit(request, amount=2000)
    says(page, "finance2 edited this request")
    expect(page.get_by_role("status")).to_contain_text("Keys are off")
    expect(headline).to_have_text("Allocate $2")
    expect(button(page, "Approve")).to_have_count(0)
    page.get_by_role("link", name="Read the new version").click()
    expect(headline).to_have_text("Allocate $2,000")
    expect(button(page, "Approve")).to_be_visible()

    finance2.deny(request)
    says(page, re.compile(r"finance2\s+denied this\s+at \d+:\d\d"))
    expect(button(page, "Approve")).to_have_count(0)
    expect(note).to_be_visible()
    expect(note).to_have_value("Half a thought")


def test_expired_cancelled_and_superseded_say_when_why_and_that_nothing_ran(
    rule, start, reviewer, operator, visit, clock
):
    file = ["first"]

    @tool(preview=lambda: file[0])
    def publish() -> str:
        """Publish the file."""

    def ended(how, why):
        says(page, re.compile(rf"{how}\s+at \d+:\d\d.*{why}.*Nothing ran", re.DOTALL))
        expect(button(page, "Approve")).to_have_count(0)

    run = start(solo(publish), call("publish"))
    page = visit(reviewer, reviewer.approve(run.request).get_absolute_url())
    file[0] = "second"
    run.advance()
    ended("superseded", "The preview changed")

    page.get_by_role("link", name="Open the request that replaced it").click()
    expect(button(page, "Approve")).to_be_visible()
    cancel_run(run.pk, by=operator.actor)
    ended("cancelled", "operator")

    rule("review", expires_in=600)
    page.goto(start(solo(), budgets(1)).request.get_absolute_url())
    clock.advance(601)
    deadlines.fire_deadlines()
    ended("expired", "before it was decided")


def test_a_starter_is_told_why_they_cannot_decide_and_whether_a_worker_is_there(rule, start, starter, visit):
    rule("review", when("args.amount", "eq", 1), allow_starter=False)
    barred, _ = start(solo(), budgets(1, 2), by=starter).requests
    page = visit(starter, barred.get_absolute_url())
    says(page, "You started this run, so someone else must approve")
    expect(button(page, "Approve")).to_have_count(0)

    page.get_by_role("link", name="Next request").click()
    expect(button(page, "Approve")).to_be_visible()
    expect(page.locator("#outcome")).to_contain_text("the run continues when one returns")
    Worker.objects.create(name="one", agents=["solo"], slots=1, seen_at=timezone.now())
    live.announce()
    expect(page.locator("#outcome")).to_be_empty()


def test_an_interrupted_call_is_said_to_be_in_doubt_and_leads_to_its_recovery(start, starter, visit):
    @tool
    def wire() -> str:
        """Send money."""
        raise OutcomeUnknown("the bank did not answer")

    run = start(solo(wire), call("wire"))
    page = visit(starter, starter.approve(run.request).get_absolute_url())
    run.advance()
    expect(page.locator("#outcome")).to_contain_text("it may have taken effect. The bank did not answer.")
    page.get_by_role("link", name="Open the recovery").click()
    expect(page.get_by_role("group", name="What did you find?")).to_be_visible()


def test_an_edit_outlasts_back_and_a_look_at_another_request(start, reviewer, visit):
    first, second = start(solo(), budgets(1, 2)).requests
    page = visit(reviewer, f"{first.get_absolute_url()}?edit=fields")
    amount = page.get_by_label("Amount")
    amount.fill("77")
    button(page, "Review changes").click()
    expect(page.locator(".changes")).to_contain_text("77")
    page.goto(second.get_absolute_url())
    page.go_back()
    expect(page.locator(".changes")).to_contain_text("77")

    page.get_by_role("link", name="Allocate $2").click()
    page.get_by_role("link", name="Allocate $1").click()
    page.get_by_role("link", name="Continue your edit").click()
    expect(page.locator("[data-resumed]").get_by_label("Amount")).to_have_value("77")
    button(page, "Review changes").click()
    button(page, "Approve with changes").click()
    says(page, "You edited and approved this")
    page.go_back()
    expect(page.get_by_role("heading", level=1)).to_have_text("Allocate $77")


def test_a_tab_recovers_when_they_sign_in_again_in_another(start, reviewer, visit):
    page = visit(reviewer, start(solo(), budgets(1)).request.get_absolute_url())
    wait_until_live(page)
    reviewer.client.logout()
    expect(page.locator("#connection")).to_contain_text("Access ended")

    other = page.context.new_page()
    other.goto("/inbox")
    other.get_by_label("Name").fill("reviewer")
    other.get_by_label("Password").fill(PASSWORD)
    other.keyboard.press("Enter")
    wait_until_live(other)  # a refresh from before the sign-out can arrive late, and make the first tab look live
    wait_until_live(page)
    mask = page.locator("#decision [name=csrfmiddlewaretoken]").input_value()[:32]
    with page.expect_request(lambda request: request.method == "POST") as sent:
        button(page, "Approve").click()
    says(page, "You approved this")
    assert f"csrfmiddlewaretoken={mask}" in sent.value.post_data  # or a later form like it would pass for a repeat


def test_a_sign_out_bad_input_and_a_server_error_lose_nothing(start, reviewer, visit):
    run = start(solo(order), ORDER)
    page = visit(reviewer, f"{run.request.get_absolute_url()}?edit=fields")
    note, total = page.locator("#note"), page.get_by_label("Total")
    wait_until_live(page)
    page.get_by_text("Add a note…").click()
    note.fill("Nearly there")
    total.fill("a lot")

    reviewer.client.logout()
    live.announce()
    page.locator("#connection").get_by_role("link", name="Sign in").click()
    page.locator("[name=login]").fill("reviewer")
    page.locator("[name=password]").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(total).to_have_value("a lot")

    total.press("Enter")
    expect(total).to_have_accessible_description(re.compile("Enter a number"))
    expect(total).to_be_focused()
    expect(total).to_have_value("a lot")
    total.fill("99")
    total.press("Enter")

    with decisions_cannot_be_stored():
        button(page, "Approve with changes").click()
        expect(page.locator(".callout.bad")).to_contain_text("The server failed while saving")
    expect(note).to_have_value("Nearly there")
    assert run.pending
    button(page, "Approve with changes").click()
    says(page, "You edited and approved this")
    assert run.requests[0].values["total"] == "99"
