"""Takes the README's pictures. `make screenshots` runs it; it is not one of the tests."""

from pathlib import Path

from playwright.sync_api import expect

from tests.support.rules import when

FOLDER = Path(__file__).parents[1] / "docs" / "screenshots"


def test_take_them(start_sample, rule, finance1, finance2, admin, visit):
    over = when("args.amount", "gt", 100_000)
    rule("review", over, tool="allocate_budget", name="Large budgets", team="finance", approvals=2, expires_in=7200)
    earlier = start_sample(number=1)
    finance1.edit(earlier.request, amount="35000")
    earlier.advance()
    run = start_sample()
    finance2.approve(run.request)
    for name, number in [("email_agent", 0), ("chat_usd", 0), ("project_manager", 2)]:
        start_sample(name, number)

    for name, person, path in [
        ("inbox", finance1, run.request.get_absolute_url()),
        ("run", finance1, run.get_absolute_url()),
        ("audit", admin, "/audit"),
    ]:
        page = visit(person, path, width=1360, height=860)
        expect(page.locator("#connection")).to_have_text("Live")
        page.screenshot(path=FOLDER / f"{name}.png")
