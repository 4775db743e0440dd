from sayso_client._request import Request


class SaysoError(Exception):
    """The call did not run."""


class Unreachable(SaysoError):
    """Sayso gave no answer for as long as the client's `patience`."""


class Denied(SaysoError):
    """A person or a rule said no, or the request expired or was withdrawn."""

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.request, self.reason = request, request.reason or ""

    def __str__(self) -> str:
        fate = "expired" if self.request.status == "expired" else f"was {self.request.status}"
        return f"{self.request.tool} did not run: the request {fate}. {self.reason}".strip()


class AlreadyClaimed(SaysoError):
    """An earlier attempt used the approval up. `request.outcome` says what came of it."""

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.request = request

    def __str__(self) -> str:
        tool, outcome, result = self.request.tool, self.request.outcome, self.request.result or ""
        if outcome in ("executed", "failed"):
            return f"{tool} has already run, and was not repeated. It {outcome}, and gave: {result}"
        return f"{tool} has already started, and was not repeated. Whether it took effect is not known yet."


class OutcomeUnknown(Exception):
    """Raise it from a call that cannot tell whether it took effect. An operator is asked to find out."""
