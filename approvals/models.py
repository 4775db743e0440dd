"""Django looks for an app's models here."""

from approvals.calls.models import Call, Decision, Exchange, Request, Requirement
from approvals.calls.pauses import Pause

__all__ = ["Call", "Decision", "Exchange", "Pause", "Request", "Requirement"]
