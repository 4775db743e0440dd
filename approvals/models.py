"""Django looks for an app's models here."""

from approvals.calls.models import Call, Decision, Exchange, Pause, Request, Requirement

__all__ = ["Call", "Decision", "Exchange", "Pause", "Request", "Requirement"]
