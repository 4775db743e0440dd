import asyncio
import functools
from decimal import Decimal

import pytest

from sayso_client import AlreadyClaimed, Denied, OutcomeUnknown, Sayso, SaysoError
from support.waiting import meanwhile

AMOUNT = Decimal("49.90")


@pytest.fixture(params=["sync", "async"])
def gate(request, sayso):
    """Gates a function as it is, or as a coroutine function. Either way the result is called plainly."""

    def as_coroutine(function, **options):
        @sayso.gate(**options)
        @functools.wraps(function)
        async def gated(*args):
            return function(*args)

        return lambda *args: asyncio.run(gated(*args))

    return sayso.gate if request.param == "sync" else as_coroutine


def test_a_call_runs_only_once_it_is_approved_and_its_result_is_on_record(gate, refund, person, paid):
    result = meanwhile(gate(refund, summary="Refund ${amount:,}"), "A-1", Decimal("1049.90"))
    request = person.next()
    assert (request["tool"], request["summary"]) == ("refund", "Refund $1,049.90")
    assert request["arguments"] == {"order": "A-1", "amount": "1049.90"}
    assert paid == []
    person.approve(request)
    assert result() == person.read(request)["result"] == "Refunded 1049.90 on A-1."
    assert person.read(request)["outcome"] == "executed"


def test_a_denial_raises_with_the_reason(gate, refund, person, paid):
    result = meanwhile(gate(refund), "A-1", AMOUNT)
    person.deny(reason="Already refunded")
    with pytest.raises(Denied, match=r"refund did not run.*Already refunded") as denial:
        result()
    assert (denial.value.reason, paid) == ("Already refunded", [])


def test_an_edit_runs_as_an_exact_decimal(gate, refund, person, paid):
    result = meanwhile(gate(refund), "A-1", AMOUNT)
    with pytest.raises(AssertionError, match="order"):
        person.edit(order=7)
    person.edit(amount="0.1000000000000000000001")
    result()
    assert paid == [Decimal("0.1000000000000000000001")]


def test_calls_with_one_key_have_one_effect(gate, refund, person, paid, key):
    gated = gate(refund, key="refund-{order}")
    racers, outcomes = [meanwhile(gated, key, AMOUNT) for _ in range(3)], []
    person.approve()
    for racer in racers:
        try:
            outcomes.append(racer())
        except AlreadyClaimed:
            outcomes.append(None)
    assert (outcomes.count(None), paid) == (2, [AMOUNT])
    with pytest.raises(AlreadyClaimed, match=r"executed, and gave: Refunded 49\.90"):
        gated(key, AMOUNT)
    with pytest.raises(SaysoError, match="Use a new key"):
        gated(key, Decimal(1))


def test_a_key_that_comes_out_empty_is_not_taken_for_no_key(sayso, refund, person, paid, key):
    person.add_rule("allow")
    gated = sayso.gate(refund, key="{order}")
    with pytest.raises(ValueError, match="is empty for this call"):
        gated("", Decimal(1))
    gated(key, AMOUNT)
    assert paid == [AMOUNT]


def test_rules_settle_calls_at_once_and_calls_without_a_key_are_each_new(gate, refund, person, paid):
    person.add_rule("allow")
    person.add_rule("block", conditions=[{"field": "args.amount", "op": "gt", "value": 100}])
    gated = gate(refund)
    assert gated("A-1", AMOUNT) == gated("A-1", AMOUNT)
    with pytest.raises(Denied, match="block refund"):
        gated("A-1", Decimal(101))
    assert paid == [AMOUNT, AMOUNT]


def test_an_error_reaches_the_caller_and_the_record(gate, refund, person):
    result = meanwhile(gate(refund), "A-1", Decimal(0))
    request = person.approve()
    with pytest.raises(ValueError, match="Nothing to refund"):
        result()
    assert [person.read(request)[name] for name in ("outcome", "result")] == [
        "failed",
        "ValueError: Nothing to refund.",
    ]


@pytest.mark.parametrize("doubt", [OutcomeUnknown, TimeoutError, KeyboardInterrupt])
def test_a_call_that_may_have_taken_effect_goes_to_an_operator(sayso, person, doubt):
    @sayso.gate
    def refund():
        raise doubt

    person.add_rule("allow")
    with pytest.raises(doubt):
        refund()
    assert [request["kind"] for request in person.pending()] == ["recovery"]


def test_cancelling_withdraws_a_call_unless_a_key_can_find_it_again(sayso, person, key):
    async def refund():
        raise AssertionError

    async def cancelled(gated):
        task = asyncio.create_task(gated())
        request = await asyncio.to_thread(person.next)
        task.cancel()
        await asyncio.wait([task])
        return person.read(request)["status"]

    assert asyncio.run(cancelled(sayso.gate(refund))) == "cancelled"
    assert asyncio.run(cancelled(sayso.gate(refund, key=key))) == "pending"


def test_a_request_carries_the_clients_context_and_deadline(server, token, refund, person, paid):
    person.add_rule("allow", conditions=[{"field": "context.tenant", "op": "eq", "value": "trusted"}])
    Sayso(server.url, token, context={"tenant": "trusted"}).gate(refund)("A-1", AMOUNT)
    result = meanwhile(Sayso(server.url, token, context={"tenant": "new"}, expires_in=1).gate(refund), "A-1", AMOUNT)
    with pytest.raises(Denied, match="expired"):
        result()
    assert paid == [AMOUNT]
