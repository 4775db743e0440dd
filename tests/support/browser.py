"""Chromium. A test fails if any of its pages throws an error or breaks the content security policy."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.support.servers import program

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
NETWORK_NOISE = ("Failed to load resource", "WebSocket connection to", "htmx:sendError", "htmx:afterRequest")
"""What Chromium and htmx log of a refusal or an outage that a test brings about."""

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    path = program("chromium", "chromium")
    # Playwright leaves an event loop running in this thread, which Django takes for async code.
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "true")
        browser = playwright.chromium.launch(executable_path=path, args=OFFLINE)
        yield browser
        browser.close()


@pytest.fixture
def window(browser):
    """`window(**options)` opens a page with cookies of its own. It takes Playwright's options for a context."""
    contexts, errors = [], []

    def logged(message):
        if message.type == "error" and not message.text.startswith(NETWORK_NOISE):
            errors.append(message.text)

    def window(width=1440, height=900, **options):
        contexts.append(context := browser.new_context(viewport={"width": width, "height": height}, **options))
        context.set_default_timeout(20_000)
        context.on("console", logged)
        context.on("weberror", lambda problem: errors.append(problem.error))
        return context.new_page()

    yield window
    for context in contexts:
        context.close()
    assert errors == []


@pytest.fixture
def visit(window, site, settings):
    """`visit(reviewer, "/inbox", width=360, color_scheme="dark")` gives the page. None visits signed out."""

    def visit(person, path="/", **options):
        page = window(base_url=site, **options)
        if person:
            cookie = person.client.cookies[settings.SESSION_COOKIE_NAME]
            page.context.add_cookies([{"name": cookie.key, "value": cookie.value, "url": site}])
        page.goto(path)
        return page

    return visit


def assert_usable(page):
    """axe finds no violation, and nothing scrolls sideways."""
    results = Axe().run(
        page, options={"resultTypes": ["violations"], "preload": False}
    )  # preloading adds inline styles
    assert results.violations_count == 0, results.generate_report()
    assert page.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth")
