"""Whatever becomes of the socket or the server, an open page ends up equal to a fresh load."""

import random
import re

from playwright.sync_api import expect

from agents.llm.scripted import call
from tests.support.freshness import assert_ends_up_fresh
from tests.support.ledger import AFTER_THE_PAUSE, UP_TO_THE_PAUSE, nested, solo

SOCKETS = re.compile("/ws/")
RECONNECTING = re.compile(r"Reconnecting · last update \d+:\d\d")


class BadLine:
    """Drops, repeats and reorders frames. While `mute`, it lets only heartbeats through."""

    def __init__(self):
        self.chance, self.mute = random.Random(1), False

    def carry(self, socket):
        held = []

        def relay(frame):
            if self.mute and '"heartbeat"' not in frame:
                return
            held.extend([frame] * self.chance.choice([1] if self.mute else [0, 1, 2, 3]))
            self.chance.shuffle(held)
            for _ in range(len(held) if self.mute else len(held) // 2):
                socket.send(held.pop())

        socket.connect_to_server().on_message(relay)


def open_pages(context, run):
    pages = [context.new_page() for _ in range(3)]
    for page, path in zip(pages, (f"/runs/{run.pk}", "/runs", "/inbox"), strict=True):
        page.goto(path)
    for page in pages:
        expect(page.locator("#connection")).to_have_text("Live")
    return pages


def test_with_frames_dropped_repeated_and_reordered(visit, start, starter, reviewer):
    run = start(nested(), *UP_TO_THE_PAUSE, *AFTER_THE_PAUSE, advance=False)
    other = start(solo(), call("budget", amount=7), task="Another", advance=False)
    line, context = BadLine(), visit(starter, "/healthz").context
    context.route_web_socket(SOCKETS, line.carry)
    line.mute = True
    trace, runs, inbox = open_pages(context, run)

    line.mute = False
    run.advance()
    other.advance()
    expect(trace.locator(".step.call.waiting")).to_be_visible()
    expect(inbox.locator("main")).to_contain_text("Allocate $7")
    expect(runs.locator("#standing-people")).to_have_text("2 Waiting for people")

    line.mute = True  # so the last message is lost, with all before it
    reviewer.deny(run.request)
    run.advance()
    reviewer.edit(other.request, amount=8)
    assert_ends_up_fresh(trace, runs, inbox)
    expect(trace.locator(".calls")).to_contain_text("Denied by reviewer")


def test_with_the_server_killed_and_started_again(window, installation, settings, start, starter, reviewer):
    run = start(nested(), *UP_TO_THE_PAUSE, *AFTER_THE_PAUSE)
    installation.env["SAYSO_DATA_DIR"] = str(settings.SAYSO_DATA_DIR)
    installation.serve()
    context = window(base_url=installation.url).context
    cookie = starter.client.cookies[settings.SESSION_COOKIE_NAME]
    context.add_cookies([{"name": cookie.key, "value": cookie.value, "url": installation.url}])
    pages = open_pages(context, run)

    installation.kill()
    for page in pages:
        expect(page.locator("#connection")).to_have_text(RECONNECTING)
    reviewer.approve(run.request)
    run.advance()
    start(solo(), call("budget", amount=7), task="Another")

    installation.serve()
    assert_ends_up_fresh(*pages)
    expect(pages[0].locator(".answer")).to_contain_text("All done.")
    for page in pages:
        expect(page.locator("#connection")).to_have_text("Live")


def test_with_no_socket_polling_takes_over_and_forms_work(visit, start, operator):
    run = start(solo(), call("budget", amount=5), advance=False)
    runs = visit(operator, "/healthz")
    runs.context.route_web_socket(SOCKETS, lambda socket: socket.close())
    trace = runs.context.new_page()
    runs.goto("/runs")
    trace.goto(f"/runs/{run.pk}")
    for page in (runs, trace):
        expect(page.locator("#connection")).to_have_text(RECONNECTING)

    run.advance()
    expect(runs.locator(".run-row")).to_contain_text("Allocate $5")
    expect(trace.locator(".step.call.waiting")).to_be_visible()
    trace.get_by_text("Cancel run").click()
    trace.get_by_role("button", name="Yes, cancel this run").click()
    expect(trace.locator(".hold-up")).to_contain_text("Cancelled by operator.")
