"""Parallel members on a run's page."""

from playwright.sync_api import expect

from agents import Model, Reply
from agents.llm.scripted import call
from tests.support.browser import faults_in_every_look
from tests.support.freshness import assert_ends_up_fresh
from tests.support.regions import Gate, regions, waiting_in


class Talker(Model):
    name = "talker"

    def __init__(self, gate):
        self.gate = gate

    def complete(self, prompt, on_text):
        on_text(text := f"The {prompt.path[-1]} is looking into it.")
        self.gate.wait()
        return Reply(text)


def test_two_members_write_at_once_while_a_third_waits(visit, start, starter, reviewer, clock):
    gate, agent = Gate(), regions(north=[call("budget", amount=1500)], south=[], west=[])
    agent.members["south"].model = agent.members["west"].model = Talker(gate)
    run = start(agent, advance=False)
    page = visit(starter, f"/runs/{run.pk}")
    expect(page.locator("#connection")).to_have_text("Live")
    with gate.holding(run):
        expect(page.locator("#steps .stream")).to_have_text([f"The {n} is looking into it." for n in ("south", "west")])
        expect(page.locator(".lane.waiting b")).to_have_text("north")
        expect(page.locator("#run-header").get_by_role("link", name="Review")).to_be_visible()
        assert faults_in_every_look(page) == []
        clock.advance(3)
        reviewer.approve(waiting_in(run, "north"))
        expect(page.locator(".lane.done b")).to_have_text("north")
        clock.advance(2)
    expect(page.locator(".lane.done b")).to_have_text(["north", "south", "west"])
    assert_ends_up_fresh(page)
