import re
import threading

from playwright.sync_api import expect

from agents import Agent
from agents.llm.interface import Model, ModelError, ModelUnavailable, Reply
from agents.llm.scripted import ScriptedModel, call
from agents.models import Run
from tests.support.browser import assert_usable
from tests.support.ledger import AFTER_THE_PAUSE, UP_TO_THE_PAUSE, nested, solo
from tests.support.runs import Driven

SHOWN = """() => {
  const main = document.querySelector("main").cloneNode(true);
  main.querySelectorAll("input, #to-latest, [data-clock]").forEach((each) => each.remove());
  const describe = (node) => node.attributes
    ? [node.nodeName, [...node.attributes].map((each) => `${each.name}=${each.value}`).sort(),
       [...node.childNodes].map(describe).filter(Boolean)]
    : node.data.trim();
  return describe(main);
}"""


def test_a_run_is_started_from_a_sample_and_watched_to_its_answer(visit, operator, reviewer, deploy):
    agent = deploy(nested(), ScriptedModel(*UP_TO_THE_PAUSE, *AFTER_THE_PAUSE))
    agent.samples = ["Set up the portal"]
    watching, page = visit(operator, "/runs", color_scheme="dark"), visit(operator, "/runs")
    assert_usable(page)
    page.get_by_role("radio", name="nested").check()
    page.get_by_role("link", name="Set up the portal").click()
    page.get_by_role("button", name="Start run").click()
    expect(page.locator(".hold-up")).to_contain_text("No worker is alive")

    run = Driven(Run.objects.get()).advance()
    expect(watching.locator(".run-row")).to_contain_text("Allocate $150,000")
    expect(page.get_by_role("link", name="Review")).to_have_attribute("href", run.request.get_absolute_url())
    expect(page.locator(".node.here")).to_contain_text("Executor")
    assert_usable(watching)
    assert_usable(page)

    page.get_by_role("link", name=re.compile("note text: first")).click()
    expect(page.locator("#run-detail")).to_contain_text("noted first")
    reviewer.approve(run.request)
    run.advance()
    expect(page.locator(".answer")).to_contain_text("All done.")
    live = page.evaluate(SHOWN)
    page.reload()
    assert live == page.evaluate(SHOWN)

    page.get_by_label("Follow up").fill("And then?")
    page.get_by_role("link", name="JSON").click()
    expect(page.locator("#run-detail")).to_contain_text('"type": "tool.finished"')
    page.get_by_role("button", name="Steps of execution").click()
    expect(page.locator(".step:visible")).to_have_count(4)
    assert_usable(page)
    page.get_by_role("button", name="Send").click()
    expect(page.locator("h1")).to_have_text("And then?")


def test_the_page_equals_a_fresh_load_after_lost_frames_and_a_lost_socket(visit, start, operator, reviewer):
    run = start(nested(), *UP_TO_THE_PAUSE, *AFTER_THE_PAUSE, advance=False)
    page, sockets = visit(operator, "/runs"), []

    def only_heartbeats(socket):
        sockets.append(socket)
        socket.connect_to_server().on_message(lambda frame: '"heartbeat"' in frame and socket.send(frame))

    page.route_web_socket(re.compile("/ws/runs/"), only_heartbeats)
    page.goto(f"/runs/{run.pk}")
    expect(page.locator("#connection")).to_have_text("Live")
    run.advance()
    expect(page.locator(".step.call.waiting")).to_be_visible()
    sockets[0].close()
    reviewer.deny(run.request)
    run.advance()
    expect(page.locator(".calls")).to_contain_text("Denied by reviewer")
    assert page.evaluate(SHOWN) == visit(operator, f"/runs/{run.pk}").evaluate(SHOWN)


def test_text_streams_in_and_starts_afresh_when_the_model_does(visit, start, operator):
    go_on = threading.Semaphore(0)

    class Halting(Model):
        tries = 0

        def complete(self, prompt, on_text):
            self.tries += 1
            on_text(f"<b>Try {self.tries}</b> 🙂")
            go_on.acquire(timeout=30)
            if self.tries == 1:
                raise ModelUnavailable("The server went away.")
            return Reply("The whole reply.")

    run = start(Agent("halting", model=Halting()), advance=False)
    page = visit(operator, "/runs")
    with page.expect_websocket(lambda socket: "/ws/runs/" in socket.url) as opened:
        page.goto(f"/runs/{run.pk}")
    opened.value.wait_for_event("framereceived")
    for attempt, afterwards in ((1, "The server went away."), (2, "The whole reply.")):
        worker = threading.Thread(target=run.skip_the_wait().advance)
        worker.start()
        expect(page.locator(".step .stream")).to_have_text(f"<b>Try {attempt}</b> 🙂")
        go_on.release()
        worker.join()
        expect(page.locator(".step.model")).to_contain_text(afterwards)


def test_new_steps_are_followed_only_from_the_bottom(visit, start, operator, reviewer):
    stretch = [[call("lookup")] * 30]
    run = start(solo(), *(turn for amount in (1, 2, 3) for turn in (*stretch, call("budget", amount=amount))))
    page = visit(operator, f"/runs/{run.pk}")
    waiting = page.locator(".step.call.waiting")
    reviewer.approve(run.request)
    run.advance()
    expect(waiting.filter(has_text="Allocate $2")).to_be_in_viewport()

    page.locator("#step-1").scroll_into_view_if_needed()
    reviewer.approve(run.request)
    run.advance()
    expect(waiting).to_contain_text("Allocate $3")
    expect(page.locator("#step-1")).to_be_in_viewport()
    page.get_by_role("button", name="New steps").click()
    expect(waiting).to_be_in_viewport()


def test_on_a_phone_the_steps_and_a_step_are_separate_pages(visit, start, operator):
    run = start(solo(), call("lookup"), ModelError("The key was refused."), task="Check " + "x" * 300)
    page = visit(operator, "/runs", width=360, color_scheme="dark")
    assert_usable(page)
    page.locator(".run-task").click()
    expect(page.locator("#run-detail")).to_be_hidden()
    assert_usable(page)
    page.get_by_role("link", name="Show the step").click()
    expect(page.locator("#run-detail")).to_be_focused()
    expect(page.locator("#steps")).to_be_hidden()
    assert page.url.endswith(f"/runs/{run.pk}?step=1.3")
    assert_usable(page)
    page.go_back()
    expect(page.locator("#steps")).to_be_visible()


def test_retrying_and_cancelling_need_no_javascript(visit, start, operator):
    run = start(solo(), ModelError("The key was refused."))
    page = visit(operator, f"/runs/{run.pk}", java_script_enabled=False)
    page.get_by_role("button", name="Retry").click()
    page.get_by_text("Cancel run").click()
    page.get_by_role("button", name="Yes, cancel this run").click()
    expect(page.locator(".hold-up")).to_contain_text("Cancelled by operator.")
    assert run.retry.status == "cancelled"
