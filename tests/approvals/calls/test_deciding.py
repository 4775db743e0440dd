from decimal import Decimal

import pytest
from django.db import DatabaseError, connection

from agents import tool
from agents.llm.scripted import call
from approvals.audit.models import Action, Entry
from tests.support.ledger import solo


@pytest.fixture
def run(start):
    return start(solo(), call("budget", amount=5), "Done.")


def decide(person, request, **body):
    return person.api("POST", f"/requests/{request.pk}/decisions", {"digest": request.digest, **body})


def test_a_decision_is_returned_and_audited_with_its_route(run, reviewer):
    decided = decide(reviewer, run.request, action="deny", reason="Too dear").json()
    assert (decided["status"], decided["outcome"], run.status) == ("denied", "denied", "queued")
    assert decided["decisions"][0].items() >= {"by": "reviewer", "via": "token", "reason": "Too dear"}.items()
    entry = Entry.objects.get(action=Action.DECISION_MADE)
    assert (entry.who, entry.data["seen"]) == (
        {"name": "reviewer", "roles": ["reviewer"], "via": "token"},
        decided["digest"],
    )


def test_a_decision_whose_audit_entry_cannot_be_written_is_not_made(run, reviewer):
    def fail(execute, sql, *rest):
        if "INSERT INTO audit_entry" in sql:
            raise DatabaseError("The disk is full")
        return execute(sql, *rest)

    with connection.execute_wrapper(fail), pytest.raises(DatabaseError):
        reviewer.approve(run.request)
    assert (run.request.decisions.count(), run.status) == (0, "waiting")


@pytest.mark.parametrize(
    ("body", "status", "code"),
    [
        ({"action": "approve", "digest": "0" * 64}, 409, "stale_digest"),
        ({"action": "perhaps"}, 422, "invalid"),
        ({"action": "answer", "answer": "Yes"}, 422, "invalid"),
        ({"action": "mark_done"}, 422, "invalid"),
        ({"action": "edit"}, 422, "invalid"),
        ({"action": "edit", "arguments": {"amount": "lots"}}, 422, "invalid"),
        ({"action": "approve", "arguments": {"amount": 1}}, 422, "invalid"),
        ({"action": "approve", "argumets": {"amount": 1}}, 422, "invalid"),
        ({"action": "deny", "reason": "x" * 4001}, 413, "too_large"),
    ],
)
def test_a_bad_decision_leaves_the_request_open(run, reviewer, body, status, code):
    response = decide(reviewer, run.request, **body)
    assert (response.status_code, response.json()["code"], run.request.decisions.count()) == (status, code, 0)
    assert decide(reviewer, run.request, action="approve").status_code == 200


def test_a_repeated_decision_is_told_who_decided_and_is_on_record(run, reviewer, finance1):
    request = run.request
    decide(reviewer, request, action="approve")
    late = decide(finance1, request, action="deny")
    assert (late.status_code, late.json()["code"]) == (409, "request_closed")
    assert "already approved by reviewer" in late.json()["detail"]
    assert Entry.objects.get(action=Action.DECISION_REFUSED).actor == "finance1"


def test_only_a_reviewer_approves(start, bot, operator, auditor, admin, reviewer):
    request = start(solo(), call("budget", amount=5), by=bot).request
    people = (bot, operator, auditor, admin, reviewer)
    assert [decide(each, request, action="approve").status_code for each in people] == [403] * 4 + [200]


def test_the_api_the_digest_and_the_tool_agree_on_every_digit(start, reviewer, effects):
    @tool
    def pay(amount: Decimal, account: int, currency: str = "EUR") -> None:
        effects.append((amount, account, currency))

    run = start(solo(pay), call("pay", amount="0.10", account=str(2**70 + 1)), "Done.")
    shown = reviewer.api("GET", f"/requests/{run.request.pk}").json()
    assert shown["arguments"] == {"amount": "0.10", "account": 2**70 + 1, "currency": "EUR"}

    edit = f'"arguments": {{"amount": 1234567890123456789.01, "account": {2**70 + 3}}}'
    body = f'{{"action": "edit", "digest": "{shown["digest"]}", {edit}}}'
    edited = reviewer.api("POST", f"/requests/{run.request.pk}/decisions", body).json()
    assert edited["digest"] != shown["digest"]
    assert (run.advance().status, effects) == ("completed", [(Decimal("1234567890123456789.01"), 2**70 + 3, "EUR")])


def test_requests_are_filtered(run, reviewer):
    def count(query):
        return len(reviewer.api("GET", f"/requests?{query}").json()["items"])

    assert (count(f"run={run.pk}&status=pending"), count("status=approved")) == (1, 0)
