"""Put any function behind Sayso's rules, inbox and audit log."""

from sayso_client._claims import Claim
from sayso_client._client import Sayso
from sayso_client._errors import AlreadyClaimed, Denied, OutcomeUnknown, SaysoError, Unreachable
from sayso_client._request import Request

__all__ = ["AlreadyClaimed", "Claim", "Denied", "OutcomeUnknown", "Request", "Sayso", "SaysoError", "Unreachable"]
