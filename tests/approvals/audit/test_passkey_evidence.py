"""Passkey signatures in exported files."""

import base64
import json
import subprocess
import sys

import pytest

from agents.erasure.actions import erase
from agents.llm.scripted import call
from agents.models import Run
from approvals.accounts.actor import SHELL
from approvals.audit import keys
from approvals.audit.hashes import Position
from approvals.people import passkeys
from tests.approvals.audit.files import parsed, written
from tests.support.ledger import solo
from tests.support.passkeys import Device


@pytest.fixture
def paid(start, rule, finance1, finance2):
    """One person edits and signs, and another approves and signs. The first key is removed once the call has run."""
    rule("review", approvals=2, passkey=True)
    first, second = Device(finance1).add(), Device(finance2).add()
    run = start(solo(), call("budget", amount=1500), "Done.")
    first.edit(run.request, 1200)
    second.approve(request := run.request)
    run.advance()
    passkeys.remove(first.row, by=SHELL)
    return request


def test_evidence_shows_without_django_whose_device_approved_what(audit, paid, theirs, tmp_path):
    file, key = audit("export", "--request", paid.pk), audit("key").strip()
    theirs.verify(file, key)
    (tmp_path / "evidence").write_text(file)
    program = (
        "import sys; from approvals.audit.verify.files import verify_file; "
        "print(verify_file(open(sys.argv[1], 'rb'), None, lambda: sys.argv[2])); assert 'django' not in sys.modules"
    )
    report = subprocess.check_output([sys.executable, "-c", program, tmp_path / "evidence", key], text=True)
    for name in ("finance1", "finance2"):
        (line,) = [each for each in report.splitlines() if f"passkey that '{name}' added" in each]
        assert f"revision 2 of request '{paid.pk}'" in line
        assert line.endswith("That is what was claimed.")
    assert "Each passkey signature (2)" in audit("verify", file=audit("export"))


def test_the_challenge_is_as_the_manual_says(audit, paid, theirs):
    edit = find(parsed(audit("export", "--request", paid.pk)), "decision.made")["details"]
    bound = [str(paid.pk), *(edit[each] for each in ("revision", "tool", "fingerprint", "arguments", "preview"))]
    digest = theirs.sha256(theirs.canonical([*bound, edit["given"]] if "given" in edit else bound))
    made_of = ["sayso", "edit", "finance1", str(paid.pk), edit["seen"], digest, edit["passkey"]["nonce"]]
    client_data = json.loads(base64.urlsafe_b64decode(edit["passkey"]["client_data"] + "=="))
    assert base64.urlsafe_b64decode(client_data["challenge"] + "==").hex() == theirs.sha256(theirs.canonical(made_of))


def find(entries, action, index=0):
    return [each for each in entries if each.get("action") == action][index]


def forged(statement, entries, theirs):
    """Numbered, hashed and signed afresh."""
    previous = "0" * 64
    for seq, entry in enumerate(entries, 1):
        entry |= {"seq": seq, "previous": previous}
        previous = entry["hash"] = theirs.entry_hash(entry)
    listed = [{"seq": each["seq"], "hash": each["hash"]} for each in entries]
    fields = {"request": statement["request"], "open": False, "entries": listed, "linked_to": None}
    return written([keys.sign("evidence", Position(len(entries), previous), **fields), *entries])


def test_the_holder_of_the_signing_key_cannot_bend_a_signature(audit, paid, theirs):
    file = audit("export", "--request", paid.pk)

    def verdict(change):
        statement, *entries = parsed(file)
        change(entries)
        return audit("verify", file=forged(statement, entries, theirs))

    def moving(action, to):
        return lambda entries: entries.insert(to, entries.pop(entries.index(find(entries, action))))

    def changing(action, index=0, **details):
        return lambda entries: find(entries, action, index)["details"].update(details)

    def naming(action, **fields):
        return lambda entries: find(entries, action).update(fields)

    assert "No fault was found" in verdict(lambda entries: None)
    other, more = {"name": "finance2", "roles": ["reviewer"], "via": "browser"}, '{"amount":9000,"memo":""}'
    others_key = find(parsed(file), "passkey.added", 1)["details"]["public_key"]
    forgeries = {
        "had not added before it": [
            moving("passkey.added", 99),
            lambda entries: entries.remove(find(entries, "passkey.added")),
            naming("passkey.added", actor=other, subject="user:finance2"),
            naming("passkey.added", actor=other),
            naming("decision.made", actor=other),
        ],
        "lacks what is needed": [changing("passkey.added", public_key="AAAA")],
        "had been removed": [moving("passkey.removed", 3)],
        "not for this decision": [
            changing("passkey.added", public_key=others_key),
            changing("passkey.added", rp_id="example.com"),
            changing("decision.made", digest="0" * 64),
            changing("decision.made", 1, choice="deny"),
            changing("decision.made", passkey=None),
            naming("decision.made", subject="request:another"),
        ],
        "signed for another request": [
            changing("decision.made", arguments=more),
            changing("decision.made", preview="Another"),
            changing("decision.made", 1, arguments=more),
        ],
        "that the file does not show": [lambda entries: entries.remove(find(entries, "request.opened"))],
        "claims another call": [changing("call.claimed", arguments=more)],
        "repeats the signature": [lambda entries: entries.append(dict(find(entries, "decision.made", 1)))],
    }
    for fault, changes in forgeries.items():
        for change in changes:
            assert fault in verdict(change)
    assert "That the call ran on the approval" in verdict(changing("call.claimed", digest="0" * 64, arguments=more))


def test_an_approval_that_was_signed_and_then_erased_verifies_and_claims_no_signature(audit, paid, theirs, admin):
    checkpoint, key = audit("checkpoint"), audit("key").strip()
    erase([Run.objects.get().number], by=admin.actor, reason="Ticket 12")
    assert "No fault was found" in audit("verify", checkpoint=checkpoint)
    for file in (audit("export", "--request", paid.pk), audit("export")):
        theirs.verify(file, key, checkpoint)
        report, approval = audit("verify", file=file, checkpoint=checkpoint), find(parsed(file), "decision.made", 1)
        assert ("No fault was found" in report, "Each erased entry" in report) == (True, True)
        assert ("passkey" in report, "client_data" in file) == (False, False)
        assert (approval["actor"]["name"], approval["details"]["choice"]) == ("finance2", "approve")
