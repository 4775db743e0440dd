import pytest

from agents.llm.scripted import call
from approvals.notifications.actions import add_destination
from approvals.notifications.models import Channel
from tests.support.ledger import solo
from tests.support.receivers import Receiver, deliver


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def other_receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def webhook(admin, receiver):
    return add_destination("Ledger", Channel.WEBHOOK, receiver.url, by=admin.actor)


@pytest.fixture
def chat(admin, receiver):
    """`chat(team=...)` registers one that the receiver plays."""

    def chat(label="Payments chat", scheme="json", to=receiver, **audience):
        return add_destination(label, Channel.CHAT, f"{scheme}://{to.place}", by=admin.actor, **audience)

    return chat


@pytest.fixture
def allocate(start):
    """A run that waits. Its task, arguments and answer all hold the word "confidential"."""

    def allocate(amount=731_942, **more):
        replies = call("budget", amount=amount, memo="confidential"), "Paid the confidential sum."
        return start(solo(), *replies, task="Pay the confidential sum.", **more)

    return allocate


@pytest.fixture
def later(clock):
    """Let time pass, by default enough for any digest, and send what is due by then."""

    def later(seconds=61):
        clock.advance(seconds)
        deliver()

    return later
