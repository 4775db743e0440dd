from playwright.sync_api import expect

from agents.erasure import actions, search
from agents.llm.scripted import call
from agents.views import erasure
from tests.support.browser import faults_in_every_look
from tests.support.ledger import solo


def test_an_admin_finds_and_erases_in_several_steps(visit, start, reviewer, admin, monkeypatch):
    for module, name, value in ((erasure, "SECONDS", 0), (search, "STRETCH", 5), (actions, "BATCH", 1)):
        monkeypatch.setattr(module, name, value)
    ended = start(solo(), call("budget", amount=5), "Done.", task="Refund Zelda Quist.")
    request = reviewer.approve(ended.request)
    ended.advance()
    waiting = start(solo(), call("budget", amount=5, memo="Zelda Quist"))
    page, addresses = visit(admin, "/audit/erase"), []
    page.on("request", lambda sent: addresses.append(sent.url))
    page.get_by_label("Text to find").fill("zelda quist")
    page.keyboard.press("Enter")
    page.get_by_label("Reason").fill("Zelda Quist asked")
    page.keyboard.press("Enter")
    expect(page.get_by_text("must not hold the text")).to_be_visible()
    assert faults_in_every_look(page) == []
    page.get_by_label("Reason").fill("Ticket 12")
    page.keyboard.press("Enter")
    expect(page.get_by_text("1 is open, and left alone.")).to_be_visible()
    assert (bool(ended.erased_at), waiting.erased_at, "zelda" in str(addresses)) == (True, None, False)
    for each in (ended, request):
        page.goto(each.get_absolute_url())
        expect(page.get_by_text("Its content was erased")).to_be_visible()
        assert faults_in_every_look(page) == []
