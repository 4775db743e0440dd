"""A queue gets cleared: by keyboard, on a phone, and without JavaScript."""

from playwright.sync_api import expect

from approvals.calls.models import Decision, Kind, Request
from tests.support.backlog import backlog
from tests.support.browser import assert_usable
from tests.support.ledger import solo
from tests.support.orders import LETTER, ORDER, order
from tests.support.reviewing import budgets, button, says, wait_for_keys


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def load_by(page, key):
    with page.expect_navigation():
        press(page, key)


def decide_by_keyboard(page, request):
    """Gives the action that it should have taken."""
    wait_for_keys(page)
    if request.kind == Kind.RECOVERY:
        action, keys = "mark_failed", ["2"]
    elif request.kind == Kind.QUESTION:
        action, keys = "answer", ["3"] if request.options else ["a", *"jaded"]
    elif request.tool == "send_email":
        action, keys = "deny", ["d", *"Wrong day"]
    elif request.tool == "refund":
        load_by(page, "e")
        press(page, "Tab", *"$1.2k")
        expect(page.locator(".was:visible")).to_have_text([f"Was {request.values['amount']}"])
        load_by(page, "Enter")
        wait_for_keys(page)
        action, keys = "edit", ["a"]
    else:
        action, keys = "approve", ["a"]
    press(page, *keys)
    if action != "deny":  # the button has grown by the name of its key
        note = page.locator("#noting summary").bounding_box()
        assert note["x"] + note["width"] < page.locator(".yes").bounding_box()["x"]
    load_by(page, "Control+Enter")
    return action


def test_a_mixed_backlog_is_cleared_by_keyboard_alone(visit):
    with backlog(waiting=10, decided=0) as company:
        page, taken = visit(company.finance1, "/inbox"), {}
        load_by(page, "j")
        skipped = page.url
        for _ in company.waiting:
            load_by(page, "j")
            request = Request.objects.get(pk=page.url.rpartition("/")[2])
            taken[request.pk] = decide_by_keyboard(page, request)

        assert page.url == skipped
        says(page, "Nothing else waits for you")
        assert company.waiting == []
    made = Decision.objects.filter(by=company.finance1.user)
    assert dict(made.values_list("request", "action")) == taken
    assert {each.answer for each in made if each.answer} == {"jaded", "Express, next day, $45"}
    assert made.get(action="edit").request.values["amount"] == "1200"


def test_single_keys_only_open_forms_and_an_approval_is_followed_to_its_outcome(start, reviewer, visit, effects):
    run = start(solo(), budgets(1, 2), "Done.")
    reviewer.deny(run.requests[0], "A bad idea")
    page = visit(reviewer, run.request.get_absolute_url())
    wait_for_keys(page)
    press(page, "Control+Enter", "Enter", "a", "Escape", "d", "Shift+Tab", "Enter")
    expect(page.locator("#reason")).to_have_value("A bad idea")
    page.reload()
    expect(page.get_by_label("Reason for denying")).to_have_value("A bad idea")
    page.goto(run.request.get_absolute_url())
    expect(page.get_by_label("Reason for denying")).to_be_focused()
    expect(page.locator(".request").get_by_text("Approve")).to_have_count(0)
    load_by(page, "Escape")

    wait_for_keys(page)
    page.keyboard.type("a bit much")
    press(page, "Control+Enter")
    expect(page.get_by_role("status")).to_contain_text("Keys are off")
    assert_usable(page)
    press(page, "Escape", "?")
    assert_usable(page)
    press(page, "Escape")
    assert run.pending

    wait_for_keys(page)
    press(page, "a", "Control+Enter")
    says(page, "The call has not run yet")
    assert reviewer.user.decisions.get(action="approve").reason == ""
    run.advance()
    expect(page.locator("#outcome")).to_contain_text("allocated 2")
    expect(page.get_by_role("status")).to_contain_text("The call ran.")
    assert effects == [2]


def test_a_search_outlasts_a_decision(start, reviewer, visit):
    first, _, _ = start(solo(), budgets(771, 5, 772)).requests
    page = visit(reviewer, first.get_absolute_url())
    page.get_by_role("searchbox").fill("$77")
    expect(page.locator(".requests .headline")).to_have_text(["Allocate $771", "Allocate $772"])
    press(page, "Escape", "d")
    load_by(page, "Control+Enter")
    load_by(page, "j")
    expect(page.get_by_role("heading", level=1)).to_have_text("Allocate $772")
    expect(page.get_by_role("searchbox")).to_have_value("$77")


def test_a_double_click_decides_one_request_and_skips_no_review(start, reviewer, visit):
    run = start(solo(), budgets(1, 2))
    page = visit(reviewer, run.requests[0].get_absolute_url())
    button(page, "Approve").dblclick()
    says(page, "You approved this")

    page.goto(f"{run.request.get_absolute_url()}?edit=fields")
    page.get_by_label("Amount").fill("20")
    with page.expect_navigation():
        button(page, "Review changes").click()
    button(page, "Approve with changes").hover()
    page.mouse.down(click_count=2)  # the second half, which lands on the page that the first brought up
    page.mouse.up(click_count=2)
    expect(page.locator(".request")).not_to_have_attribute("aria-busy", "true")
    assert [request.status for request in run.requests] == ["approved", "pending"]
    button(page, "Approve with changes").click()
    says(page, "You edited and approved this")


def test_a_slipped_e_does_not_approve_what_is_typed(start, reviewer, visit):
    run = start(solo(), budgets(1))
    page = visit(reviewer, f"{run.request.get_absolute_url()}?edit=fields")
    wait_for_keys(page)
    page.get_by_label("Memo").fill("Do not send this")
    load_by(page, "Control+Enter")
    wait_for_keys(page)
    press(page, "Control+Enter")
    expect(page.locator(".request")).not_to_have_attribute("aria-busy", "true")
    assert_usable(page)
    assert not Decision.objects.exists()


def test_a_refusal_typed_as_a_note_approves_nothing_and_leads_to_the_denial(start, reviewer, visit):
    first, second = start(solo(), budgets(1, 2)).requests
    page = visit(reviewer, first.get_absolute_url())
    wait_for_keys(page)
    press(page, "a", "Escape")  # this is over once they leave the form
    page.get_by_text("JSON", exact=True).focus()
    while not page.locator(".deciding :focus").count():
        press(page, "Tab")
    expect(page.locator("#deny")).to_be_focused()
    press(page, *["Tab"] * 5, "Enter")
    expect(page.get_by_label("Note on your approval")).to_be_focused()
    press(page, *"No, do not pay", "Control+Enter", "Control+Enter")
    expect(page.get_by_role("status")).to_contain_text("Nothing was sent")
    assert_usable(page)
    press(page, "Tab", "Enter")
    expect(page.get_by_label("Reason for denying")).to_be_focused()
    expect(page.get_by_label("Reason for denying")).to_be_empty()
    load_by(page, "Escape")
    wait_for_keys(page)
    expect(page.locator("#note")).to_be_empty()

    press(page, "a")  # they meant `d`, and go on after a moment's thought
    wait_for_keys(page)
    press(page, *"Too much", "Control+Enter")
    expect(page.get_by_role("status")).to_contain_text("Keys are off")
    assert not Decision.objects.exists()

    page.goto(second.get_absolute_url())
    page.get_by_text("Approve with a note…").click()
    press(page, *"In the plan", "Control+Enter")
    button(page, "Approve").click()
    says(page, "You approved this")
    assert second.decisions.get().reason == "In the plan"


def test_a_sentence_that_starts_with_d_sends_nothing_and_its_first_letter_is_explained(start, reviewer, visit):
    page = visit(reviewer, start(solo(), budgets(1)).request.get_absolute_url())
    wait_for_keys(page)
    page.clock.install(time=0)
    page.clock.pause_at(3600)  # however busy the machine is, no pause falls between two letters
    page.keyboard.type("done, ask Dana\n")
    expect(page.get_by_label("Reason for denying")).to_have_value("one, ask Dana\n")
    notice = page.locator("#deny-form").get_by_text("that you typed opened this denial")
    expect(notice).to_be_visible()
    page.locator("#reason").clear()
    load_by(page, "Escape")
    assert not Decision.objects.exists()

    press(page, "d", *"too dear")
    expect(page.get_by_label("Reason for denying")).to_have_value("too dear")
    expect(notice).to_be_hidden()


def test_a_denial_outlasts_a_double_click_and_is_sent_by_tab_and_enter(start, reviewer, visit):
    run = start(solo(), budgets(1, 2))
    first, second = run.requests
    page = visit(reviewer, first.get_absolute_url())
    page.get_by_text("Deny…").dblclick()
    press(page, *"Too much", "Tab", "Enter")
    says(page, "You denied this")
    assert first.decisions.get().reason == "Too much"

    page.goto(f"{second.get_absolute_url()}?deny=yes")
    expect(page.locator("#connection")).to_have_text("Live")
    reviewer.approve(second)
    says(page, "Your denial was not saved")


def test_on_a_phone_the_buttons_are_in_reach_large_and_apart(start, reviewer, visit):
    run = start(solo(order), [ORDER, *budgets(5)])
    page = visit(reviewer, "/inbox", width=360, height=640, has_touch=True, color_scheme="dark")
    page.get_by_role("link", name="Order for").tap()
    more = button(page, "More to read ↓")
    expect(more).to_be_in_viewport(ratio=1)
    expect(button(page, "Approve")).to_be_hidden()
    thumb = more.bounding_box()
    for _ in range(10):  # a thumb stays where it is, where Playwright's own tap would first scroll the page
        if not more.is_visible():
            break
        page.touchscreen.tap(thumb["x"] + thumb["width"] / 2, thumb["y"] + thumb["height"] / 2)
        page.evaluate("new Promise(requestAnimationFrame)")
    expect(page.locator(".exact summary")).to_be_in_viewport()
    expect(button(page, "Approve")).to_be_in_viewport(ratio=1)
    expect(page.locator(".requests")).to_be_hidden()
    deny, approve = page.locator("#deny").bounding_box(), button(page, "Approve").bounding_box()
    assert approve["x"] - (deny["x"] + deny["width"]) > 88
    assert approve["y"] >= thumb["y"] + thumb["height"]
    assert min(deny["height"], approve["height"]) >= 44

    page.get_by_role("link", name="Skip", exact=True).tap()
    expect(page.get_by_role("heading", level=1)).to_have_text("Allocate $5")
    page.get_by_role("link", name="Edit").tap()
    page.get_by_label("Amount").fill("6")
    button(page, "Review changes").tap()
    expect(page.locator(".changes")).to_be_visible()
    cancel = page.get_by_role("link", name="Cancel")
    expect(cancel).to_be_in_viewport(ratio=1)
    assert cancel.bounding_box()["x"] + cancel.bounding_box()["width"] + 88 < approve["x"]
    cancel.tap()
    page.get_by_text("Deny…").tap()
    expect(page.locator("#reason")).to_be_in_viewport(ratio=1)
    assert_usable(page)
    deny = button(page, "Deny request").bounding_box()
    assert deny["x"] + deny["width"] < approve["x"]
    button(page, "Deny request").tap()
    expect(page.get_by_role("link", name="Next request")).to_be_in_viewport(ratio=1)
    assert [request.status for request in run.requests] == ["pending", "denied"]


def test_without_javascript_one_can_edit_deny_and_approve(start, reviewer, visit, effects):
    run = start(solo(order), [ORDER, *budgets(5, 6)], "Done.")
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
    page.get_by_role("link", name="Next request").click()
    button(page, "Approve").click()
    says(page, "You approved this")
    run.advance()
    edited, approved = effects
    assert (edited["total"], edited["letter"], approved) == (1500, LETTER, 6)
