import asyncio
from decimal import Decimal

import pytest

from sayso_client import Denied, Sayso, Unreachable
from support.waiting import eventually, meanwhile

AMOUNT = Decimal("49.90")


@pytest.fixture
def call(proxy, token, refund, person):
    return lambda **settings: Sayso(proxy.url, token, **settings).gate(refund)("A-1", AMOUNT)


def test_calls_wait_through_a_restart_and_none_runs_while_sayso_is_down(sayso, server, token, refund, person, paid):
    @sayso.gate
    async def refund_later():
        return refund("A-2", AMOUNT)

    results = meanwhile(sayso.gate(refund), "A-1", AMOUNT), meanwhile(asyncio.run, refund_later())
    person.next(2)
    server.kill()
    try:
        with pytest.raises(Unreachable):
            Sayso(server.url, token, patience=0.05).gate(refund)("A-3", AMOUNT)
    finally:
        server.start()
        server.wait_until_up()
    assert paid == []
    person.approve(), person.approve()
    assert [result() for result in results] == ["Refunded 49.90 on A-1.", "Refunded 49.90 on A-2."]
    assert paid == [AMOUNT, AMOUNT]


def test_lost_answers_neither_lose_nor_double_a_call(call, proxy, person, paid):
    proxy.faults = {"requests": ["lost"], "claim": ["lost", 502], "outcome": ["lost"]}
    result = meanwhile(call)
    request = person.approve()
    result()
    assert proxy.seen.count(("claim", 200)) == 2
    assert (paid, person.read(request)["outcome"], person.pending()) == ([AMOUNT], "executed", [])


def test_being_told_to_slow_down_uses_no_patience(call, proxy, person, paid):
    person.add_rule("allow")
    proxy.faults = {"requests": [429, 429], "claim": [429]}
    call(patience=0.001)
    assert paid == [AMOUNT]


def test_an_approved_call_does_not_run_if_its_claim_gets_no_answer(call, proxy, person, paid):
    person.add_rule("allow")
    proxy.faults = {"claim": [503] * 9}
    with pytest.raises(Unreachable, match="503"):
        call(patience=0.001)
    assert paid == []


def test_a_result_that_cannot_be_reported_is_returned_and_an_operator_is_asked(call, proxy, person, caplog):
    person.add_rule("allow")
    proxy.faults = {"outcome": [503] * 9}
    assert call(patience=0.001, timeout=1) == "Refunded 49.90 on A-1."
    assert "is not on record" in caplog.text
    assert person.next()["kind"] == "recovery"


@pytest.fixture
def paused_call(call, proxy, person):
    """A call that a rule has allowed, and that a pause holds back."""
    person.add_rule("allow")
    person.api("POST", "/services/agent/pause", {})
    result = meanwhile(call, patience=0.001)
    try:
        eventually(lambda: proxy.seen.count(("claim", 409)) >= 2)
        yield result
    finally:
        person.api("POST", "/services/agent/resume", {})


def test_a_call_waits_through_a_pause_and_follows_the_request_that_supersedes_its_own(paused_call, person, paid):
    person.add_rule("review")
    person.api("POST", "/services/agent/resume", {})
    request = person.next()
    assert paid == []
    person.edit(request, amount="1.00")
    assert paused_call() == "Refunded 1.00 on A-1."


def test_a_call_that_is_blocked_after_its_approval_does_not_run(paused_call, person, paid):
    person.add_rule("block")
    person.api("POST", "/services/agent/resume", {})
    with pytest.raises(Denied, match="block refund"):
        paused_call()
    assert paid == []
