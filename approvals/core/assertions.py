"""What a passkey signs, and checking that it did. The server and the offline verifier share it. Needs no Django.

The WebAuthn library is imported where it is used, so that a process that meets no passkey never loads it.
"""

import base64
from collections.abc import Sequence
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from approvals.core import canonical

Encoded = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")]
Purpose = Sequence[str]
"""What a signature is for. It begins with the action, so that one kind can never pass for another."""


def of_decision(choice: str, person: str, request_id: str, seen: str, approved: str) -> Purpose:
    """`seen` is the digest of the request as it was shown. `approved` is the same, or that of the edited request."""
    return [str(choice), person, request_id, seen, approved]


def challenge(purpose: Purpose, nonce: str) -> bytes:
    return bytes.fromhex(canonical.digest(["sayso", *purpose, nonce]))


def encoded(data: bytes) -> str:
    """Encodes bytes as WebAuthn does: in base64url, with no padding."""
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class Assertion(BaseModel):
    """A passkey's signature, as the audit log keeps it. It holds nothing of the call."""

    model_config = ConfigDict(strict=True, extra="forbid", frozen=True)

    credential: Encoded
    nonce: str
    origin: str
    client_data: Encoded
    authenticator_data: Encoded
    signature: Encoded

    def verify(self, purpose: Purpose, public_key: str, rp_id: str) -> int:
        """Returns the device's sign count. Raises ValueError unless the device verified its user and signed this."""
        import webauthn

        response = {
            "clientDataJSON": self.client_data,
            "authenticatorData": self.authenticator_data,
            "signature": self.signature,
        }
        try:
            return webauthn.verify_authentication_response(
                credential={
                    "type": "public-key",
                    "id": self.credential,
                    "rawId": self.credential,
                    "response": response,
                },
                expected_challenge=challenge(purpose, self.nonce),
                expected_rp_id=rp_id,
                expected_origin=self.origin,
                credential_public_key=webauthn.base64url_to_bytes(public_key),
                credential_current_sign_count=0,
                require_user_verification=True,
            ).new_sign_count
        except webauthn.helpers.exceptions.WebAuthnException as error:
            raise ValueError(str(error)) from None
