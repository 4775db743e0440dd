"""Whether a page that has been open for a while equals a fresh load."""

from contextlib import suppress
from difflib import unified_diff

from tests.support.waiting import eventually

_SHOWN = """() => {
  const main = document.querySelector("main").cloneNode(true);
  const personal = "input, #to-latest, [data-clock], time[data-style=relative]";
  main.querySelectorAll(personal).forEach((each) => each.remove());
  const refreshing = ["htmx-request", "htmx-swapping", "htmx-settling", "htmx-added"];
  main.querySelectorAll("[class*=htmx-]").forEach((each) => each.classList.remove(...refreshing));
  const attributesOf = (node) =>
    [...node.attributes].filter((each) => each.value).map((each) => `${each.name}=${each.value}`).sort();
  const describe = (node) => node.attributes
    ? [[node.nodeName, ...attributesOf(node)].join(" "), ...[...node.childNodes].flatMap(describe), "/"]
    : [node.data.trim()].filter(Boolean);
  return [document.title, ...describe(main)];
}"""


def shown(page):
    """Its title and every node of its content, but for clocks and what the viewer types."""
    return page.evaluate(_SHOWN)


def assert_ends_up_fresh(*pages):
    for page in pages:
        with page.context.new_page() as fresh:
            fresh.goto(page.url)
            wanted = shown(fresh)
        with suppress(AssertionError):  # the comparison below says what differs
            eventually(lambda: shown(page) == wanted, 15)  # noqa: B023
        difference = "\n".join(unified_diff(shown(page), wanted, page.url, "a fresh load", lineterm=""))
        assert not difference, difference
