"""Draws Slack messages. Every text is `plain_text`, in which Slack reads no markup, mention or emoji."""

import json
import re
import uuid
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from html import escape
from typing import Any, Self

from django.core.signing import Signer
from django.template.defaultfilters import pluralize

from approvals.calls import access
from approvals.calls.glance import why_it_must_be_opened
from approvals.calls.models import Choice, Kind, Outcome, Request, Status
from approvals.calls.origins import doubt_about
from approvals.calls.quorum import Quorum
from approvals.calls.stages import who_is_asked
from approvals.core.display.hidden import reveal
from approvals.core.display.values import in_words, with_amounts
from approvals.core.leaves import dotted, leaves
from approvals.core.text import clipped
from approvals.core.urls import absolute_url
from approvals.notifications import facts, messages
from approvals.notifications.models import Destination, Event

Block = dict[str, Any]

SECTION = 3000
"""The most characters that Slack takes in one section."""
MAX_SECTIONS = 3
"""The most sections of values. Slack would take more, but nobody reads more than this at a glance."""
AS_WRITTEN = {"mrkdwn": False, "parse": "none", "link_names": False, "unfurl_links": False, "unfurl_media": False}
OUTCOMES: dict[str, str] = {
    Outcome.EXECUTED: "It ran.",
    Outcome.FAILED: "It ran, and failed.",
    Outcome.UNKNOWN: "It was interrupted, and may have taken effect.",
}


@dataclass(frozen=True)
class Offer:
    """What a button carries. It is signed, and made only for a message that shows this revision whole."""

    request: uuid.UUID
    digest: str
    destination: int

    def signed(self) -> str:
        return Signer(salt="slack").sign(" ".join(map(str, astuple(self))))

    @classmethod
    def read(cls, signed: str) -> Self:
        """Raises BadSignature for one that Sayso did not make."""
        request, digest, destination = Signer(salt="slack").unsign(signed).split()
        return cls(uuid.UUID(request), digest, int(destination))


def plain(text: str) -> Block:
    return {"type": "plain_text", "text": text, "emoji": False}


def section(text: str) -> Block:
    return {"type": "section", "text": plain(text)}


def notice(text: str, link: str = "", *, quoting: str = "") -> dict[str, Any]:
    blocks = [section(clipped(each, SECTION // 2)) for each in (text, quoting) if each]
    return _message(text, blocks + ([{"type": "actions", "elements": [_link(link)]}] if link else []))


def of_request(request: Request, destination: Destination) -> dict[str, Any]:
    if request.erased_at or not _may_show_values(request, destination):
        values, why_no_buttons = [], "Its values are not sent here."
    elif not (values := _values(request)):
        why_no_buttons = "It is too long to show here."
    else:
        why_no_buttons = f"It {reason}." if (reason := why_it_must_be_opened(request)) else ""
    status, buttons = _status_text(request), [_link(absolute_url(request.get_absolute_url()))]
    if request.status == Status.PENDING and not request.is_overdue:
        if why_no_buttons:
            status += f" {why_no_buttons} Open it to decide."
        else:
            offer = Offer(request.pk, request.digest, destination.pk).signed()
            choices = [(Choice.APPROVE, "primary"), (Choice.DENY, "danger")]
            buttons[:0] = [_button(choice.value, choice.label, value=offer, style=style) for choice, style in choices]
    elif request.erased_at:
        status += " Its content was erased."
    headline = messages.headline(Event.OPENED, facts.of_request(request))
    texts = [headline, *values, clipped(status, SECTION // 2)]
    return _message(headline, [*map(section, texts), {"type": "actions", "elements": buttons}])


def _message(fallback: str, blocks: list[Block]) -> dict[str, Any]:
    """The fallback is what a phone's lock screen shows, so it holds no value. Slack reads mentions in it."""
    return {"text": escape(clipped(fallback, SECTION // 2), quote=False), "blocks": blocks, **AS_WRITTEN}


def _button(action: str, label: str, **more: str) -> Block:
    return {"type": "button", "action_id": action, "text": plain(label), **more}


def _link(url: str) -> Block:
    return _button("open", "Open in Sayso", url=url)


def _may_show_values(request: Request, destination: Destination) -> bool:
    """A person's message goes on being updated after they have lost the right to see its request."""
    if not (destination.sends_values and (person := destination.person)):
        return destination.sends_values
    return person.is_active and access.visible_requests(person).filter(pk=request.pk).exists()


def _status_text(request: Request) -> str:
    """The request's status in words. Reasons, results and errors can quote anything, so they are left out."""
    quorum = Quorum(request)
    if request.status == Status.PENDING and not request.is_overdue:
        return " ".join(_progress_sentences(request, quorum))
    if request.is_overdue or request.status == Status.EXPIRED:
        return f"Expired. {request.nothing_ran}"
    if request.status == Status.SUPERSEDED:
        return "Replaced by a new request. Nothing ran on this one."
    if request.status == Status.CANCELLED:
        return "Withdrawn. Open it to see why."
    decisions = request.decisions.filter(revision=request.revision).select_related("by")
    if request.status != Status.APPROVED:
        last = decisions.latest("pk")
        return f"{'Sent back' if last.action == Choice.REVISE else request.get_status_display()} by {last.by}."
    names = ", ".join(each.by.username for each in decisions if each.counts)
    outcome = OUTCOMES.get(request.outcome, "It has started." if request.claimed_at else "It has not run yet.")
    return f"Approved{f' by {names}' if names else ''}{', after an edit' if request.revision > 1 else ''}. {outcome}"


def _progress_sentences(request: Request, quorum: Quorum) -> Iterator[str]:
    if request.revision > 1:
        yield "Edited since it was first asked."
    if quorum.progress:
        yield f"{quorum.progress}."
    if approvals := quorum.approvals():
        yield f"Approved so far by {', '.join(each.by.username for each in approvals)}."
    if request.kind == Kind.APPROVAL:
        missing = max(quorum.missing_in_stage(), 1)
        yield f"Waits for {missing} approval{pluralize(missing)} from {who_is_asked(quorum.asked)}."
    if teams := sorted({each.escalate_to for each in quorum.asked if each.has_escalated}):
        yield f"Escalated to {' and '.join(teams)}."
    if request.expires_at:
        yield f"It expires on {request.expires_at:%Y-%m-%d at %H:%M} UTC."


def _values(request: Request) -> list[str]:
    """The texts of the sections that show the whole call. Empty if it does not fit: a part could mislead."""
    if len(request.arguments) > SECTION * MAX_SECTIONS:
        return []
    sections = [f"Summary: {_quoted(request.summary)}"]
    for number, line in enumerate(_lines(request)):
        if number and _length(longer := f"{sections[-1]}\n{line}") <= SECTION:
            sections[-1] = longer
        else:
            sections.append(line)
    return sections if len(sections) <= 1 + MAX_SECTIONS and max(map(_length, sections)) <= SECTION else []


def _lines(request: Request) -> Iterator[str]:
    """A line for each value. Texts are quoted as in JSON, so that none can pass for a line of its own."""
    yield f"Call of {_name(request.tool)}" + (":" if request.values else ", with no arguments.")
    given = dict(leaves(json.loads(request.as_given)))
    doubts = {path: reveal(doubt_about(places)) for path, places in request.origins.items()}
    for path, value in leaves(with_amounts(request.values, request.summary)):
        keys = list(map(str, path))
        shown = _quoted(value) if isinstance(value, str) else in_words(value, keys[-1])
        note = doubts.get(dotted(path)) if path in given else "not given, so the default"
        yield f"{'.'.join(map(_name, keys))}: {shown}" + (f"  ({note})" if note else "")
    yield from (f"Limit: {_quoted(limit)}" for limit in request.limits_met)


def _name(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else _quoted(name)


def _quoted(text: str) -> str:
    return reveal(json.dumps(text, ensure_ascii=False))


def _length(text: str) -> int:
    """An upper bound on Slack's count, which may take an emoji as two, and `&` as the entity that it stores."""
    return len(escape(text, quote=False).encode("utf-16-le")) // 2
