"""The interface between patterns and models: a prompt, a reply, and the errors that a model may raise."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from agents.llm.prices import Price, at_price, is_price

Message = dict[str, Any]
"""One Chat Completions message: `role`, `content`, and perhaps `tool_calls` or `tool_call_id`."""
NO_REPLY = "(no reply)"
"""What a conversation holds in place of a reply without text."""


@dataclass(frozen=True)
class Prompt:
    messages: Sequence[Message]
    tools: Sequence[dict[str, Any]] = ()
    """What the model may call: each has a `name`, a `description` and `parameters`, a JSON Schema."""
    path: tuple[str, ...] = ()
    """The names of the agents from the top down to the one that asks."""
    must_call: bool = False
    """Whether only a call to one of `tools` will do, as for a planner."""


@dataclass(frozen=True)
class ProposedCall:
    name: str
    arguments: str
    """JSON text as the model wrote it. The gate decides whether it can be read."""
    extra: dict[str, Any] = field(default_factory=dict)
    """Opaque fields that the server wants back, unchanged, with this call."""
    id: str = field(default="", compare=False)
    """What the server calls it. That may be empty or repeated, so it serves only the history that goes back."""


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: Sequence[ProposedCall] = ()
    extra: dict[str, Any] = field(default_factory=dict)
    """Opaque fields that the server wants back, unchanged, with this message."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int = 0
    """How many of `input_tokens` came from the server's cache, which costs less."""


class ModelError(Exception):
    """Trying again will not help. The run fails with this message, so it should say what to change."""


class ModelUnavailable(ModelError):
    """An outage. The run gives up its worker and tries again later, for up to an hour."""

    def __init__(self, message: str, *, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class BrokenReply(ModelUnavailable):
    """The server answered, but not with a whole reply. That may cost tokens, so it is tried only a few times."""


class Model(ABC):
    name: str = "model"
    notice: str = ""
    """Said on every page and terminal run while an agent that uses this model is registered."""
    price: Price | None = None
    """US dollars for a million input tokens, and for a million output tokens."""

    def cost_in_dollars(self, input_tokens: int, output_tokens: int, cached_tokens: int) -> Decimal | None:
        """The cost of one reply, or None if the model's price is unknown."""
        return at_price(self.price, input_tokens, output_tokens) if self.price and is_price(self.price) else None

    @abstractmethod
    def complete(self, prompt: Prompt, on_text: Callable[[str], None]) -> Reply:
        """Answer `prompt`, passing each piece of text to `on_text` as it arrives. Called from many threads.

        `on_text` raises once the reply is no longer wanted. So during a long silence, pass it "" now and then.
        """
