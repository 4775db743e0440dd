"""Sends notifications by email."""

import hashlib
import smtplib
import ssl
from collections.abc import Sequence
from urllib.parse import urlsplit

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.mail import EmailMessage
from django.core.validators import validate_email
from django.urls import reverse

from approvals.core.errors import Invalid
from approvals.core.urls import absolute_url
from approvals.notifications import messages
from approvals.notifications.channels.errors import Undelivered
from approvals.notifications.models import WARNINGS, Delivery

NOT_SET_UP = "Mail is not set up. Set EMAIL_URL on the server, and restart it."
SCHEMES = "Check EMAIL_URL: smtp+tls:// is for STARTTLS, usually on port 587, and smtp+ssl:// for TLS, on 465."


def check(address: str) -> str:
    """Validates an email address, and returns it for display."""
    try:
        validate_email(address)
    except ValidationError:
        raise Invalid.field("address", "Write one email address, like finance@example.com.") from None
    return address


def send(address: str, deliveries: Sequence[Delivery]) -> None:
    if not settings.EMAIL_URL:
        raise Undelivered(NOT_SET_UP)
    try:
        _email(address, deliveries).send()
    except OSError as error:
        raise explain(error) from None


def explain(error: OSError) -> Undelivered:
    """What went wrong with the mail server, and what to change."""
    match error:
        case ssl.SSLCertVerificationError():
            return Undelivered(
                f"The mail server's certificate is not trusted: {error.verify_message.rstrip('.')}. In EMAIL_URL, use "
                "the host name that it was issued for. If a private authority issued it, set SSL_CERT_FILE."
            )
        case ssl.SSLError():
            return Undelivered(f"The secure connection to the mail server failed. {SCHEMES}")
        case smtplib.SMTPNotSupportedError():
            return Undelivered(f"The mail server does not offer the encryption or the sign-in asked for. {SCHEMES}")
        case smtplib.SMTPServerDisconnected():
            return Undelivered(f"The mail server hung up, or did not answer in time. {SCHEMES}")
        case smtplib.SMTPRecipientsRefused():
            code, _ = next(iter(error.recipients.values()))
            return Undelivered(f"The mail server refused the address, with code {code}.")
        case smtplib.SMTPAuthenticationError():
            return Undelivered("The mail server refused the name and password in EMAIL_URL.")
        case smtplib.SMTPResponseException(smtp_code=530):
            return Undelivered(f"The mail server wants encryption, or a name and password. {SCHEMES}")
        case smtplib.SMTPResponseException():
            return Undelivered(f"The mail server refused the message, with code {error.smtp_code}.")
    return Undelivered.unreachable(error)


def _email(address: str, deliveries: Sequence[Delivery]) -> EmailMessage:
    message = messages.compose(deliveries, most=50)
    preferences = absolute_url(reverse("notifications"))
    is_chosen = not deliveries[0].destination and deliveries[0].event not in WARNINGS
    footer = f"\n\n-- \nChoose your emails: {preferences}" if is_chosen else ""
    headers = {"Message-ID": _message_id(deliveries), "Auto-Submitted": "auto-generated"}
    return EmailMessage(f"[Sayso] {message.subject}", f"{message.body}{footer}\n", to=[address], headers=headers)


def _message_id(deliveries: Sequence[Delivery]) -> str:
    """The same for a resent message, so that mailboxes can drop the duplicate. A larger digest gets a new id."""
    name = hashlib.sha256(b"".join(each.message_id.bytes for each in deliveries)).hexdigest()[:32]
    return f"<{name}@{urlsplit(settings.SAYSO_URL).hostname}>"
