"""The ways out of a pattern. They are not Exceptions, so that no `except Exception` on the way can stop them."""

from agents.models import WaitingOn


class Unwind(BaseException):
    pass


class Waiting(Unwind):
    """The run cannot go on until a person decides, or for `seconds`. With parallel branches, it can be both."""

    def __init__(self, on: WaitingOn, seconds: float | None = None) -> None:
        self.on, self.seconds = on, seconds

    @property
    def is_for_people(self) -> bool:
        return self.on in (WaitingOn.APPROVAL, WaitingOn.QUESTION, WaitingOn.RECOVERY)


class Cancelled(Unwind):
    pass


class Halted(Unwind):
    """Another branch has met something that stops the whole run."""


class HandOver(Unwind):
    """The run goes back into the queue: this process is stopping, the agent is paused, or another `build` fits."""

    def __init__(self, build: str = "") -> None:
        self.build = build


class LeaseLost(Unwind):
    """Another worker holds the run now, so this one may write nothing more."""
