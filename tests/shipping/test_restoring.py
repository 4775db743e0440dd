"""A database with unfinished work in it is all that a restored backup is."""

from io import StringIO

import pytest
from django.core.management import call_command

from agents.llm.scripted import call
from approvals.calls import pauses
from approvals.calls.models import Request
from approvals.calls.pauses import Pause
from approvals.core.errors import NotFound
from approvals.people import password_link, reset_password
from tests.support.ledger import solo
from tests.support.people import PASSWORD


def restored():
    call_command("restored", stdout=(output := StringIO()))
    return output.getvalue()


def test_an_approval_from_before_the_backup_waits_for_an_operator(start, reviewer, operator, effects):
    run = start(solo(), call("budget", amount=5), "Done.")
    reviewer.approve(run.request)
    assert f"/runs/{run.pk}" in restored()
    run.advance()
    assert effects == []

    pauses.resume("solo", by=operator.actor)
    run.advance()
    assert effects == [5]
    assert "Nothing was unfinished" in restored()
    assert not Pause.objects.exists()


def test_so_does_an_outside_agents(bot, reviewer, operator):
    filed = bot.api("POST", "/requests", {"key": "k", "tool": "refund", "arguments": {"amount": 5}}).json()
    reviewer.approve(Request.objects.get())
    assert filed["id"] in restored()
    assert bot.api("POST", f"/requests/{filed['id']}/claim", {}).json()["code"] == "paused"

    pauses.resume(bot.user, by=operator.actor)
    assert bot.api("POST", f"/requests/{filed['id']}/claim", {}).status_code == 200


def test_sessions_and_links_that_may_have_ended_since_are_ended(reviewer, admin):
    link = password_link(reviewer.user, by=admin.actor)
    assert reviewer.client.get("/inbox").status_code == 200
    restored()
    assert reviewer.client.get("/inbox").status_code == 302
    with pytest.raises(NotFound):
        reset_password(link.secret, PASSWORD)
