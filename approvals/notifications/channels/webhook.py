"""Sends webhooks, signed as https://www.standardwebhooks.com describes."""

import base64
import json
import re
import secrets
import urllib.error
import urllib.request
from contextlib import suppress
from http.client import HTTPException
from urllib.parse import urlsplit

from django.utils import timezone
from standardwebhooks.webhooks import Webhook

from approvals.audit.hashes import timestamp
from approvals.core.errors import Invalid
from approvals.notifications.channels.errors import Undelivered
from approvals.notifications.models import Delivery

TIMEOUT = 15.0


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def new_secret() -> str:
    return f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"


def check(address: str) -> str:
    """Validates a webhook's address, and returns it masked. Its path or query can hold a token."""
    with suppress(ValueError):
        parts = urlsplit(address)
        if "@" in parts.netloc:
            raise Invalid.field("address", "Leave out the name and password. The signature shows who is calling.")
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and re.fullmatch("[!-~]+", address):
            return f"{parts.scheme}://{parts.netloc}/…"
    raise Invalid.field("address", "Write an http:// or https:// address, in ASCII and without spaces.")


def send(address: str, secret: str, delivery: Delivery) -> None:
    body, message_id, now = _payload(delivery), f"msg_{delivery.message_id.hex}", timezone.now()
    headers = {
        "Content-Type": "application/json",
        "User-Agent": "Sayso",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(secret).sign(message_id, now, body),
    }
    try:
        request = urllib.request.Request(address, body, headers)
        urllib.request.build_opener(_NoRedirects).open(request, timeout=TIMEOUT).close()
    except urllib.error.HTTPError as answer:
        answer.close()
        advice = " Redirects are not followed: register the final address." if 300 <= answer.code < 400 else ""
        raise Undelivered(f"The receiver answered with HTTP {answer.code}.{advice}") from None
    except (OSError, HTTPException) as error:
        raise Undelivered.unreachable(error) from None


def _payload(delivery: Delivery) -> bytes:
    data = {name: value for name, value in delivery.facts.items() if name != "path"} | {"url": delivery.link}
    payload = {"type": delivery.event, "timestamp": timestamp(delivery.created_at), "data": data}
    return json.dumps(payload, sort_keys=True).encode()
