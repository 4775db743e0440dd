import re

from playwright.sync_api import expect

from approvals.accounts.models import StandIn
from tests.support import identity
from tests.support.accounts import day
from tests.support.browser import PHONE, assert_usable
from tests.support.people import PASSWORD

provider = identity.provider


def test_an_admin_invites_a_reviewer_who_settles_in_and_is_deactivated(visit, admin, finance1, rule):
    rule("review", name="Payments", team="finance", approvals=2)
    desk = visit(admin, "/people", permissions=["clipboard-read", "clipboard-write"], **PHONE)
    desk.get_by_role("link", name="Invite someone").click()
    desk.get_by_label("Name").fill("new")
    desk.get_by_label("Reviewer").check()
    desk.get_by_label("finance").check()
    desk.get_by_role("button", name="Invite").click()
    desk.get_by_role("button", name="Copy").click()
    expect(desk.get_by_role("button", name="Copied")).to_be_visible()
    assert_usable(desk)

    page = visit(None, desk.evaluate("navigator.clipboard.readText()"), timezone_id="Pacific/Auckland", **PHONE)
    for label in ("Password", "Password again"):
        page.get_by_label(label, exact=True).fill(PASSWORD)
    page.keyboard.press("Enter")
    page.locator(".menu summary").click()
    page.get_by_role("link", name="Your account").click()
    page.get_by_role("link", name="Name a stand-in").click()
    page.get_by_label("Stand-in").select_option(label="finance1")
    page.get_by_label("First day").fill(str(day(2)))
    page.get_by_label("Last day").fill(str(day(5)))
    page.get_by_role("button", name="Name the stand-in").click()
    page.get_by_role("link", name="Make a token").click()
    page.get_by_label("Name").fill("Laptop")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Done").click()
    expect(page.get_by_role("button", name="Revoke Laptop")).to_be_visible()
    assert StandIn.objects.get().zone == "Pacific/Auckland"
    assert_usable(page)

    desk.get_by_role("link", name="Done").click()
    desk.get_by_text("Deactivate this account").click()
    desk.get_by_role("button", name="Deactivate").click()
    expect(desk.get_by_role("main")).to_contain_text("The rule “Payments” is short of reviewers")
    page.reload()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_single_sign_on_refuses_a_stranger_and_admits_an_auditor(visit, site, provider, auditor):
    provider.knows("stranger", "stranger@example.com")
    provider.knows("s-1", "auditor@example.com")
    page = visit(None, "/people")
    # The provider's page links a stylesheet on the internet.
    page.route(re.compile(r"^https:"), lambda route: route.abort())

    def sign_in_as(subject):
        page.get_by_role("link", name="Continue with Company ID").click()
        page.get_by_placeholder("sub").fill(subject)
        page.get_by_role("button", name="Authorize").click()

    sign_in_as("stranger")
    expect(page.get_by_role("main")).to_contain_text("No active account here has your email")

    page.goto("/people")
    sign_in_as("s-1")
    expect(page).to_have_url(f"{site}/people")
    expect(page.get_by_role("link", name="auditor")).to_be_visible()
    expect(page.get_by_role("link", name="Invite someone")).to_have_count(0)
