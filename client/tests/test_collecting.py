import asyncio
from decimal import Decimal

import pytest

from sayso_client import AlreadyClaimed, Denied, Sayso, SaysoError


def test_a_request_filed_now_is_collected_later_by_another_client(sayso, server, token, person, key):
    request = sayso.file("refund", {"amount": Decimal("1.10")}, key=key, preview="Balance: 5 → 3.90")
    assert sayso.get(request.id, wait=0.01).is_pending
    assert sayso.file("refund", {"amount": "1.10"}, key=key, preview="Balance: 5 → 3.90").id == request.id
    person.edit(amount="1.00")
    with Sayso(server.url, token).claim(request.id) as claim:
        assert claim.arguments == {"amount": "1.00"}
        claim.result, claim.failed = "x" * 3_000_000 + "\0\ud800 The bank said no.", True
    with pytest.raises(AlreadyClaimed) as repeat, sayso.claim(request.id):
        pytest.fail("It ran.")
    assert repeat.value.request.outcome == "failed"
    assert repeat.value.request.result.endswith("The bank said no.")


def test_a_withdrawn_request_cannot_be_claimed(sayso, person, key):
    async def collect():
        kept, dropped = [await sayso.afile("refund", {}, key=key + each) for each in "ab"]
        person.approve(), person.approve()
        await sayso.acancel(dropped.id)
        async with sayso.aclaim(kept.id):
            pass
        assert (await sayso.aget(kept.id)).outcome == "executed"
        with pytest.raises(Denied, match="withdrew"):
            async with sayso.aclaim(dropped.id):
                pytest.fail("It ran.")
        return kept

    kept = asyncio.run(collect())
    with pytest.raises(SaysoError, match="has started"):
        sayso.cancel(kept.id)


def test_bad_settings_and_input_say_what_to_do(sayso, server, token, key, monkeypatch):
    monkeypatch.delenv("SAYSO_TOKEN", raising=False)
    with pytest.raises(ValueError, match="SAYSO_URL"):
        Sayso("sayso.example.com", token)
    with pytest.raises(ValueError, match="SAYSO_TOKEN"):
        Sayso(server.url)
    with pytest.raises(SaysoError, match="401"):
        Sayso(server.url, "wrong").file("refund", {}, key=key)
    with pytest.raises(SaysoError, match="Check the address"):
        Sayso(f"{server.url}/inbox", token).file("refund", {}, key=key)
    with pytest.raises(SaysoError, match="JSON"):
        sayso.file("refund", {"amount": float("inf")}, key=key)
    with pytest.raises(SaysoError, match="not a request's id"):
        sayso.get("ticket-7")
