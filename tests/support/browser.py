"""Chromium. A test fails if any of its pages throws an error or breaks the content security policy."""

import shutil

import pytest
from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import expect, sync_playwright

from tests.support.servers import program

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
NETWORK_NOISE = ("Failed to load resource", "WebSocket connection to", "htmx:sendError", "htmx:afterRequest")
"""What Chromium and htmx log of a refusal or an outage that a test brings about."""

PHONE = {"width": 360, "color_scheme": "dark"}
LOAD_AXE = f"void (window.loadAxe = () => {{ {AXE_SCRIPT}\n}})"
"""A test that checks many pages gives this to `add_init_script`, so that it is sent once."""
FIND_FAULTS = """async (rules) => {
  if (!window.axe) loadAxe();
  // Preloading adds inline styles. Only violations are reported, because naming each node that passes takes long.
  const options = { preload: false, reporter: "no-passes", rules: { "target-size": { enabled: true } } };
  const { violations } = await axe.run(rules ? { ...options, rules: {}, runOnly: rules } : options);
  const found = violations.flatMap(({ id, nodes }) => nodes.map((at) => `${id}: ${at.html} ${at.failureSummary}`));
  const { scrollWidth, clientWidth } = document.documentElement;
  return scrollWidth > clientWidth ? [...found, `it scrolls sideways, to ${scrollWidth} px`] : found;
}"""
OF_COLOUR = ["color-contrast", "link-in-text-block"]
OF_SIZE = ["target-size", "scrollable-region-focusable", "button-name", "link-name", "page-has-heading-one"]
"""A narrow layout hides things, which can take a name or the heading with them."""

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium-headless-shell") or program("chromium", "chromium")  # the shell takes less CPU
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


def press_twice(button):
    """The second press comes just after the form is sent, as on a slow network."""
    button.evaluate("""(button) => {
      button.form.addEventListener("submit", () => setTimeout(() => button.click()), { once: true });
      button.click();
    }""")


def assert_usable(page):
    """As the page stands, axe finds no violation and nothing scrolls sideways."""
    assert faults(page) == []


def faults_in_every_look(page):
    """Wide and light with all of axe's rules. Then dark, and narrow, with only the rules that those can break."""
    found = []
    for width, scheme, rules in [(1440, "light", None), (1440, "dark", OF_COLOUR), (360, "dark", OF_SIZE)]:
        page.set_viewport_size({"width": width, "height": 900})
        page.emulate_media(color_scheme=scheme)
        found += [f"{width} px, {scheme}: {fault}" for fault in faults(page, rules)]
    return found


def faults(page, rules=None):
    if not page.evaluate("'loadAxe' in window"):
        page.evaluate(LOAD_AXE)
    return page.evaluate(FIND_FAULTS, rules)
