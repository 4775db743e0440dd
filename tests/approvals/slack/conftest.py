import pytest

from agents.llm.scripted import call
from approvals.notifications.actions import add_destination
from approvals.notifications.models import Channel
from approvals.people.slack import Member, issue_code, link
from tests.support.callers import Outsider
from tests.support.ledger import solo


@pytest.fixture
def channel(admin, slack):
    """`channel(team=...)` adds a destination, which is sent values unless `sends_values=False`."""

    def channel(address="C100", sends_values=True, **audience):
        return add_destination(address, Channel.SLACK, address, by=admin.actor, sends_values=sends_values, **audience)

    return channel


@pytest.fixture
def linked(slack):
    """`linked(finance1)` gives their id in Slack."""

    def linked(person):
        link(member := Member("T1", f"U{person.name.upper()}"), issue_code(by=person.actor))
        return member.member

    return linked


@pytest.fixture
def allocate(start):
    def allocate(amount=731_942, memo="confidential"):
        return start(solo(), call("budget", amount=amount, memo=memo), "Paid.", task=f"Pay {amount} for {memo}.")

    return allocate


@pytest.fixture
def outsider(bot):
    return Outsider(bot)
