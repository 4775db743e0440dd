import pytest
from playwright.sync_api import expect

from agents.llm.scripted import call
from tests.support.browser import assert_usable
from tests.support.ledger import solo

EDIT = "finance1 approved budget, changing amount from 150,000 to 120,000."


@pytest.mark.parametrize(("width", "scheme"), [(1440, "light"), (360, "dark")])
def test_an_auditor_follows_an_order_number_to_its_decision(visit, start, auditor, finance1, finance2, width, scheme):
    finance2.deny(start(solo(), call("budget", amount=9)).request, "x" * 300)
    finance1.edit(start(solo(), call("budget", amount=150_000, memo='Order "Å-7"')).request, amount=120_000)
    page = visit(auditor, "/audit", width=width, color_scheme=scheme)
    expect(page.get_by_text("Entries 1 to 10 were verified")).to_be_visible()
    page.get_by_text("Filter by").click()
    assert_usable(page)

    page.get_by_label("Search").fill('"å-7"')
    page.get_by_label("Action").select_option("decision.made")
    page.get_by_role("button", name="Search").click()
    expect(page.get_by_role("listitem")).to_have_count(1)
    page.get_by_text(EDIT).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(EDIT)
    page.get_by_text("Everything that is hashed").click()
    assert_usable(page)

    page.goto("/audit/overview")
    expect(page.get_by_role("img", name="Decisions a day")).to_be_visible()
    expect(page.get_by_role("row", name="budget")).to_contain_text("1 of 2")
    page.get_by_text("Show as a table").click()
    assert_usable(page)


def test_new_entries_arrive_by_themselves_but_never_move_what_is_being_read(visit, start, auditor, reviewer):
    page = visit(auditor, "/audit")
    request = start(solo(), call("budget", amount=5)).request
    top = page.get_by_role("listitem").first
    expect(top).to_contain_text("solo asked for approval of budget.")

    top.hover()
    place = top.bounding_box()
    reviewer.deny(request)
    offer = page.get_by_role("link", name="Show new entries")
    expect(offer).to_be_visible()
    expect(top).to_contain_text("solo asked for approval of budget.")
    assert top.bounding_box() == place

    offer.click()
    expect(top).to_contain_text("reviewer denied budget.")
    expect(offer).to_be_hidden()
