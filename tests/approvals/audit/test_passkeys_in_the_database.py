"""Passkey signatures, when `audit verify` is given no file."""

from agents.llm.scripted import call
from approvals.accounts.actor import Actor, Via
from approvals.audit import chain
from approvals.audit.models import Action, Entry
from tests.support.ledger import solo
from tests.support.passkeys import Device


def test_a_signature_that_is_not_for_its_decision_is_found(audit, start, rule, finance1):
    rule("review", passkey=True)
    signed, other = start(solo(), [call("budget", amount=each) for each in (1, 2)]).pending
    assert "passkey" not in audit("verify")
    Device(finance1).add().approve(signed)
    assert "Each passkey signature (1)" in audit("verify")

    details = Entry.objects.get(action=Action.DECISION_MADE).data | {"seen": other.digest}
    details["passkey"]["nonce"] = "another"
    with chain.audited():
        copy = chain.record(Action.DECISION_MADE, Actor(finance1.user, Via.BROWSER), other.subject, **details)
    assert f"Entry {copy.seq} has a passkey signature that is not for this decision" in audit("verify")
