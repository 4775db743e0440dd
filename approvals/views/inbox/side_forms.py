"""The forms that take a person's words and approve nothing. While one is open, the page has no other."""

from dataclasses import dataclass

from approvals.calls.models import Choice


@dataclass(frozen=True)
class SideForm:
    action: Choice
    key: str
    noun: str
    opener: str
    label: str
    help: str
    button: str
    query: str = ""
    """The query string of the address that shows the form."""


SIDE_FORMS = (
    SideForm(
        Choice.DENY,
        key="d",
        noun="denial",
        opener="Deny…",
        label="Reason for denying",
        help="the agent is told, so say what to do instead",
        button="Deny request",
    ),
    SideForm(
        Choice.REVISE,
        key="b",
        noun="send-back",
        opener="Send back…",
        label="What should change",
        help="this call does not run, and the agent may propose again",
        button="Send it back",
    ),
    SideForm(
        Choice.ASK,
        key="q",
        noun="question",
        opener="Ask…",
        label="Question for the agent",
        help="it can only answer, and the request stays open",
        button="Ask the agent",
    ),
)
