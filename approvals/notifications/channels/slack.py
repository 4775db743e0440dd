"""Posts and updates messages through Slack's Web API. Its SDK is an optional extra, so it is imported late."""

import re
from datetime import timedelta
from http.client import HTTPException
from typing import TYPE_CHECKING, Any

from django.conf import settings

from approvals.calls.models import Status
from approvals.core import canonical
from approvals.core.errors import Invalid
from approvals.core.transactions import fault_point, release_connection, writing
from approvals.notifications import messages, slack_messages
from approvals.notifications.channels.errors import Undelivered
from approvals.notifications.models import Delivery, Destination, SlackPost

if TYPE_CHECKING:
    from slack_sdk import WebClient

TIMEOUT = 15
NOT_SET_UP = "Slack is not set up. Set SAYSO_SLACK_BOT_TOKEN and SAYSO_SLACK_APP_TOKEN on every process, and restart."
ADVICE = {
    "channel_not_found": "Check the channel's id, and invite the app to it.",
    "not_in_channel": "Invite the app to the channel.",
    "is_archived": "The channel is archived. Bring it back, or remove this destination.",
    "missing_scope": "Give the app the scopes of its manifest, and install it again.",
    **dict.fromkeys(["invalid_auth", "token_revoked", "account_inactive"], "Copy the token from Slack again."),
}
ERRORS_OF_ONE_MESSAGE = {
    *("invalid_blocks", "invalid_blocks_format", "msg_too_long", "msg_blocks_too_long"),
    *("cant_update_message", "edit_window_closed"),
}
"""These errors are final for one message. Any other would stop the next message too."""


class Refused(Undelivered):
    """Slack answered with the error `code`."""

    def __init__(self, code: str) -> None:
        super().__init__(f"Slack answered {code}. {ADVICE.get(code, '')}".strip())
        self.code, self.is_final = code, code in ERRORS_OF_ONE_MESSAGE


def check(address: str) -> str:
    """Validates a channel. It is no secret, so it is not masked."""
    if not settings.SAYSO_SLACK:
        raise Invalid.field("address", NOT_SET_UP)
    if not re.fullmatch(r"[CDGUW][A-Z0-9]{2,30}|#[\w.-]{1,80}", address):
        raise Invalid.field("address", "Write the id of a channel or a member, such as C0123ABCD, or a #name.")
    return address


def send(destination: Destination, delivery: Delivery) -> None:
    """A request is drawn as it is now, whatever the event, so the outbox holds none of its values."""
    if not (request := delivery.request):
        notice = slack_messages.notice(messages.headline(delivery.event, delivery.facts), delivery.link)
        call("chat.postMessage", channel=destination.address, **notice)
        return
    message = slack_messages.of_request(request, destination)
    post = SlackPost.objects.filter(request=request, destination=destination).first()
    digest = canonical.digest(message)
    if post and post.digest == digest:
        return
    try:
        if post:
            answer = call("chat.update", channel=post.channel, ts=post.ts, **message)
        else:
            answer = call("chat.postMessage", channel=destination.address, **message)
    except Refused as refusal:
        if refusal.code != "message_not_found":
            raise
        if request.status != Status.PENDING:  # someone deleted the message, and nobody needs it any more
            return
        answer = call("chat.postMessage", channel=destination.address, **message)
    fault_point("slack")
    with writing():
        place = {"channel": answer["channel"], "ts": answer["ts"], "digest": digest}
        SlackPost.objects.update_or_create(request=request, destination=destination, defaults=place)


def call(method: str, *, token: str = "", **arguments: Any) -> dict[str, Any]:
    """One try of a method of the Web API, with the bot's token unless another is given."""
    if not settings.SAYSO_SLACK:
        raise Undelivered(NOT_SET_UP)
    from slack_sdk.errors import SlackApiError

    release_connection()
    try:
        answer = client(token).api_call(method, json=arguments).data
    except SlackApiError as error:
        raise _failure(error.response) from None
    except (OSError, HTTPException) as error:
        raise Undelivered.unreachable(error) from None
    assert isinstance(answer, dict)
    return answer


def client(token: str = "") -> "WebClient":
    from slack_sdk import WebClient

    # The SDK would repeat a call whose connection broke, which may have posted. Trying again is the outbox's job.
    return WebClient(token or settings.SAYSO_SLACK["bot_token"], timeout=TIMEOUT, retry_handlers=[])


def _failure(response: Any) -> Undelivered:
    if response.status_code == 429:
        limited = Undelivered("Slack asked for a pause, because of its rate limit.")
        if re.fullmatch(r"[0-9]{1,4}", seconds := response.headers.get("Retry-After", "")):
            limited.wait = timedelta(seconds=int(seconds))
        return limited
    # For an answer that is not JSON, the SDK quotes its body here.
    if isinstance(response.data, dict) and re.fullmatch(r"[a-z_]{1,64}", code := response.data.get("error", "")):
        return Refused(code)
    return Undelivered(f"Slack answered with HTTP {response.status_code}, and no message that could be read.")
