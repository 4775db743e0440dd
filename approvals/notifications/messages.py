"""Composes the subject and body of an email or a chat message."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.template.defaultfilters import pluralize
from django.utils.text import Truncator

from approvals.calls.models import Kind
from approvals.core.urls import absolute_url
from approvals.notifications.models import WARNINGS, Delivery, Event

NEEDS: dict[str, str] = {
    Kind.APPROVAL: "{agent} asks for approval of {tool}",
    Kind.QUESTION: "{agent} has a question",
    Kind.RECOVERY: "{agent} was interrupted in {tool}, and needs an operator",
}
HEADLINES: dict[str, str] = {
    Event.OPENED: "{need}",
    Event.REROUTED: "After an edit: {need}",
    Event.STAGE_OPENED: "Your turn: {need}",
    Event.STAGE_REOPENED: "An approval no longer counts: {need}",
    Event.ESCALATED: "Escalated: {need}",
    Event.HANDED_OVER: "For you as a stand-in: {need}",
    Event.EXPIRING: "Expires soon: {need}",
    Event.RUN_FINISHED: "Your run of {agent} {ending}",
    Event.PASSKEY_ADDED: "A passkey was added to your Sayso account",
    Event.PASSKEY_REMOVED: "A passkey was removed from your Sayso account",
    Event.TEST: "A test from Sayso",
}


@dataclass(frozen=True)
class Message:
    subject: str
    body: str


def compose(deliveries: Sequence[Delivery], *, most: int, link: Callable[[str], str] = str) -> Message:
    """One message for all the deliveries. It lists the first `most` and counts the rest. `link` marks up an address."""
    if (first := deliveries[0]).event in WARNINGS:
        return Message(_headline(first), first.facts["text"])
    # Of several events of one request, only the last is listed.
    news = list({each.link: each for each in deliveries}.values())
    parts = [f"{_paragraph(each)}\n{link(each.link)}" for each in news[:most]]
    if len(news) > most:
        parts.append(f"And {len(news) - most:,} more.\n" + link(absolute_url("/")))
    return Message(_headline(news[0]) if len(news) == 1 else _tally(news), "\n\n".join(parts))


def _tally(news: Sequence[Delivery]) -> str:
    requests = sum(each.event != Event.RUN_FINISHED for each in news)
    runs = len(news) - requests
    waiting = f"{requests:,} {pluralize(requests, 'request waits,requests wait')} for a decision" if requests else ""
    ended = f"{runs:,} of your runs ended" if runs else ""
    return ", and ".join(filter(None, [waiting, ended]))


def _paragraph(delivery: Delivery) -> str:
    expires_at = delivery.request and delivery.request.expires_at
    deadline = f" It expires on {expires_at:%Y-%m-%d at %H:%M} UTC." if expires_at else ""
    return f"{_headline(delivery)}.{deadline}"


def _headline(delivery: Delivery) -> str:
    return headline(delivery.event, delivery.facts)


def headline(event: str, told: Mapping[str, Any]) -> str:
    names = {name: _plain(told.get(name, "")) for name in ("agent", "tool")}
    need = NEEDS.get(told.get("kind", ""), "").format(**names)
    ending = "was cancelled" if told.get("status") == "cancelled" else told.get("status")
    return HEADLINES[event].format(need=need, ending=ending, **names)


def _plain(name: str) -> str:
    """Strips chat markup and mentions from a name, which an outside agent may have chosen."""
    # An underscore is markup only at the edge of a word, so send_bulk_email stays whole.
    return Truncator(" ".join(re.sub(r"[^\w.-]|\b_+|_+\b", " ", name).split())).chars(64)
