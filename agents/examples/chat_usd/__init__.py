"""A supervisor that routes to experts on a USD scene, where a person approves the diff of each change."""

from .agents import chat_usd, chat_usd_ui
from .files import reset

__all__ = ["chat_usd", "chat_usd_ui", "reset"]
