"""Holds the id of the run that is being worked on, for every line of the log to include."""

from contextvars import ContextVar

current_run: ContextVar[str | None] = ContextVar("current_run", default=None)
