from playwright.sync_api import expect

from agents.llm.scripted import call
from tests.support.browser import PHONE, assert_usable
from tests.support.ledger import solo


def download(page, button):
    with page.expect_download() as started:
        page.get_by_role("button", name=button).click()
    return started.value.path()


def test_an_auditor_takes_evidence_and_verifies_it_without_a_shell(visit, start, auditor, finance1):
    finance1.deny(start(solo(), call("budget", amount=9, memo="A-1042")).request, "Too dear")
    page = visit(auditor, "/audit/evidence", **PHONE)
    checkpoint = download(page, "Download a checkpoint")
    assert "Too dear" in download(page, "Download the whole log").read_text()

    page.goto("/audit?q=A-1042")
    assert len(download(page, "Download matches as CSV").read_text().splitlines()) == 3
    page.get_by_text("finance1 denied budget").click()
    page.get_by_text("Tie it to a checkpoint").click()
    page.get_by_label("Checkpoint").set_input_files(checkpoint)
    evidence = download(page, "Download tied evidence")

    page.goto("/audit/evidence")
    page.get_by_label("Checkpoint").set_input_files(checkpoint)
    page.get_by_label("Log or evidence file").set_input_files(evidence)
    page.get_by_role("button", name="Verify").click()
    expect(page.get_by_text("2 of the 2 entries are unchanged")).to_be_visible()
    assert_usable(page)
