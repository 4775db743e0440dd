"""Translates a click, a denial's form or the command /sayso into an action, and answers that person alone."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

from django.core.cache import cache
from django.core.signing import BadSignature
from django.urls import reverse

from approvals.accounts.actor import Actor, Via
from approvals.accounts.models import hashed
from approvals.calls import access
from approvals.calls.decisions import decide
from approvals.calls.models import Choice, Status
from approvals.core.errors import Conflict, Forbidden, NotFound, Refusal
from approvals.core.transactions import writing
from approvals.core.urls import absolute_url
from approvals.notifications.channels import slack
from approvals.notifications.channels.errors import Undelivered
from approvals.notifications.models import Destination, SlackPost
from approvals.notifications.slack_messages import SECTION, Offer, notice, plain, section
from approvals.people.slack import Member, link, unlink

Payload = dict[str, Any]

REPEATS_SECONDS = 3600
HOW_TO_LINK = "Open your account page in Sayso, press Link Slack, and send the command that it shows."
CANNOT_DECIDE = "This message cannot decide its request. Open the request in Sayso."
FAULT = "Sayso met a fault, and this may not have counted. Check in Sayso."


class NotLinked(Forbidden):
    def __init__(self) -> None:
        super().__init__(f"You are not linked to a Sayso account, so nothing changed. {HOW_TO_LINK}")


def handle(kind: str, payload: Payload) -> None:
    if kind == "slash_commands":
        # A direct message, because the app may not be in the channel where the command was typed.
        _answer(_command, payload, partial(slack.call, "chat.postMessage", channel=payload["user_id"]))
    elif payload.get("type") == "view_submission":
        channel = payload["view"]["private_metadata"].partition(" ")[0]
        _answer(_submit_denial, payload, _private_reply(payload, channel), typed=_reason(payload))
    elif payload.get("type") == "block_actions" and payload["actions"][0]["action_id"] in (Choice.APPROVE, Choice.DENY):
        _answer(_click, payload, _private_reply(payload, payload["container"]["channel_id"]))


def _answer(act: Callable[[Payload], str], payload: Payload, tell: Callable[..., object], typed: str = "") -> None:
    """Runs `act` and replies. A form has closed by the time it is refused, so the reply quotes what was `typed`."""
    try:
        if _is_new(payload) and (text := act(payload)):
            tell(**notice(text))
    except Refusal as refusal:
        account_page = absolute_url(reverse("account")) if isinstance(refusal, NotLinked) else ""
        tell(**notice(str(refusal), account_page, quoting=typed and f"You wrote: {typed}"))
    except Undelivered:
        raise
    except Exception:
        tell(**notice(FAULT))
        raise


def _is_new(payload: Payload) -> bool:
    """Slack can deliver one interaction twice, and to two workers. Each new one has a `trigger_id` of its own."""
    with writing():
        return cache.add(f"slack:{hashed(json.dumps(payload, sort_keys=True))}", True, REPEATS_SECONDS)


def _private_reply(payload: Payload, channel: str) -> Callable[..., object]:
    return partial(slack.call, "chat.postEphemeral", channel=channel, user=payload["user"]["id"])


def _command(payload: Payload) -> str:
    member = Member(payload["team_id"], payload["user_id"])
    match payload.get("text", "").replace("`", "").split():
        case ["link", code]:
            return (
                f"You are now linked to the Sayso account {link(member, code)}, and your clicks decide in its name. "
                "If that is not your account, send /sayso unlink."
            )
        case ["unlink"]:
            by = _actor(member)
            unlink(by.current_user(), by=by)
            return f"You are no longer linked to the Sayso account {by.name}."
        case _:
            return f"You are linked to the Sayso account {_actor(member).name}. To end that, send /sayso unlink."


def _click(payload: Payload) -> str:
    by, button, message = _actor_of_click(payload), payload["actions"][0], payload["container"]
    offer = _offer(button.get("value", ""))
    posts = SlackPost.objects.filter(request=offer.request, channel=message["channel_id"], ts=message["message_ts"])
    if posts.filter(destination__sends_values=False).exists():
        raise Conflict(CANNOT_DECIDE)
    if button["action_id"] == Choice.DENY and _could_deny(by, offer):
        try:
            slack.call("views.open", trigger_id=payload["trigger_id"], view=_denial_form(message["channel_id"], offer))
        except Undelivered:
            raise Conflict("The form for a reason could not be opened, so nothing changed. Press Deny again.") from None
        return ""
    request = decide(offer.request, by=by, action=button["action_id"], digest=offer.digest)
    # A request that closes says so in its own message.
    return "Your approval is counted. The request waits for others." if request.status == Status.PENDING else ""


def _submit_denial(payload: Payload) -> str:
    by, offer = _actor_of_click(payload), _offer(payload["view"]["private_metadata"].partition(" ")[2])
    decide(offer.request, by=by, action=Choice.DENY, digest=offer.digest, reason=_reason(payload))
    return ""


def _actor_of_click(payload: Payload) -> Actor:
    """In a channel that is shared with another company, a person's workspace is not the channel's."""
    user = payload["user"]
    return _actor(Member(user.get("team_id") or payload["team"]["id"], user["id"]))


def _actor(member: Member) -> Actor:
    if not (user := member.account()):
        raise NotLinked
    return Actor(user, Via.SLACK)


def _offer(signed: str) -> Offer:
    try:
        offer = Offer.read(signed)
    except BadSignature:
        raise Conflict(CANNOT_DECIDE) from None
    if not Destination.objects.in_use().filter(pk=offer.destination).exists():  # its messages are no longer kept true
        raise Conflict(CANNOT_DECIDE)
    return offer


def _could_deny(by: Actor, offer: Offer) -> bool:
    """Checked before asking for a reason. If it is false, `decide` says why, and puts the attempt on record."""
    user = by.current_user()
    try:
        request = access.get_request(user, offer.request)
        access.require_decider(user, request, to_deny=True)
    except (Forbidden, NotFound):
        return False
    return request.status == Status.PENDING and not request.is_overdue and request.digest == offer.digest


def _denial_form(channel: str, offer: Offer) -> dict[str, Any]:
    box = {"type": "plain_text_input", "action_id": "reason", "multiline": True, "max_length": SECTION // 3}
    return {
        "type": "modal",
        "callback_id": "deny",
        "private_metadata": f"{channel} {offer.signed()}",
        "title": plain("Deny this request"),
        "submit": plain("Deny"),
        "close": plain("Cancel"),
        "blocks": [
            section("The call will not run. The agent is given your reason."),
            {"type": "input", "block_id": "reason", "optional": True, "label": plain("Reason"), "element": box},
        ],
    }


def _reason(payload: Payload) -> str:
    return payload["view"]["state"]["values"]["reason"]["reason"].get("value") or ""
