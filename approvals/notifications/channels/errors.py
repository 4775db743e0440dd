"""The error that a channel raises when sending fails."""

import ssl
from datetime import timedelta
from urllib.error import URLError


class Undelivered(Exception):
    """Its message goes in the delivery log, so it never repeats a library's error, which may quote the address."""

    wait: timedelta | None = None
    """How long the receiver asked to be left alone."""
    is_final = False
    """The receiver refuses this very message, so trying again is of no use."""

    @classmethod
    def unreachable(cls, error: object) -> "Undelivered":
        if isinstance(error, URLError):
            error = error.reason
        if isinstance(error, TimeoutError):
            return cls("The receiver did not answer in time.")
        if isinstance(error, ssl.SSLError):
            return cls("The secure connection failed. Check the receiver's certificate.")
        reason = error.strerror if isinstance(error, OSError) else None
        return cls(f"The receiver could not be reached: {reason or 'the connection broke'}.")
