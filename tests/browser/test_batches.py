"""The table in Chromium. MONKEY_SEEDS="2 3 4" and MONKEY_ROUNDS=5 run more of its monkey."""

import os
import random
from itertools import count

import pytest
from playwright.sync_api import expect

from approvals.calls.models import Request
from tests.support.browser import PHONE, faults_in_every_look
from tests.support.callers import Outsider
from tests.support.faults import decisions_cannot_be_stored
from tests.support.reviewing import button, wait_until_live

SEEDS = os.environ.get("MONKEY_SEEDS", "1").split()
ROUNDS = int(os.environ.get("MONKEY_ROUNDS", "1"))


def heading(page):
    return page.get_by_role("heading", level=1)


def test_forty_refunds_take_three_taps_on_a_phone_and_the_bad_one_is_denied(visit, start_sample, reviewer):
    run = start_sample("refund_agent")
    page = visit(reviewer, "/inbox", **PHONE)
    page.get_by_role("link", name="Review together").click()
    expect(page.get_by_role("row").nth(1)).to_contain_text("times the median")
    button(page, "Select all 39").click()
    total = sum(int(request.values["amount"].replace(".", "")) for request in run.requests[:39])
    expect(page.locator("#selected")).to_have_text(f"39 selected · Amount total {total / 100:,.2f} USD")
    assert faults_in_every_look(page) == []
    button(page, "Approve 39").dblclick()
    expect(heading(page)).to_have_text("39 approved")
    assert faults_in_every_look(page) == []

    page.go_back()
    wait_until_live(page)
    expect(page.get_by_text("39 requests", exact=True)).to_be_visible()
    expect(page.locator("#selected")).to_have_text("0 selected")
    assert faults_in_every_look(page) == []
    page.go_forward()

    page.get_by_role("link", name="See the 1 still waiting").click()
    expect(page.get_by_role("row").nth(1)).to_contain_text("found only in text from read_messages")
    page.get_by_role("checkbox").check()
    button(page, "Deny 1…").click()
    page.get_by_label("Reason for denying").fill("No order has that account")
    page.reload()
    assert faults_in_every_look(page) == []
    page.get_by_label("Reason for denying").press("Control+Enter")
    expect(heading(page)).to_have_text("1 denied")
    assert run.advance().outcomes.count("executed") == 2 + 39


@pytest.mark.parametrize("scripts", [True, False])
def test_by_keyboard_alone(visit, bot, reviewer, scripts):
    def tab_to(name, key="Enter"):
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.locator(":focus").filter(has_text=name).count():
                return page.keyboard.press(key)
        raise AssertionError(f"Tab does not reach {name}.")

    agent = Outsider(bot)
    for amount in (10, 11, 12, 900):
        agent.request(arguments={"amount": amount})
    page = visit(reviewer, "/inbox", java_script_enabled=scripts)
    tab_to("Review together")
    page.wait_for_url("**/batch?*")
    tab_to("Select all 3")
    expect(page.locator("#selected")).to_have_text("3 selected · Amount total 33")
    if not scripts:  # the monkey tries this with them
        with page.expect_navigation():
            page.get_by_role("checkbox").last.press("Enter")
        expect(page.get_by_role("checkbox", checked=True)).to_have_count(3)
    tab_to("Approve")
    expect(heading(page)).to_have_text("3 approved")


class Monkey:
    """A hurried person, while requests arrive, change and close. Only what they ticked and approved may be approved."""

    moves = (
        *("tick", "tick", "select_all", "clear", "sort", "reload", "stray_keys", "arrival", "arrival", "edit"),
        *("colleague_decides", "approve", "approve", "deny", "think_better_of_denying", "deny_while_the_server_fails"),
    )

    def __init__(self, page, user, colleague, agent, seed):
        self.page, self.user, self.colleague, self.agent = page, user, colleague, agent
        self.chance, self.amounts, self.story = random.Random(seed), count(101), []
        self.selected, self.meant = set(), {"approve": set(), "deny": set()}
        """Each is a set of headlines. No two versions of any requests have the same one."""

    def play(self):
        for move in (move for _ in range(ROUNDS) for move in self.chance.sample(self.moves, len(self.moves))):
            self.find_work()
            self.story.append(move)
            getattr(self, move)()
            made = {(each.action, each.request.summary) for each in self.user.decisions.all()}
            assert made == {(action, each) for action, meant in self.meant.items() for each in meant}, self.story

    def find_work(self):
        if not self.page.locator("#approval").count() or len(self.open() & set(self.boxes())) < 3:
            while len(self.open()) < 5:
                self.file()
            self.page.goto("/inbox/batch?tool=refund")
            self.selected = set()
        wait_until_live(self.page)
        assert set(self.boxes(":checked")) == self.selected, self.story
        if not self.selected & self.open():
            self.tick(self.open() - self.selected)

    def file(self):
        self.agent.request(arguments={"amount": next(self.amounts)})

    def open(self):
        return {request.summary for request in Request.objects.pending().filter(revision=1)}

    def boxes(self, state=""):
        return self.page.locator(f"[type=checkbox]{state}").evaluate_all("all => all.map(box => box.ariaLabel)")

    def press(self, name):
        with self.page.expect_navigation():
            self.page.get_by_role("button", name=name).click()

    def tick(self, among=None):
        headline = self.chance.choice([each for each in self.boxes() if among is None or each in among])
        self.page.get_by_label(headline, exact=True).click()
        self.selected ^= {headline}

    def select_all(self):
        self.page.get_by_role("button", name="Select all").click()
        self.selected = {each for each in self.boxes() if "stands out" not in each}

    def clear(self):
        button(self.page, "Clear").click()
        self.selected = set()

    def sort(self):
        self.press("Sort by Amount")
        self.selected &= self.open()

    def reload(self):
        self.page.reload()
        self.selected &= self.open()

    def stray_keys(self):
        self.page.get_by_role("checkbox").first.focus()
        for key in ("a", "Enter", "d", "Control+Enter", "Escape"):
            self.page.keyboard.press(key)

    def meanwhile(self, act, notice):
        def places():
            return self.page.locator("tbody tr").evaluate_all("all => all.map(row => [row.innerText, row.offsetTop])")

        before = places()
        act()
        expect(self.page.locator("#standing")).to_contain_text(notice)
        assert places() == before, self.story

    def a_selected_one(self):
        return Request.objects.get(summary=self.chance.choice(sorted(self.selected & self.open())))

    def arrival(self):
        self.meanwhile(self.file, "arrived")

    def edit(self):
        self.meanwhile(lambda: self.colleague.edit(self.a_selected_one(), amount=next(self.amounts)), "left out")

    def colleague_decides(self):
        self.meanwhile(lambda: self.colleague.deny(self.a_selected_one()), "left out")

    def approve(self):
        self.meant["approve"] |= self.selected & self.open()
        self.page.get_by_role("button", name="Approve").click(click_count=self.chance.choice([1, 2]))
        expect(heading(self.page)).to_contain_text("approved")

    def open_denial(self):
        self.press("Deny")
        self.selected &= self.open()
        self.page.get_by_label("Reason for denying").fill("ask finance first")
        expect(self.page.get_by_role("button", name="Approve")).to_have_count(0)

    def deny(self):
        self.open_denial()
        self.meant["deny"] |= self.selected
        self.press("Deny")

    def think_better_of_denying(self):
        self.open_denial()
        with self.page.expect_navigation():
            self.page.get_by_role("link", name="Back").click()

    def deny_while_the_server_fails(self):
        self.open_denial()
        with decisions_cannot_be_stored():
            self.press("Deny")
        expect(self.page.get_by_label("Reason for denying")).to_have_value("ask finance first")
        self.meant["deny"] |= self.selected
        self.press("Deny")


@pytest.mark.parametrize("seed", SEEDS)
def test_a_hurried_person_decides_only_what_they_selected(visit, bot, reviewer, finance1, seed):
    Monkey(visit(reviewer, "/inbox"), reviewer.user, finance1, Outsider(bot), seed).play()
