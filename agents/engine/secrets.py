"""A run's secrets at rest: encrypted with a key that is derived from SAYSO_SECRET_KEY, which the database lacks."""

import base64
import json
from collections.abc import Mapping

from cryptography.fernet import Fernet, InvalidToken
from django.utils.crypto import salted_hmac

from agents.models import Run
from agents.patterns.context import RunFailed
from approvals.core.errors import Invalid
from approvals.core.secret_values import MIN_LENGTH, Secrets, masked
from approvals.core.text import encodable

MAX_SECRETS = 50
MAX_LENGTH = 50_000
"""The most characters in all the names and values together."""


def encrypt(secrets: Mapping[str, str], run: Run) -> str:
    """Checks and encrypts a run's secrets. Raises Invalid, with a message that quotes no value."""
    if not all(isinstance(each, str) and encodable(each) == each for each in (*secrets, *secrets.values())):
        raise Invalid.field("secrets", "Each secret must be a text, with a text for its name.")
    if len(secrets) > MAX_SECRETS or sum(map(len, (*secrets, *secrets.values()))) > MAX_LENGTH:
        raise Invalid.field("secrets", f"Send at most {MAX_SECRETS} secrets, of {MAX_LENGTH:,} characters in all.")
    for name, value in secrets.items():
        which = f"The secret {masked(name, secrets)[:100]!r}"
        if len(value.strip()) < MIN_LENGTH:
            advice = "which is too short to keep out of results. Use a longer one, or put it in `context`"
            raise Invalid.field("secrets", f"{which} has under {MIN_LENGTH} characters, {advice}.")
        if value.strip() in run.task or json.dumps(value.strip(), ensure_ascii=False)[1:-1] in run.context:
            raise Invalid.field("secrets", f"{which} is in the task or the context, which people see. Take it out.")
    return _cipher().encrypt(json.dumps(dict(secrets)).encode()).decode() if secrets else ""


def decrypt(run: Run) -> Secrets:
    try:
        return Secrets(json.loads(_cipher().decrypt(run.secrets)) if run.secrets else {})
    except InvalidToken:
        advice = "Restore the earlier key and retry, or start a new run."
        raise RunFailed(f"Its secrets cannot be read, because SAYSO_SECRET_KEY has changed. {advice}") from None


def _cipher() -> Fernet:
    return Fernet(base64.urlsafe_b64encode(salted_hmac("sayso run secrets", "", algorithm="sha256").digest()))
