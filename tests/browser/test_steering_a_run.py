from playwright.sync_api import expect
from pydantic import BaseModel

from agents.llm.scripted import call
from tests.support.browser import faults_in_every_look
from tests.support.freshness import assert_ends_up_fresh
from tests.support.ledger import solo


class Report(BaseModel):
    total: int
    risks: list[str]


def test_a_message_is_typed_through_updates_and_outlasts_the_run(visit, start, operator, reviewer):
    first = start(solo(), "It is **500,000**.", task="What is the balance?")
    replies = [call("budget", amount=5), call("budget", amount=6), call("final_answer", total=11, risks=["rain"])]
    run = start(solo(output=Report), *replies, follows=first.pk)
    page, watching = (visit(operator, f"/runs/{run.pk}") for _ in range(2))
    box = page.get_by_label("Message to the agents")
    box.fill("Keep it")

    plain = visit(operator, f"/runs/{run.pk}", java_script_enabled=False)
    plain.get_by_label("Message to the agents").fill("Answer in <b>Dutch</b>")
    plain.get_by_role("button", name="Send message").click()
    expect(plain.locator("#step-m1")).to_contain_text("Answer in <b>Dutch</b>")
    expect(page.locator("#step-m1")).to_contain_text("not read yet")
    reviewer.approve(run.request)
    run.advance()
    expect(page.locator("#step-m1.done")).to_be_visible()
    page.keyboard.type(" short")
    expect(box).to_have_value("Keep it short")
    assert faults_in_every_look(page) == []

    reviewer.approve(run.request)
    run.advance()
    expect(page.locator(".answer dt")).to_have_text(["total", "risks"])
    assert_ends_up_fresh(watching)
    box.press("Control+Enter")
    expect(page.locator(".unsent")).to_contain_text("This run has ended")
    expect(page.get_by_label("Follow up")).to_have_value("Keep it short")
