"""The WebAuthn ceremonies: what a browser is asked to have signed, and accepting its response once.

A challenge is a hash of its purpose and of a nonce that Sayso has signed, so showing a page stores nothing.
"""

import ipaddress
import json
import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Self
from urllib.parse import urlsplit

from django.conf import settings
from django.core import signing
from django.db.models import QuerySet
from django.utils import timezone

from approvals.accounts.models import Passkey, SpentNonce, User, hashed
from approvals.core.assertions import Assertion, Purpose, challenge, encoded
from approvals.core.errors import PasskeyRequired, check_text

logger = logging.getLogger(__name__)

NONCE_LASTS = timedelta(hours=1)
MAX_RESPONSE = 20_000
ALGORITHMS = [-7, -8, -257]
"""ES256, EdDSA and RS256, by their COSE numbers."""


@dataclass(frozen=True)
class Site:
    """Where passkeys are used. Browsers refuse an IP address, so for loopback that is `localhost`."""

    origin: str
    rp_id: str

    @classmethod
    def here(cls) -> Self:
        url = urlsplit(settings.SAYSO_URL)
        if url.hostname in ("127.0.0.1", "::1"):
            url = url._replace(netloc=f"localhost:{url.port}" if url.port else "localhost")
        return cls(url.geturl(), url.hostname or "")

    @property
    def obstacle(self) -> str:
        """Why no browser would use a passkey on this site. Empty if browsers can."""
        is_secure = self.origin.startswith("https:") or self.rp_id.rpartition(".")[2] == "localhost"
        if is_secure and not is_ip_address(self.rp_id):
            return ""
        return (
            f"Passkeys need https and a host name, and Sayso is at {self.origin}. "
            "Whoever runs it must set SAYSO_URL to an address such as https://sayso.example.com."
        )


def is_ip_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return False
    return True


def usable() -> QuerySet[Passkey]:
    """A passkey belongs to one host name, so those from before SAYSO_URL changed are of no use."""
    return Passkey.objects.filter(removed_at=None, rp_id=Site.here().rp_id)


def ask_to_sign(purpose: Purpose, user: User | None) -> str:
    """The JSON that static/js/passkeys.js signs. With no `user`, the browser offers any passkey for this site."""
    options = {"rpId": Site.here().rp_id, "userVerification": "required"}
    return _ceremony("get", purpose, options | {"allowCredentials": _credentials(user) if user else []})


def ask_to_create(user: User) -> str:
    # A device keeps one passkey for each handle, and two installations on localhost may have the same names.
    handle = encoded(bytes.fromhex(hashed(f"{user.username}:{user.created_at.timestamp()}")))
    options = {
        "rp": {"id": Site.here().rp_id, "name": "Sayso"},
        "user": {"id": handle, "name": user.username, "displayName": user.username},
        "pubKeyCredParams": [{"type": "public-key", "alg": each} for each in ALGORITHMS],
        "authenticatorSelection": {"residentKey": "preferred", "userVerification": "required"},
        "excludeCredentials": _credentials(user),
    }
    return _ceremony("create", ["add", user.username], options)


def _ceremony(method: str, purpose: Purpose, options: dict[str, Any]) -> str:
    nonce = signing.TimestampSigner(salt=__name__).sign(secrets.token_urlsafe(16))
    options = options | {"challenge": encoded(challenge(purpose, nonce))}
    return json.dumps({"method": method, "nonce": nonce, "options": options})


def _credentials(user: User) -> list[dict[str, str]]:
    return [{"type": "public-key", "id": each.credential} for each in usable().filter(user=user)]


@dataclass(frozen=True)
class Signature:
    """A response that has been verified. It counts for nothing until it is spent."""

    passkey: Passkey
    assertion: Assertion
    sign_count: int

    def spend(self) -> None:
        """Uses the signature up. Call it under the audit lock, in the transaction of the action that it authorises."""
        if not (passkey := usable().filter(pk=self.passkey.pk).first()):
            raise PasskeyRequired("That passkey has been removed. Use another.")
        _spend_nonce(self.assertion.nonce)
        # Passkeys that are synchronised between devices always say 0.
        if passkey.sign_count and self.sign_count <= passkey.sign_count:
            logger.warning("The sign count of a passkey of %s went back. It may have been copied.", passkey.user)
            raise PasskeyRequired(
                "That passkey's counter has gone back, as a copy's would. Try again, and if it happens again, "
                "ask an admin to remove the passkey."
            )
        passkey.sign_count, passkey.last_used_at = self.sign_count, timezone.now()
        passkey.save(update_fields=["sign_count", "last_used_at"])


def verify(response: str, purpose: Purpose, user: User | None) -> Signature:
    """Verifies the browser's response to `ask_to_sign`. It changes nothing, so it needs no lock."""
    with _parsed_response(response) as (nonce, credential):
        signed = credential["response"]
        assertion = Assertion(
            credential=credential["id"],
            nonce=nonce,
            origin=Site.here().origin,
            client_data=signed["clientDataJSON"],
            authenticator_data=signed["authenticatorData"],
            signature=signed["signature"],
        )
        passkey = usable().filter(credential=assertion.credential).select_related("user").first()
        if not passkey or user not in (None, passkey.user):
            whose = "your account" if user else "any account here"
            raise PasskeyRequired(f"That passkey is not on {whose}. It may have been removed. Use another.")
        return Signature(passkey, assertion, assertion.verify(purpose, passkey.public_key, passkey.rp_id))


def accept_new(response: str, user: User) -> Passkey:
    """The passkey in the browser's response to `ask_to_create`, unsaved. Call it under the audit lock."""
    import webauthn

    site = Site.here()
    with _parsed_response(response) as (nonce, credential):
        try:
            made = webauthn.verify_registration_response(
                credential=credential,
                expected_challenge=challenge(["add", user.username], nonce),
                expected_rp_id=site.rp_id,
                expected_origin=site.origin,
                require_user_verification=True,
                supported_pub_key_algs=[webauthn.helpers.cose.COSEAlgorithmIdentifier(each) for each in ALGORITHMS],
            )
        except webauthn.helpers.exceptions.WebAuthnException as error:
            raise ValueError(str(error)) from None
    _spend_nonce(nonce)
    return Passkey(
        user=user,
        credential=encoded(made.credential_id),
        public_key=encoded(made.credential_public_key),
        rp_id=site.rp_id,
        sign_count=made.sign_count,
    )


@contextmanager
def _parsed_response(response: str) -> Iterator[tuple[str, Any]]:
    """Yields the response's nonce and credential. Raises PasskeyRequired if the block finds either invalid."""
    if not response:
        raise PasskeyRequired("No passkey was used. That needs JavaScript: turn it on, and try again.")
    check_text("passkey", response, limit=MAX_RESPONSE)
    try:
        sent = json.loads(response)
        signing.TimestampSigner(salt=__name__).unsign(sent["nonce"], max_age=NONCE_LASTS)
        yield sent["nonce"], sent["credential"]
    except signing.SignatureExpired:
        raise PasskeyRequired("The page had been open too long for a passkey. Try again.") from None
    except (signing.BadSignature, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        logger.info("A passkey's response was refused: %.200r", error)
        raise PasskeyRequired(
            "The passkey's signature does not fit this page, or the device did not check who you are. Try again."
        ) from None


def _spend_nonce(nonce: str) -> None:
    if not SpentNonce.objects.get_or_create(pk=hashed(nonce))[1]:
        raise PasskeyRequired("That signature has been used already. Use your passkey again.")
    # They are kept well past their expiry, since the clocks of two hosts may differ.
    SpentNonce.objects.filter(spent_at__lt=timezone.now() - 24 * NONCE_LASTS).delete()
