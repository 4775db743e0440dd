from django.db.models.functions import Now
from playwright.sync_api import expect

from agents.models import Worker
from tests.support.browser import assert_usable
from tests.support.ledger import solo


def test_an_operator_pauses_an_agent_from_a_phone_and_the_page_keeps_up(visit, start, operator, bot):
    operator.becomes(is_admin=True)  # for the fullest navigation
    run = start(solo(), "Done.", advance=False)
    page = visit(operator, "/runs", width=360, color_scheme="dark")
    page.clock.install()
    page.get_by_role("link", name="Status").click()
    expect(page.get_by_text("No worker is alive.")).to_be_visible()

    page.get_by_role("link", name="Pause solo").click()
    page.get_by_label("Reason").fill("The <b>bank</b> is down")
    page.keyboard.press("Enter")
    expect(page.get_by_text("operator paused it just now: The <b>bank</b> is down")).to_be_visible()
    assert run.advance().status == "queued"

    page.get_by_role("button", name="Resume solo").focus()
    Worker.objects.create(name="here:1", agents=["solo"], slots=4, seen_at=Now())
    page.clock.fast_forward(5000)
    expect(page.get_by_role("heading", name="here:1")).to_be_visible()
    assert_usable(page)
    page.keyboard.press("Enter")
    expect(page.get_by_role("link", name="Pause solo")).to_be_visible()
    assert run.advance().status == "completed"
