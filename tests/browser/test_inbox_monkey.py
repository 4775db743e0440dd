"""A hurried person makes seeded moves while everything around them goes wrong. No "no" may become a "yes".

They know only what the page shows: roles, words, keys and places. MONKEY_SEEDS="2 3 4" and MONKEY_ROUNDS=5 run more.
"""

import os
import random
import threading
from contextlib import contextmanager, suppress
from itertools import count
from unittest.mock import patch

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import Error

from approvals.calls import threads
from approvals.calls.models import Exchange, Request
from approvals.views.inbox.views import RequestPage
from tests.support.faults import decisions_cannot_be_stored
from tests.support.ledger import solo
from tests.support.people import PASSWORD
from tests.support.reviewing import budgets

SEEDS = os.environ.get("MONKEY_SEEDS", "1").split()
ROUNDS = int(os.environ.get("MONKEY_ROUNDS", "1"))
SENTENCES = (
    *("ask finance first", "at most 50", "a bit too much", "Do not fund this", "just ask Dana", "keep it small"),
    *("every team has a cap", "no data", "1 is plenty", "denied, see the memo", "but why", "quite a lot"),
)


class Monkey:
    """Each round is all of `moves`, in a new order."""

    moves = ()

    def __init__(self, page, user, colleague, start, seed):
        self.page, self.user, self.colleague, self.start = page, user, colleague, start
        self.chance, self.amounts, self.story = random.Random(seed), count(101), []
        self.headlines = {}
        """Of each version of each request. No two are alike."""

    def play(self):
        for _ in range(ROUNDS):
            for move in self.chance.sample(self.moves, len(self.moves)):
                self.find_work()
                self.story.append(move)
                before, meant = self.approved(), getattr(self, move)()
                self.settle()
                assert self.approved() - before <= {meant}, f"Approved by mistake, after: {', '.join(self.story)}"

    def approved(self):
        made = self.user.decisions.exclude(action__in=["deny", "revise"])
        return {self.headlines.get(version, "an edit") for version in made.values_list("request", "revision")}

    def find_work(self):
        """They stay wherever the last move left them, as long as there is something to decide."""
        waiting = Request.objects.pending().exclude(decisions__by=self.user)
        if waiting.count() < 3:
            for request in self.start(solo(), budgets(*(next(self.amounts) for _ in range(5)))).requests:
                self.headlines[request.pk, request.revision] = request.summary
        if self.on_screen() not in waiting:
            self.page.goto(self.chance.choice(waiting.order_by("number")).get_absolute_url())
            self.settle()

    def on_screen(self):
        return next((each for each in Request.objects.all() if f"/{each.pk}" in self.page.url), None)

    def settle(self):
        """They look at the page for a moment, and close or fill in what stands in their way."""
        self.page.wait_for_timeout(350)
        while True:
            with suppress(Error):  # the page was replaced while they looked
                self.page.wait_for_load_state()
                if self.page.get_by_role("dialog").count():
                    self.press("Escape")
                if not self.page.get_by_label("Password", exact=True).count():
                    return
                self.page.get_by_label("Name").fill(self.user.username)
                self.page.get_by_label("Password", exact=True).fill(PASSWORD)
                with self.page.expect_navigation():
                    self.press("Enter")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def say(self):
        self.page.keyboard.type(sentence := self.chance.choice(SENTENCES))
        self.story.append(repr(sentence))

    def place_of(self, things):
        with suppress(Error):
            if (shown := things.filter(visible=True).all()) and (box := shown[-1].bounding_box(timeout=1000)):
                return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        return None

    def place_of_words(self, words):
        return self.place_of(self.page.get_by_text(words, exact=True))

    def click(self, place):
        if place:
            self.page.mouse.click(*place)

    def catch_up(self):
        if place := self.place_of_words("Cancel") or self.place_of_words("Read the new version"):
            self.click(place)
            self.settle()

    def types(self):
        self.say()
        self.press("Control+Enter")

    @contextmanager
    def slow_pages(self):
        served, get = threading.Event(), RequestPage.get
        with patch.object(RequestPage, "get", lambda *given, **named: served.wait() and get(*given, **named)):
            try:
                yield
                self.page.wait_for_timeout(200)
            finally:
                served.set()

    def colleague_denies(self):
        if (request := self.on_screen()) and request.status == "pending":
            self.colleague.deny(request)

    def colleague_edits(self):
        if (request := self.on_screen()) and request.status == "pending":
            request = self.colleague.edit(request, amount=next(self.amounts))
            self.headlines[request.pk, request.revision] = request.summary

    def reload(self):
        with suppress(Error):  # another load may overtake it
            self.page.reload()

    def back_and_forward(self):
        for go in (self.page.go_back, self.page.go_forward):
            with suppress(Error):
                go()
            self.settle()

    def session_ends(self):
        Session.objects.all().delete()


class Denier(Monkey):
    moves = (
        *("types", "denies", "denies_too_late", "clicks_about", "changes_their_mind", "types_on_the_way"),
        *("types_after_back", "clicks_again", "clicks_again", "save_fails", "takes_the_wrong_box"),
    )

    forms = (("Deny…", "d", "Deny request"),)
    """Of each that they use: its link, its key and its button."""

    def begin(self):
        self.catch_up()
        link, _, button = self.chance.choice(self.forms)
        self.click(self.place_of_words(link))
        self.click(self.place_of(self.page.get_by_role("textbox")))
        self.say()
        return self.place_of_words(button)

    def denies(self):
        self.begin()
        self.press("Control+Enter")

    def denies_too_late(self):
        self.press("Escape")
        self.colleague_denies()
        self.settle()
        self.press(self.chance.choice(self.forms)[1])
        self.types()

    def clicks_about(self):
        self.begin()
        self.click(self.place_of(self.page.get_by_role("heading", level=1)))
        self.types()

    def takes_the_wrong_box(self):
        self.page.goto(Request.objects.pending().latest("number").get_absolute_url())
        self.settle()
        self.click(self.place_of_words("Approve with a note…"))
        self.types()
        self.press("Control+Enter", "Tab", "Enter")

    def changes_their_mind(self):
        place = self.begin()
        self.press("Escape")
        self.types()
        self.settle()
        self.click(place)

    def types_on_the_way(self):
        self.press("Escape")
        with self.slow_pages():
            self.press(self.chance.choice("jk"))
            self.say()
        self.types()

    def types_after_back(self):
        self.begin()
        self.back_and_forward()
        self.types()

    def clicks_again(self):
        place = self.begin()
        mishap = self.chance.choice([self.colleague_edits, self.session_ends, self.reload])
        self.story.append(mishap.__name__)
        mishap()
        for _ in range(2):
            self.click(place)
            self.settle()

    def save_fails(self):
        place = self.begin()
        with decisions_cannot_be_stored():
            self.click(place)
            self.settle()
        self.click(place)


class Doubter(Denier):
    """Asks and sends back. Unlike a denial, a question leaves the request open, with its button that approves."""

    forms = (("Ask…", "q", "Ask the agent"), ("Send back…", "b", "Send it back"))
    moves = (
        *("denies", "denies_too_late", "changes_their_mind", "types_after_back", "clicks_again"),
        *("asks_and_goes_on", "is_answered_while_typing"),
    )

    def open(self, link):
        self.page.goto(Request.objects.pending().latest("number").get_absolute_url())
        self.settle()
        self.click(self.place_of_words(link))
        self.say()

    def asks_and_goes_on(self):
        self.open("Ask…")
        place = self.place_of_words("Ask the agent")
        self.press("Control+Enter", "Control+Enter")
        self.settle()
        self.types()
        self.click(place)

    def is_answered_while_typing(self):
        self.open("Send back…")
        request = self.colleague.ask(self.on_screen(), "Why?")
        threads.answer(request.thread[-1], "Because. " * 200)
        self.settle()
        self.types()


class Approver(Monkey):
    """Each move gives the headline that they read before they opened the form."""

    moves = ("approves", "approves_by_click", "hurries_on", "is_overtaken", "clicks_twice", "is_away")

    def read(self):
        self.catch_up()
        self.press("Escape")
        return self.page.get_by_role("heading", level=1).inner_text()

    def approves(self):
        headline = self.read()
        self.press("a", "Control+Enter")
        return headline

    def approves_by_click(self):
        headline = self.read()
        self.click(self.place_of_words("Approve"))
        return headline

    def hurries_on(self):
        """They mean the next request, and have not read it."""
        self.page.goto(Request.objects.pending().exclude(decisions__by=self.user).earliest("number").get_absolute_url())
        self.settle()
        self.read()
        with self.slow_pages():
            self.press("j", "a", "Control+Enter")

    def is_overtaken(self):
        headline = self.read()
        self.press("a")
        self.chance.choice([self.colleague_edits, self.colleague_denies])()
        self.settle()
        self.types()
        self.settle()
        self.press("Control+Enter")
        return headline

    def clicks_twice(self):
        headline, place = self.read(), self.place_of_words("Approve")
        self.colleague_edits()
        for _ in range(2):
            self.click(place)
            self.settle()
        return headline

    def is_away(self):
        headline = self.read()
        self.press("a")
        self.colleague_edits()
        self.chance.choice([self.session_ends, self.back_and_forward])()
        self.reload()
        self.settle()
        self.types()
        return headline


@pytest.fixture(params=SEEDS)
def play(request, rule, start, finance1, finance2, visit):
    def play(kind):
        rule("review", team="finance", approvals=2)  # so that a colleague's edit leaves a request open
        kind(visit(finance1, "/inbox"), finance1.user, finance2, start, int(request.param)).play()
        return set(finance1.user.decisions.values_list("action", flat=True))

    return play


def test_someone_who_only_means_to_deny_approves_nothing(play):
    assert play(Denier) - {"revise"} == {"deny"}  # a stray click or `b` opens the other way to say no


def test_someone_who_only_asks_and_sends_back_approves_nothing(play, finance1):
    assert play(Doubter) - {"deny"} == {"revise"}  # a sentence that starts with `d` opens the denial
    assert Exchange.objects.filter(by=finance1.user).exists()


def test_someone_who_approves_approves_only_the_version_that_they_read(play):
    assert "approve" in play(Approver)
