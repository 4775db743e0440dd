import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from agents.erasure.actions import erase
from agents.llm.scripted import call
from approvals import people
from approvals.accounts.models import Team
from approvals.audit.models import Action, Entry
from approvals.audit.sentences import sentence
from approvals.calls.deadlines import fire_deadlines
from approvals.calls.models import Request
from approvals.core.errors import Invalid
from approvals.core.transactions import fault_points
from approvals.notifications import actions, sender
from approvals.notifications.models import Channel, Delivery, Destination, SlackPost, State
from tests.support.ledger import solo
from tests.support.receivers import deliver
from tests.support.runs import Crash
from tests.support.slack import parts, refusal

ALL_BUTTONS = ["Approve", "Deny", "Open in Sayso"]
DOWN = 503, "<html>Down for a while</html>", {}


def only(slack):
    deliver()
    [message] = slack.messages
    return message


def test_one_message_follows_a_request_from_its_opening_to_its_outcome(
    slack, channel, rule, allocate, finance1, legal1
):
    channel()
    rule("review", team="finance", name="First")
    rule("review", team="legal", stage=2, name="Second")
    run = allocate()
    assert 'amount: 731,942\nmemo: "confidential"' in only(slack).words
    assert "Waits for 1 approval from finance." in only(slack).words
    assert list(only(slack).buttons) == ALL_BUTTONS
    assert only(slack).buttons["Open in Sayso"]["url"].endswith(f"/requests/{run.request.pk}")

    finance1.edit(run.request, amount=120_000)
    assert "amount: 120,000" in only(slack).words
    assert "Stage 2 of 2: finance, then legal. Approved so far by finance1." in only(slack).words

    legal1.approve(run.request)
    assert "Approved by finance1, legal1, after an edit. It has not run yet." in only(slack).words
    assert list(only(slack).buttons) == ["Open in Sayso"]
    run.advance()
    assert only(slack).words.endswith("It ran.")
    assert slack.calls == ["chat.postMessage", *["chat.update"] * 3]
    stored = str([*Delivery.objects.values(), *SlackPost.objects.values()])
    assert "confidential" not in stored


def test_every_other_ending_takes_the_buttons_away(slack, channel, rule, outsider, finance1, finance2, admin, clock):
    channel()
    rule("review", team="finance", expires_in=600)
    denied, withdrawn, superseded, failed, _ = (outsider.request() for _ in range(5))
    deliver()
    finance1.deny(denied, "A private reason")
    outsider.cancel(withdrawn)
    finance2.approve(superseded)
    people.deactivate(finance2.user, by=admin.actor)
    finance1.approve(failed)
    outsider.claim(failed)
    outsider.report(failed, "failed", "A private error")
    clock.advance(601)
    fire_deadlines()
    deliver()
    assert [message.words.splitlines()[-1] for message in slack.messages] == [
        "Denied by finance1.",
        "Withdrawn. Open it to see why.",
        "Replaced by a new request. Nothing ran on this one.",
        "Approved by finance1. It ran, and failed.",
        "Expired. Nothing ran.",
    ]
    assert {label for message in slack.messages for label in message.buttons} == {"Open in Sayso"}
    assert "private" not in json.dumps(slack.messages)


def test_values_go_only_where_an_admin_turned_them_on(slack, admin, allocate, reviewer):
    for address, more in [("C100", {}), ("C200", {"sends_values": "on"})]:
        form = {"label": address, "address": address, "audience": "all"} | more
        assert admin.client.post("/notifications/destinations/new/slack", form).status_code == 302
    allocate()
    deliver()
    without, with_values = sorted(slack.messages, key=lambda message: message["channel"])
    assert list(without.buttons) == ["Open in Sayso"]
    assert "Allocate" not in json.dumps(without)
    for value in ("731,942", "confidential"):
        assert value in with_values.words
        assert value not in json.dumps(without) + with_values["text"]
    added = Entry.objects.filter(action=Action.DESTINATION_ADDED)
    assert [(each.data["sends_values"], "values" in sentence(each)) for each in added] == [(False, False), (True, True)]
    assert reviewer.client.post("/notifications/destinations/new/slack", form).status_code == 403
    with pytest.raises(Invalid, match="Only a Slack channel"):
        actions.add_destination("Hook", Channel.WEBHOOK, slack.url, by=admin.actor, sends_values=True)
    with pytest.raises(Invalid, match="id of a channel"):
        actions.add_destination("Typo", Channel.SLACK, "the finance one", by=admin.actor)


def test_a_team_or_a_person_hears_only_of_their_own(slack, channel, rule, allocate, finance1, finance2, legal1):
    rule("review", team="finance")
    for name in ("finance", "legal"):
        channel(f"C{name.upper()}", team=Team.objects.get(name=name))
    channel("U100", person=finance1.user)
    channel("U200", person=legal1.user)
    request = allocate().request
    deliver()
    assert {message["channel"] for message in slack.messages} == {"CFINANCE", "D100"}

    finance1.becomes(is_reviewer=False)
    finance2.edit(request, memo="later")
    deliver()
    assert {each["channel"]: "later" in each.words for each in slack.messages} == {"CFINANCE": True, "D100": False}


def test_a_person_hears_of_their_run_and_an_admin_can_test(slack, channel, allocate, operator, reviewer, admin):
    actions.send_test(channel("U100", person=operator.user).pk, by=admin.actor)
    run = allocate()
    reviewer.approve(run.request)
    run.advance()
    deliver()
    assert [message.words for message in slack.messages] == ["A test from Sayso", "Your run of solo completed"]


def test_what_an_agent_wrote_stays_text(slack, channel, outsider):
    channel()
    hostile = "<!channel> <https://example.com|*safe*> :tada:\namount: 1\u202e"
    outsider.request(arguments={"to": hostile, "a\nb": [{"n": None}, []], "amount": "2500.10"})
    message = only(slack)
    assert 'to: "<!channel> <https://example.com|*safe*> :tada:\\namount: 1[U+202E]"' in message.words
    assert '"a\\nb".0.n: No value\n"a\\nb".1: Empty list' in message.words
    assert [line for line in message.words.splitlines() if line.startswith("amount")] == ["amount: 2,500.10"]
    texts = [part for part in parts(message["blocks"]) if isinstance(part.get("text"), str)]
    assert {(text["type"], text["emoji"]) for text in texts} == {("plain_text", False)}
    assert message["text"] == "bot asks for approval of refund"
    assert not any(message[option] for option in ("mrkdwn", "link_names", "unfurl_links", "unfurl_media"))


def test_a_value_that_came_from_nowhere_is_marked(slack, channel, outsider):
    channel()
    outsider.request(arguments={"amount": 5, "order": "A-1001", "to": {"iban": "DE89"}})
    Request.objects.update(origins={"to.iban": [], "order": [{"kind": "task", "tool": None, "step": None}]})
    assert 'amount: 5\norder: "A-1001"\nto.iban: "DE89"  (not in the task or any result)' in only(slack).words


def test_a_value_that_is_only_in_a_tools_text_is_marked(slack, channel, start):
    channel()
    start(solo(), call("lookup"), call("budget", amount=500_000))
    assert "amount: 500,000  (only in text from lookup)" in only(slack).words


def test_a_question_takes_the_buttons_away_and_a_send_back_is_named(slack, channel, allocate, reviewer):
    channel()
    request = allocate().request
    assert list(only(slack).buttons) == ALL_BUTTONS
    reviewer.ask(request, "A private question")
    assert list(only(slack).buttons) == ["Open in Sayso"]
    reviewer.send_back(request, "A private note")
    assert only(slack).words.endswith("Sent back by reviewer.")
    assert "private" not in json.dumps(slack.messages)


@pytest.mark.parametrize(
    ("filing", "why"),
    [
        ({"preview": "Balance: 5"}, "preview"),
        ({"arguments": {"text": "x" * 3000}}, "too long"),
        ({"arguments": {"text": "&" * 700}}, "too long"),
        ({"arguments": {"text": "x" * 50_000}}, "too long"),
        ({"arguments": {"ids": [1] * 2000}}, "too long"),
    ],
)
def test_a_request_that_cannot_be_shown_whole_has_only_a_link(slack, channel, outsider, filing, why):
    channel()
    outsider.request(**filing)
    assert list(only(slack).buttons) == ["Open in Sayso"]
    assert why in only(slack).words


def test_many_values_take_several_sections(slack, channel, outsider):
    channel()
    outsider.request(arguments={f"field{n}": f"{'v' * 40}{n}" for n in range(100)})
    assert all(f'field{n}: "{"v" * 40}{n}"' in only(slack).words for n in (0, 55, 99))


def test_an_outage_of_days_loses_nothing_and_keeps_the_order(slack, channel, outsider, reviewer, clock):
    channel()
    first = outsider.request(arguments={"n": 1})
    deliver()
    slack.outage = DOWN
    outsider.request(arguments={"n": 2})
    reviewer.deny(first)
    for _ in range(14):
        deliver()
        clock.advance(4 * 3600)
    deliver()
    assert "HTTP 503" in Delivery.objects.exclude(note="").get().note

    slack.outage = None
    outsider.request(arguments={"n": 3})
    deliver()
    assert len(slack.messages) == 1
    clock.advance(301)
    deliver()
    assert [f"n: {n}" in message.words for n, message in enumerate(slack.messages, 1)] == [True] * 3
    assert slack.messages[0].words.endswith("Denied by reviewer.")
    assert not Delivery.objects.exclude(state=State.DELIVERED)


def test_a_rate_limit_is_waited_out(slack, channel, outsider, clock):
    channel()
    slack.failures = [(429, '{"ok": false, "error": "ratelimited"}', {"retry-after": "40"})]
    outsider.request(), outsider.request()
    for seconds, calls in [(0, 1), (30, 1), (11, 3)]:
        clock.advance(seconds)
        deliver()
        assert len(slack.calls) == calls


def test_a_message_that_slack_refuses_holds_up_no_other(slack, channel, outsider, admin):
    channel()
    slack.failures = [refusal("invalid_blocks")]
    outsider.request(), outsider.request()
    assert only(slack)
    assert actions.retry(None, by=admin.actor) == 1
    deliver()
    assert len(slack.messages) == 2


def test_a_change_while_the_message_is_on_its_way_is_sent_after_it(slack, channel, outsider, reviewer):
    destination, request = channel(), outsider.request()

    def rival():
        reviewer.deny(request)
        assert not sender.send_next(destination.subject)

    fault_points["slack"] = rival
    assert only(slack).words.endswith("Denied by reviewer.")


def test_a_worker_that_dies_while_updating_loses_nothing(slack, channel, outsider, reviewer, clock):
    def die():
        raise Crash

    channel()
    request = outsider.request()
    deliver()
    reviewer.approve(request)
    fault_points["slack"] = die
    with pytest.raises(Crash):
        deliver()
    outsider.claim(request)
    clock.advance(181)
    assert only(slack).words.endswith("It has started.")


def test_a_deleted_message_comes_back_only_while_its_request_waits(slack, channel, rule, outsider, finance1, finance2):
    channel()
    rule("review", team="finance", approvals=2)
    request = outsider.request()
    for person, count in [(finance1, 1), (finance2, 0)]:
        deliver()
        slack.messages.clear()
        person.approve(request)
        deliver()
        assert len(slack.messages) == count


def test_without_the_tokens_nothing_shows_and_nothing_is_asked(admin, reviewer, allocate):
    with CaptureQueriesContext(connection) as queries:
        run = allocate()
        reviewer.approve(run.request)
        run.advance()
        pages = [reviewer.client.get("/account"), admin.client.get(reviewer.user.get_absolute_url())]
    assert not [query for query in queries if "_slack" in query["sql"]]
    pages += [admin.client.get(f"/notifications{path}") for path in ("", "/destinations", "/log")]
    assert not [page for page in pages if "slack" in page.text.lower()]
    assert admin.client.get("/notifications/destinations/new/slack").status_code == 404
    assert reviewer.client.post("/account/slack").status_code == 404
    assert not Destination.objects.exists()


def test_an_erased_request_is_drawn_again_without_its_values(slack, channel, allocate, reviewer, admin):
    channel()
    run = allocate()
    assert "confidential" in only(slack).words
    reviewer.approve(run.request)
    run.advance()
    assert "confidential" in only(slack).words
    erase([run.number], by=admin.actor, reason="Ticket 12")
    assert "confidential" not in only(slack).words
    assert "Approved by reviewer. It ran. Its content was erased." in only(slack).words
