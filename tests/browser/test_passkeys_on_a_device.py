"""Passkeys in Chromium, with its virtual authenticator."""

import pytest
from playwright.sync_api import expect

from approvals.calls.models import Decision
from tests.support.browser import faults_in_every_look, press_twice
from tests.support.ledger import solo
from tests.support.people import PASSWORD
from tests.support.reviewing import budgets, button, says, wait_for_keys

DEVICE = {"protocol": "ctap2", "transport": "internal", "hasResidentKey": True, "hasUserVerification": True}


@pytest.fixture
def site(site, settings):
    """SAYSO_URL stays an IP address, as it is by default."""
    settings.CSRF_TRUSTED_ORIGINS = [address := site.replace("127.0.0.1", "localhost")]
    return address


def plug_in(page):
    """Gives a function that says whether the device recognises the person from then on."""
    chromium = page.context.new_cdp_session(page)
    chromium.send("WebAuthn.enable")
    device = chromium.send("WebAuthn.addVirtualAuthenticator", {"options": DEVICE | {"isUserVerified": True}})
    return lambda yes: chromium.send("WebAuthn.setUserVerified", device | {"isUserVerified": yes})


def test_a_passkey_is_added_approves_edits_signs_in_and_is_removed(visit, start, rule, finance1, effects):
    rule("review", passkey=True)
    run = start(solo(), budgets(1500, 900, 70), "Done.")
    first, second, third = run.pending
    page = visit(finance1, first.get_absolute_url())
    recognises = plug_in(page)
    page.get_by_role("link", name="Add a passkey").click()
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    page.get_by_label("Name").fill("Work laptop")
    assert faults_in_every_look(page) == []
    page.set_viewport_size({"width": 1440, "height": 900})
    press_twice(button(page, "Add the passkey"))

    expect(page.get_by_text("Approving asks for your passkey.")).to_be_visible()
    recognises(False)
    button(page, "Approve").click()
    expect(page.locator("#passkey-failed")).to_contain_text("Nothing was sent. The passkey was cancelled")
    assert not Decision.objects.exists()
    recognises(True)
    page.locator("#headline").click()
    wait_for_keys(page)
    page.keyboard.press("a")
    page.keyboard.press("Control+Enter")
    says(page, "You approved this with a passkey")

    page.goto(f"{second.get_absolute_url()}?edit=fields")
    page.get_by_label("Amount").fill("800")
    button(page, "Review changes").click()
    button(page, "Approve with changes").click()
    says(page, "You edited and approved this with a passkey")

    page.context.clear_cookies()
    page.goto(third.get_absolute_url())
    press_twice(button(page, "Sign in with a passkey"))
    page.get_by_role("link", name="Deny…").click()
    expect(page.locator(".passkey")).to_be_hidden()
    page.locator(".buttons .danger").click()
    says(page, "You denied this")
    assert run.advance().status == "completed"
    assert len(effects) == 2

    page.goto("/account")
    page.get_by_role("link", name="Add or remove").click()
    press_twice(button(page, "Confirm with a passkey"))
    button(page, "Add the passkey").click()
    expect(page.locator("#passkey-failed")).to_contain_text("This device already has a passkey")
    press_twice(button(page, "Remove Work laptop"))
    expect(page.locator(".messages")).to_contain_text("The passkey is removed.")
