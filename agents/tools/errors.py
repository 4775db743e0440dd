"""The errors of defining a tool, of reading its arguments, and of calling it."""


class DefinitionError(Exception):
    """A mistake in a tool or an agent. It stops start-up."""


class InvalidArguments(ValueError):
    """Arguments that a tool cannot take. `fields` holds the problems by dotted path, where they have one."""

    def __init__(self, message: str, fields: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.fields = fields or {}


class OutcomeUnknown(Exception):
    """Raise it from a tool that cannot tell whether its effect took place."""


class NotSent(Exception):
    """A call did not leave this process, so it is certain to have had no effect."""


class ToolError(Exception):
    """An MCP server says that a call failed, or refuses to make it."""


class ServerUnavailable(Exception):
    """An MCP server does not list its tools. The message holds none of its credentials."""


def describe(error: BaseException) -> str:
    """Name an exception from a user's code, even one that cannot be printed."""
    try:
        message = str(error)
    except Exception:
        message = ""
    return f"{type(error).__name__}: {message}" if message else type(error).__name__
