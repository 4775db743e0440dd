"""Where mail goes: to the SMTP server in EMAIL_URL if there is one, and always to a .eml file in the data folder."""

import logging
import os
import smtplib
from contextlib import suppress
from datetime import UTC, datetime
from email import message_from_bytes, policy
from email.utils import parseaddr
from pathlib import Path

from django.conf import settings
from django.core.mail import EmailMessage, get_connection

from agents import OutcomeUnknown

from .message import Email

logger = logging.getLogger(__name__)

REFUSALS = (smtplib.SMTPSenderRefused, smtplib.SMTPRecipientsRefused, smtplib.SMTPDataError)


def route() -> str:
    server = f"through {settings.EMAIL_HOST}" if settings.EMAIL_URL else "to a file, as no mail server is set"
    return f"From {settings.DEFAULT_FROM_EMAIL}, {server}."


def send(email: Email, key: str) -> str:
    # With the call's key in its id, an operator can find the message in the server's log.
    domain = parseaddr(settings.DEFAULT_FROM_EMAIL)[1].rpartition("@")[2]
    message = EmailMessage(email.subject, email.body, to=[email.to], headers={"Message-ID": f"<{key}@{domain}>"})
    if not settings.EMAIL_URL:
        return f'Sent "{email.subject}" to {email.to}. No mail server is set, so it went to `{_keep(message)}`.'
    _deliver(message, key)
    try:
        _keep(message)
    except OSError:  # The mail has gone, so the call must not look as if it failed.
        logger.exception("No copy of message %s could be kept", key)
    return f'Sent "{email.subject}" to {email.to}.'


def sent_mail() -> list[Email]:
    """Oldest first."""
    messages = (message_from_bytes(path.read_bytes(), policy=policy.default) for path in _files())
    return [Email(to=str(each["To"]), subject=str(each["Subject"]), body=each.get_content()) for each in messages]


def reset() -> None:
    """Delete the files of the mail that was sent."""
    for path in _files():
        path.unlink(missing_ok=True)


def _deliver(message: EmailMessage, key: str) -> None:
    connection = get_connection()
    try:
        # Apart from sending: whatever goes wrong in connecting or signing in, nothing was sent.
        connection.open()
        try:
            connection.send_messages([message])
        except REFUSALS:
            raise
        except OSError as error:
            raise OutcomeUnknown(
                f"the mail server did not confirm message {key}, and may have sent it: {error}"
            ) from error
    finally:
        with suppress(OSError):
            connection.close()


def _keep(message: EmailMessage) -> Path:
    """The file appears whole or not at all. Its path is given from the data folder."""
    _folder().mkdir(parents=True, exist_ok=True)
    draft = _folder() / f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{os.urandom(2).hex()}.part"
    draft.write_bytes(message.message().as_bytes())
    return draft.replace(draft.with_suffix(".eml")).relative_to(os.environ["SAYSO_DATA_DIR"])


def _files() -> list[Path]:
    return sorted(_folder().glob("*.eml"))


def _folder() -> Path:
    return Path(os.environ["SAYSO_DATA_DIR"], "examples", "mail")
