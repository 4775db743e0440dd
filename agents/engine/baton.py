"""How the threads of a run's parallel branches share its one lease and journal: they take turns."""

import threading

from django.db import Error as DatabaseError

from agents.engine.exceptions import Cancelled, Halted, HandOver, LeaseLost, Unwind
from agents.engine.tool_runner import USER_ERRORS


class Baton(threading.Condition):
    """The lock of a parallel turn. A branch holds it except while it waits for a model, a tool or other branches.

    So the engine's own code never runs twice at once for one run, and needs only one database connection for it.
    """

    def __init__(self) -> None:
        super().__init__(threading.Lock())
        self.user_code: list[str] = []
        """The names of the user code that branches are running without the lock."""
        self.extra_branches = 0
        """How many branches are running, not counting each join's first, which replaces the agent that waits there."""
        self.errors: list[BaseException] = []
        """The exceptions that have ended branches. After the first, no branch starts another step."""

    @property
    def error(self) -> BaseException:
        """The most severe of the errors, which decides what becomes of the run."""
        return max(self.errors, key=_severity)

    @property
    def can_write(self) -> bool:
        """A commit that failed may yet have gone through. Then nothing is written until the journal is read again."""
        orderly = (Unwind, KeyboardInterrupt, *USER_ERRORS)
        return all(isinstance(each, orderly) and not isinstance(each, DatabaseError) for each in self.errors)

    @property
    def wants_replies(self) -> bool:
        """A run that is only handed over goes on later, so a reply that is under way is worth waiting for."""
        return all(isinstance(each, HandOver) for each in self.errors)

    def halt(self, error: BaseException) -> None:
        """Records an error. Only a branch's end wakes a join: two with failing writes would keep waking each other."""
        if not isinstance(error, Halted):
            self.errors.append(error)


def _severity(error: BaseException) -> int:
    """An exception that is not listed here, such as Ctrl-C, ranks highest."""
    ranks: dict[type, int] = dict.fromkeys(USER_ERRORS, 1)
    ranks |= {HandOver: 0, Cancelled: 2, DatabaseError: 3, LeaseLost: 4}
    return max((rank for kind, rank in ranks.items() if isinstance(error, kind)), default=5)
