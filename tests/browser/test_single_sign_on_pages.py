from playwright.sync_api import expect

from tests.support.browser import faults_in_every_look
from tests.support.identity import provider

__all__ = ["provider"]


def test_with_passwords_off_a_member_signs_in_and_sees_what_their_groups_give(visit, site, provider, settings):
    settings.SAYSO_URL, settings.SAYSO_PASSWORDS = site, False
    provider.register()
    provider.maps("Sayso Admins=admin; /finance/approvers=reviewer,team:finance")
    provider.knows("ada", "ada@example.com", groups=["Sayso Admins", "/finance/approvers"])
    page = visit(None, "/account")
    assert faults_in_every_look(page) == []
    page.get_by_role("link", name="Continue with Company ID").click()
    page.locator("input[name=sub]").first.fill("ada")
    page.keyboard.press("Enter")
    expect(page.locator(".facts")).to_contain_text("The team finance from /finance/approvers")
    assert faults_in_every_look(page) == []
    page.goto("/people")
    expect(page.locator(".roster")).to_contain_text("Rights from groups lapse")
    assert faults_in_every_look(page) == []
