import re

import pytest
from playwright.sync_api import expect

from agents import ask_human
from agents.llm.scripted import call
from tests.support.browser import assert_usable
from tests.support.ledger import solo
from tests.support.orders import LETTER, ORDER, order
from tests.support.people import PASSWORD
from tests.support.rules import when


def budgets(*amounts):
    return [call("budget", amount=amount) for amount in amounts]


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def wait_until_live(page):
    expect(page.locator("#connection")).to_have_text("Live")


def test_a_queue_is_worked_through_by_keyboard_alone(start, reviewer, visit, effects):
    run = start(solo(), budgets(1, 2, 3), "Done.")
    page = visit(reviewer, "/inbox")

    def go_on_to(headline):
        wait_until_live(page)
        page.keyboard.press("j")
        expect(page.get_by_role("heading", level=1)).to_have_text(headline)
        wait_until_live(page)

    go_on_to("Allocate $1")
    page.keyboard.press("Control+Enter")
    page.keyboard.press("d")
    page.keyboard.type("a bad idea")
    assert len(run.pending) == 3
    page.keyboard.press("Control+Enter")
    expect(page.locator("#actions")).to_contain_text("You denied this")

    go_on_to("Allocate $2")
    page.keyboard.press("d")
    button(page, "a bad idea").press("Enter")
    expect(page.locator("#reason")).to_have_value("a bad idea")
    page.keyboard.press("Escape")
    page.keyboard.press("?")
    assert_usable(page)
    page.keyboard.press("Escape")
    page.keyboard.press("a")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#actions")).to_contain_text("The call has not run yet")
    run.advance()
    expect(page.locator("#outcome")).to_contain_text("allocated 2")
    expect(page.get_by_role("status")).to_contain_text("The call ran.")

    go_on_to("Allocate $3")
    page.keyboard.press("e")
    expect(page.get_by_label("Amount")).to_be_focused()
    page.get_by_label("Amount").fill("$30")
    page.keyboard.press("Enter")
    expect(page.locator("#reason")).to_be_focused()
    page.keyboard.press("Control+Enter")
    expect(page).to_have_title("Allocate $30 · Sayso")
    run.advance()
    assert effects == [2, 30]


def test_updates_move_no_row_wipe_no_note_and_swap_no_values(rule, start, finance1, finance2, visit):
    rule("review", team="finance", approvals=2)
    rule("review", when("args.amount", "eq", 3), expires_in=600)
    first, second = start(solo(), budgets(1, 2)).requests
    page = visit(finance1, second.get_absolute_url())
    note, rows = page.locator("#reason"), page.locator(".requests .headline")
    wait_until_live(page)
    note.fill("Half a thought")

    rows.last.hover()
    finance2.deny(first)
    start(solo(), budgets(3))
    expect(rows).to_have_text(["Allocate $1", "Allocate $2", "Allocate $3"])
    note.hover()
    expect(rows).to_have_text(["Allocate $3", "Allocate $2"])
    expect(page).to_have_title("(2) Allocate $2 · Sayso")
    expect(note).to_be_focused()

    page.get_by_role("searchbox").fill("$3")
    expect(rows).to_have_text(["Allocate $3"])
    expect(page).to_have_url(re.compile(rf"{second.pk}\?q=%243$"))

    second = finance2.edit(second, amount=2000)
    expect(page.locator("#actions")).to_contain_text("finance2 edited this request")
    expect(button(page, "Approve")).to_have_count(0)
    page.get_by_role("link", name="Read the new version").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Allocate $2,000")
    expect(note).to_have_value("Half a thought")

    finance2.deny(second)
    expect(page.locator("#actions")).to_contain_text("finance2 denied this")
    expect(note).to_be_visible()
    expect(note).to_have_value("Half a thought")


def test_without_a_socket_the_page_polls_and_a_double_click_decides_once(start, reviewer, visit):
    run = start(solo(), budgets(1, 2))
    page = visit(reviewer, "/healthz")
    page.route_web_socket(re.compile("/ws/"), lambda socket: socket.close())
    page.goto(run.requests[0].get_absolute_url())
    expect(page.locator("#connection")).to_contain_text("Reconnecting · last update")
    start(solo(), budgets(3))
    expect(page.locator(".requests li")).to_have_count(3)

    button(page, "Approve").dblclick()
    expect(page.locator("#actions")).to_contain_text("You approved this")
    assert [request.status for request in run.requests] == ["approved", "pending"]


def test_after_a_sign_out_the_page_says_so_and_keeps_the_note(start, reviewer, visit):
    page = visit(reviewer, start(solo(), budgets(1)).request.get_absolute_url())
    wait_until_live(page)
    page.locator("#reason").fill("Nearly there")
    reviewer.client.logout()
    page.locator("#connection").get_by_role("link", name="Sign in").click()
    page.locator("[name=login]").fill("reviewer")
    page.locator("[name=password]").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page.locator("#reason")).to_have_value("Nearly there")


def test_without_javascript_an_edit_leaves_untouched_text_byte_for_byte(start, reviewer, visit, effects):
    run = start(solo(order), [ORDER, *budgets(5)], "Done.")
    page = visit(reviewer, run.requests[0].get_absolute_url(), java_script_enabled=False)
    page.get_by_role("link", name="Edit").click()
    page.get_by_label("Total").fill("1.500")
    page.keyboard.press("Enter")
    page.get_by_label("the dot marks thousands").check()
    button(page, "Review changes").click()
    button(page, "Approve with changes").click()
    page.get_by_role("link", name="Next request").click()
    page.get_by_text("Deny…").click()
    button(page, "Deny request").click()
    expect(page.locator("#actions")).to_contain_text("You denied this")
    run.advance()
    assert [(effect["total"], effect["letter"]) for effect in effects] == [(1500, LETTER)]


@pytest.mark.parametrize(("width", "scheme"), [(1440, "light"), (360, "dark")])
def test_every_view_is_accessible_and_fits_its_screen(start, reviewer, visit, width, scheme):
    question = call("ask_human", question="Which office?", options=["Lyon", "Porto"])
    approval, asked = start(solo(order, ask_human), [ORDER, question]).requests
    page = visit(reviewer, "/inbox", width=width, color_scheme=scheme)
    assert_usable(page)
    for path in (asked.get_absolute_url(), f"{approval.get_absolute_url()}?edit=fields", approval.get_absolute_url()):
        page.goto(path)
        assert_usable(page)

    expect(page.locator(".requests")).to_be_visible(visible=width > 900)
    deny, approve = page.locator("#deny summary").bounding_box(), button(page, "Approve").bounding_box()
    assert approve["x"] - (deny["x"] + deny["width"]) > 88
    assert width > 900 or min(deny["height"], approve["height"]) >= 44
