"""`ToolCall`: the facts about a call that its tool can ask for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class ToolCall:
    """What a tool may know of the call that it serves. Take it as the first parameter; the model never sees it."""

    key: str
    """The same for every attempt at this call: hand it to a service as the idempotency key."""
    run_id: str
    request_id: str | None = None
    """The approval that the call runs under, if it needed one."""
    attempt: int = 1
    context: Mapping[str, Any] = field(default_factory=dict)
    """The trusted data that the run was started with. People who see the run see it too."""
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The secrets that the run was started with. Only its tools can read them."""
