from playwright.sync_api import expect

from approvals.accounts.actions import issue_link
from approvals.accounts.models import Link
from tests.support.browser import assert_usable
from tests.support.people import PASSWORD

NEW = "another long password"


def test_a_person_signs_in_changes_their_password_and_signs_out(visit, site, auditor):
    page = visit(None, "/audit?q=auditor", width=360, color_scheme="dark")
    page.get_by_label("Name").fill("auditor")
    page.get_by_label("Password").fill("not the password")
    page.keyboard.press("Enter")
    expect(page.get_by_role("main")).to_contain_text("The name or the password is wrong")
    expect(page.get_by_label("Password")).to_be_focused()
    assert_usable(page)

    page.keyboard.type(PASSWORD)
    page.keyboard.press("Enter")
    expect(page).to_have_url(f"{site}/audit?q=auditor")
    expect(page.get_by_text("auditor signed in.")).to_be_visible()

    page.locator(".menu summary").click()
    page.get_by_role("link", name="Your account").click()
    page.get_by_role("link", name="Change password").click()
    page.get_by_label("Current password").fill(PASSWORD)
    page.get_by_label("New password", exact=True).fill(NEW)
    page.get_by_label("New password again").fill(NEW)
    page.keyboard.press("Enter")
    expect(page.get_by_role("main")).to_contain_text("Your password is changed.")
    assert_usable(page)

    page.locator(".menu summary").click()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_the_first_account_is_made_and_a_mistake_keeps_what_was_typed(visit):
    page = visit(None, f"/set-up/{issue_link(Link.Purpose.SET_UP)}")
    page.get_by_label("Name").fill("first")
    for label in ("Password", "Password again"):
        page.get_by_label(label, exact=True).fill("short")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Password", exact=True)).to_have_attribute("aria-invalid", "true")
    assert_usable(page)

    for label in ("Password", "Password again"):
        page.get_by_label(label, exact=True).fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page.locator(".menu .name")).to_have_text("first")


def test_a_one_time_link_needs_no_click_and_works_in_one_browser(visit, site, auditor):
    link = f"/sign-in/{issue_link(Link.Purpose.SIGN_IN, auditor.user)}?next=/audit/overview"
    page = visit(None, link)
    expect(page).to_have_url(f"{site}/audit/overview")
    page.goto(link)
    expect(page).to_have_url(f"{site}/audit/overview")

    other = visit(None, link)
    expect(other.get_by_role("heading")).to_have_text("This link does not work")
    assert_usable(other)
