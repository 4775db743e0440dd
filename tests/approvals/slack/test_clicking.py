import pytest

from approvals.audit.chain import audited
from approvals.audit.models import Action, Entry
from approvals.calls.models import Decision, Request, Requirement
from approvals.notifications.actions import remove_destination
from approvals.slack import listener
from approvals.slack.interactions import handle
from tests.support.ledger import effects
from tests.support.receivers import deliver
from tests.support.slack import refusal
from tests.support.waiting import eventually


@pytest.fixture
def message(slack, channel, rule, outsider):
    channel()
    rule("review", team="finance")
    outsider.request()
    deliver()
    return slack.messages[0]


def told(slack, member):
    """Privately."""
    assert slack.whispers[-1]["user"] == member
    return slack.whispers[-1].words


def test_a_click_approves_once_as_the_linked_person(slack, channel, allocate, linked, reviewer):
    channel()
    run = allocate()
    deliver()
    click = slack.click(linked(reviewer), slack.messages[0], "Approve")
    handle(*click)
    handle(*click)
    run.advance()
    assert effects == [731_942]
    entry = Entry.objects.get(action__startswith="decision.")
    assert (entry.actor, entry.via, entry.data["seen"]) == ("reviewer", "slack", Request.objects.get().digest)
    assert slack.whispers == []


def test_a_person_counts_once_however_often_they_click(slack, channel, rule, outsider, linked, finance1):
    channel()
    rule("review", team="finance", approvals=2)
    outsider.request()
    deliver()
    member = linked(finance1)
    for answer in ("waits for others", "counted already"):
        handle(*slack.click(member, slack.messages[0], "Approve"))
        assert answer in told(slack, member)
    assert Request.objects.get().status == "pending"


def test_deny_asks_for_a_reason_first(slack, message, linked, finance1):
    handle(*slack.click(member := linked(finance1), message, "Deny"))
    assert not Decision.objects.exists()
    handle(*slack.submit(member, slack.forms[0], "Over the cap"))
    assert list(Decision.objects.values_list("action", "reason", "via")) == [("deny", "Over the cap", "slack")]

    handle(*slack.submit(member, slack.forms[0], "A second thought"))
    assert "already denied" in told(slack, member)
    assert "You wrote: A second thought" in told(slack, member)


def test_a_form_that_does_not_open_denies_nothing(slack, message, linked, finance1):
    slack.failures = [refusal("expired_trigger_id")]
    handle(*slack.click(member := linked(finance1), message, "Deny"))
    assert "Press Deny again" in told(slack, member)
    handle(*slack.click(member, message, "Deny"))
    handle(*slack.submit(member, slack.forms[0], None))
    assert Decision.objects.get().reason == ""


@pytest.mark.parametrize("label", ["Approve", "Deny"])
def test_whoever_may_not_decide_is_told_why_privately(slack, message, linked, finance1, legal1, auditor, label):
    def click(member, **more):
        handle(*slack.click(member, message, label, **more))
        return told(slack, member)

    assert "not linked" in click("USTRANGER")
    assert slack.whispers[-1].buttons["Open in Sayso"]["url"].endswith("/account")
    assert click(linked(legal1)) == "There is no such request, or it is not one that you may see."
    assert click(linked(auditor)) == "Only a reviewer can decide this request."
    assert "not linked" in click(member := linked(finance1), workspace="TOTHER")
    finance1.becomes(is_reviewer=False)
    assert "not one that you may see" in click(member)
    finance1.becomes(is_reviewer=True, is_active=False)
    assert "active account" in click(member)
    assert (slack.forms, len(slack.messages), Decision.objects.count()) == ([], 1, 0)


def test_a_stale_message_approves_nothing(slack, channel, rule, allocate, linked, finance1, finance2):
    channel()
    rule("review", team="finance", approvals=2)
    run = allocate()
    deliver()
    stale, member = slack.messages[0], linked(finance1)
    finance2.edit(run.request, amount=999_999)
    handle(*slack.click(member, stale, "Approve"))
    assert "not as you saw it" in told(slack, member)
    assert Entry.objects.get(action=Action.DECISION_REFUSED).via == "slack"

    deliver()
    assert list(slack.messages[0].buttons) == ["Open in Sayso"]  # an edited call must be read on its page
    finance1.approve(run.request)
    run.advance()
    assert effects == [999_999]


def test_a_message_without_its_values_cannot_approve(slack, channel, outsider, linked, reviewer, admin):
    bare, shown = channel("C100", sends_values=False), channel("C200")
    request, member = outsider.request(), linked(reviewer)
    deliver()
    without, with_values = sorted(slack.messages, key=lambda message: message["channel"])
    real = with_values.buttons["Approve"]["value"]
    for value in ("", f"{request.pk} {request.digest} {bare.pk}", real):
        handle(*slack.click(member, without, "Approve", action_id="approve", value=value))
    remove_destination(shown.pk, by=admin.actor)
    handle(*slack.click(member, with_values, "Approve"))
    handle(*slack.click(member, without, "Open in Sayso"))
    assert ["cannot decide" in whisper.words for whisper in slack.whispers] == [True] * 4
    assert not Decision.objects.exists()


def test_a_request_that_must_now_be_opened_is_refused(slack, message, linked, finance1):
    Requirement.objects.update(batch=False)
    handle(*slack.click(member := linked(finance1), message, "Approve"))
    assert "Open it to decide" in told(slack, member)
    assert not Decision.objects.exists()


def test_listeners_outlast_an_outage_and_acknowledge_while_the_database_is_busy(
    slack, message, linked, finance1, monkeypatch
):
    monkeypatch.setattr(listener, "RECONNECT_SECONDS", 0.3)
    click, slack.failures = slack.click(linked(finance1), message, "Approve"), [(503, "", {})] * 2
    workers = [listener.Listener(), listener.Listener()]
    try:
        for worker in workers:
            worker.start()
        dropped = eventually(lambda: len(slack.sockets) == 2 and slack.sockets[0])
        dropped.close()
        eventually(lambda: len(slack.sockets) == 2 and dropped not in slack.sockets)
        with audited():
            for socket in [0, 1] * 6:
                slack.push(*click, socket)
    finally:
        for worker in workers:
            worker.stop()
    assert Entry.objects.get(action__startswith="decision.").action == Action.DECISION_MADE
    assert slack.whispers == []
    eventually(lambda: not slack.sockets)
