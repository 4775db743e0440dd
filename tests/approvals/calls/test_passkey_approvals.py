"""A rule that demands a passkey."""

import uuid
from datetime import timedelta
from io import StringIO
from zoneinfo import ZoneInfo

import pytest
from django.core.management.base import OutputWrapper
from django.core.management.color import no_style
from django.utils import timezone

from agents import ask_human
from agents.llm.scripted import call
from agents.terminal import Screen, ask_for_decision
from approvals import people
from approvals.accounts import passkeys as ceremonies
from approvals.accounts.actor import SHELL, Actor, Via
from approvals.calls.batches import batch_items, decide_batch
from approvals.calls.decisions import decide
from approvals.calls.glance import NOT_RULED_OUT, why_it_must_be_opened
from approvals.calls.models import Decision, Request
from approvals.core.errors import PasskeyRequired
from approvals.core.transactions import fault_points
from approvals.people import passkeys
from approvals.policy import policy_file
from approvals.policy.actions import change_rule, remove_rule
from approvals.policy.cautions import cautions
from approvals.policy.models import Rule
from tests.support.ledger import solo
from tests.support.pages import RequestPage
from tests.support.passkeys import PRESENT, Device
from tests.support.people import Person
from tests.support.rules import draft, when
from tests.support.runs import Crash


@pytest.fixture
def device(finance1):
    return Device(finance1).add()


@pytest.fixture
def demanded(rule):
    return rule("review", passkey=True)


def status(request):
    return Request.objects.get(pk=request.pk).status


def test_no_other_route_approves(caller, demanded, device, finance1, effects, monkeypatch):
    request = caller.call().request
    refused = finance1.api("POST", f"/requests/{request.pk}/decisions", {"action": "approve", "digest": request.digest})
    assert (refused.status_code, refused.json()["code"]) == (403, "passkey_required")
    for via in (Via.SCRIPT, Via.SLACK, Via.BROWSER):
        with pytest.raises(PasskeyRequired):
            decide(request.pk, by=Actor(finance1.user, via), action="approve", digest=request.digest)
    with pytest.raises(PasskeyRequired):
        finance1.edit(request)  # one that changes nothing
    decide_batch(batch := str(uuid.uuid4()), {request.number: request.digest}, by=finance1.actor, action="approve")
    assert batch_items(batch, [request.number], finance1.user)[0].entry.data["code"] == "passkey_required"
    assert not Request.objects.filter(NOT_RULED_OUT).exists()
    monkeypatch.setattr("sys.stdin", StringIO("y\n"))
    screen = Screen(OutputWrapper(shown := StringIO()), no_style())
    assert not ask_for_decision(request, Actor(finance1.user, Via.TERMINAL), screen)
    assert "demands a passkey" in shown.getvalue()
    assert (caller.go_on().state, effects) == ("waiting", [])

    assert "You approved this with a passkey" in device.approve(request).text
    assert (caller.go_on().state, effects) == ("executed", [5])


def test_only_approving_needs_one(start, demanded, finance1):
    run = start(solo(ask_human), call("ask_human", question="Which?"), "Done.")
    assert "passkey" not in RequestPage(finance1, run.request).text
    assert finance1.answer(run.request, "That").status == "answered"
    first, second, third = start(solo(), [call("budget", amount=each) for each in (1, 2, 3)]).pending
    decide_batch("b", {third.number: third.digest}, by=finance1.actor, action="deny", reason="No")
    assert finance1.ask(first, "Why?").questions == 1
    finance1.deny(first), finance1.send_back(second, "Less")
    assert [status(each) for each in (first, second, third)] == ["denied"] * 3


def test_a_recovery_needs_none_and_the_retry_does(caller, demanded, device, operator, finance1):
    device.approve(caller.call().request)
    caller.mishaps.append(Crash())
    operator.decide(caller.go_on().request, "retry")
    with pytest.raises(PasskeyRequired):
        finance1.approve(caller.go_on().request)


def test_a_signature_fits_one_request_action_and_person(agent, demanded, device, finance1, finance2):
    request, other = agent.request(), agent.request()
    theirs = Device(finance2).add()
    own_page = RequestPage(finance1, request).html
    misfits = [
        device.respond(RequestPage(finance1, other).html),
        device.respond(device.review(request, 6).html),
        device.respond(RequestPage(finance2, request).html),
        device.respond(device.client.get("/account/passkeys").text),
        theirs.respond(own_page),
        Device(finance1).respond(own_page),
        *("[]", "{", '{"nonce": 1}', "[" * 5000, device.respond(own_page).replace('"id": "', '"id": "\\u0000')),
    ]
    for field, value in (("origin", "http://localhost:9000"), ("flags", PRESENT)):
        right = getattr(device, field)
        setattr(device, field, value)
        misfits.append(device.respond(own_page))
        setattr(device, field, right)
    for misfit in misfits:
        with pytest.raises(PasskeyRequired):
            finance1.decide(request, "approve", passkey=misfit)
    with pytest.raises(PasskeyRequired):
        finance1.decide(request, "edit", arguments='{"amount":7}', passkey=misfits[1])
    assert (Request.objects.get(pk=request.pk).revision, Decision.objects.count()) == (1, 0)
    assert finance1.decide(request, "approve", passkey=device.respond(own_page)).status == "approved"


def test_a_signature_works_once(agent, rule, finance1, monkeypatch):
    rule("review", passkey=True, approvals=2)
    device, request = Device(finance1, counts=False).add(), agent.request()
    signed = device.respond(RequestPage(finance1, request).html)
    with monkeypatch.context() as later:
        later.setattr(ceremonies, "NONCE_LASTS", timedelta(seconds=-1))
        with pytest.raises(PasskeyRequired, match="open too long"):
            finance1.decide(request, "approve", passkey=signed)
    finance1.decide(request, "approve", passkey=signed)
    people.deactivate(finance1.user, by=SHELL)
    people.reactivate(finance1.user, by=SHELL)
    with pytest.raises(PasskeyRequired, match="used already"):
        finance1.decide(request, "approve", passkey=signed)


def test_a_counter_that_goes_back_is_refused(agent, demanded, device):
    device.approve(agent.request())
    device.count -= 1
    request = agent.request()
    assert "counter has gone back" in device.approve(request).text
    assert status(request) == "pending"
    device.approve(request)
    assert status(request) == "approved"


def test_an_edit_counts_only_with_one(caller, rule, device, finance1, finance2, effects):
    rule("review", when("args.amount", "gt", 100), passkey=True)
    assert "passkey" not in RequestPage(finance2, caller.call().request).text
    assert finance1.edit(caller.request, amount=200).status == "pending"  # which brings it under the rule
    page = Device(finance2).review(caller.request, 300)
    assert "They count as your approval only with a passkey" in page.text
    assert "Approving this needs a passkey, and you have none" in page.press("Save without approving").text
    assert (caller.request.values["amount"], Decision.objects.filter(counts=True).count()) == (300, 0)
    assert "You edited and approved this with a passkey" in device.edit(caller.request, 400).text
    assert (caller.go_on().state, effects) == ("executed", [400])


def test_a_rule_that_is_tightened_during_the_wait_applies_at_once(caller, rule, device, finance1, effects):
    loose = rule("review", team="finance")
    request = caller.call().request
    change_rule(loose.key, draft("review", team="finance", passkey=True), version=1, by=SHELL)
    assert "demands a passkey" in why_it_must_be_opened(request)
    with pytest.raises(PasskeyRequired):
        finance1.approve(request)
    device.approve(request)
    assert (caller.go_on().statuses, effects) == (["approved"], [5])


@pytest.mark.parametrize("is_new", [True, False])
def test_a_rule_that_comes_after_the_approval_is_seen_by_the_claim(caller, rule, device, finance1, effects, is_new):
    loose = rule("review")
    finance1.approve(caller.call().request)
    strict = {"passkey": True, "name": "Strict"}
    rule("review", **strict) if is_new else change_rule(loose.key, draft("review", **strict), version=1, by=SHELL)
    assert (caller.go_on().statuses, effects) == (["superseded", "pending"], [])
    device.approve(caller.request)
    assert (caller.go_on().state, effects) == ("executed", [5])


def test_neither_removing_the_rule_nor_sending_back_releases_the_call(start, demanded, finance1):
    run = start(solo(), call("budget", amount=5), call("budget", amount=4), "Done.")
    remove_rule(demanded.key, by=SHELL)
    assert finance1.edit(run.request, amount=6).status == "pending"
    finance1.send_back(run.request, "Less")
    with pytest.raises(PasskeyRequired):
        finance1.approve(run.advance().request)


@pytest.mark.parametrize("stage", [1, 2])
def test_only_those_whom_that_rule_asks_need_one(agent, rule, device, finance1, legal1, stage):
    rule("review", team="legal")
    rule("review", team="finance", passkey=True, stage=stage)
    request = agent.request()
    assert bool(why_it_must_be_opened(request)) == (stage == 1)
    legal1.approve(request)
    with pytest.raises(PasskeyRequired):
        finance1.approve(request)
    device.approve(request)
    assert agent.claim(request).status_code == 200


def test_an_unsigned_approval_never_takes_a_seat_that_demands_one(agent, rule, legal1, clock):
    rule("review", team="legal")
    rule("review", team="finance", passkey=True, escalate_to="legal", escalate_after=60)
    second, request = Person("legal2", "reviewer", teams=["legal"]), agent.request()
    legal1.approve(request)
    clock.advance(61)
    with pytest.raises(PasskeyRequired):
        second.approve(request)
    Device(second).add().approve(request)
    assert status(request) == "approved"


def test_a_stand_in_signs_with_their_own(agent, rule, device, finance1, reviewer):
    rule("review", team="finance", passkey=True)
    today, request = timezone.localdate(), agent.request()
    people.name_stand_in(finance1.user, reviewer.user, by=SHELL, first_day=today, last_day=today, zone=ZoneInfo("UTC"))
    with pytest.raises(PasskeyRequired):
        reviewer.approve(request)
    assert "You, for finance1, approved this with a passkey" in Device(reviewer).add().approve(request).text


def test_removing_a_passkey_voids_its_unclaimed_approvals(agent, rule, demanded, device, finance1, admin):
    rule("review", when("args.amount", "eq", 2), approvals=2)
    claimed, approved, half = agent.request(), agent.request(), agent.request(arguments={"amount": 2})
    for request in (claimed, approved, half):
        device.approve(request)
    agent.claim(claimed)
    page = admin.client.post(f"/people/passkeys/{device.row.pk}/remove", follow=True)
    assert "2 approvals of requests that have not run yet stopped counting" in page.text
    assert [each.request for each in Decision.objects.filter(counts=True)] == [claimed]
    assert (status(approved), agent.claim(approved).status_code) == ("superseded", 409)
    assert "passkey with which it was approved has since been removed" in agent.read(approved)["reason"]
    assert "no longer counts: the passkey that signed it was removed" in RequestPage(finance1, half).text


def test_a_passkey_that_is_removed_just_before_the_lock_approves_nothing(agent, demanded, device):
    request = agent.request()
    fault_points["decide"] = lambda: passkeys.remove(device.row, by=SHELL)
    assert (device.approve(request).status, status(request)) == (403, "pending")


def test_the_field_goes_through_the_api_the_editor_and_the_policy_file(admin, finance1, settings):
    body = {"name": "Signed", "tool": "pay", "effect": "review", "passkey": True}
    assert admin.api("POST", "/rules", body | {"effect": "allow"}).status_code == 422
    added = admin.api("POST", "/rules", body).json()
    assert added["passkey"] is True
    assert added["sentence"].endswith("An approval counts only with a passkey.")
    assert 'name="passkey" id="id_passkey" checked' in admin.client.get(f"/rules/{added['id']}/change").text
    assert "passkey = true" in policy_file.dumps([saved := Rule.objects.get()])
    assert "0 active reviewers in all have a passkey" in cautions(saved, [])[-1]
    Device(finance1).add()
    assert not any("passkey" in each for each in cautions(saved, []))
    settings.SAYSO_URL = "http://sayso.internal"
    assert "Passkeys need https and a host name" in cautions(saved, [])[-1]
