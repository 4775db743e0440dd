"""What the README promises of `make run`, against a real server."""

import re
import sqlite3
from contextlib import closing

from playwright.sync_api import expect


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def allocations(installation):
    (path,) = (installation.folder / "data" / "examples").glob("**/*.sqlite3")
    with closing(sqlite3.connect(path)) as company:
        return company.execute("SELECT count(*) FROM allocations").fetchone()[0]


def open_the_demo(installation, window, **options):
    installation.serve("--demo", **options)
    request = window()
    request.goto(installation.link())
    expect(request.get_by_role("heading", level=1)).to_have_text(
        "Allocate $150,000 from engineering to Customer Portal"
    )
    trace = request.context.new_page()
    trace.goto(installation.url + request.get_by_role("link", name=re.compile("trace", re.I)).get_attribute("href"))
    expect(trace.locator("#connection")).to_have_text("Live")
    return request, trace


def test_approve_and_the_run_finishes_through_two_kills(installation, window):
    request, trace = open_the_demo(installation, window, from_nothing=True)
    installation.kill()
    expect(trace.locator("#connection")).to_contain_text("Reconnecting")
    installation.serve("--demo")
    assert allocations(installation) == 0

    button(request, "Approve").click()
    expect(request.locator("#actions")).to_contain_text("You approved this")
    installation.kill()
    installation.serve("--demo")

    expect(trace.locator(".answer")).to_contain_text("which has $350,000 left", timeout=60_000)
    expect(trace.locator(".answer")).to_contain_text("Assigned Alice, Bob and Charlie")
    assert allocations(installation) == 1


def test_deny_with_a_reason_and_it_plans_again(installation, window):
    request, trace = open_the_demo(installation, window)
    request.keyboard.press("d")
    request.keyboard.type("at most 90,000")
    request.keyboard.press("Control+Enter")

    expect(trace.locator("main")).to_contain_text("Allocate $90,000")
    assert allocations(installation) == 0
    trace.get_by_role("link", name="Review", exact=True).first.click()
    button(trace, "Approve").click()
    expect(trace.locator("#outcome")).to_contain_text("410,000")
