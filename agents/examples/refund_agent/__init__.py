"""An agent that asks for forty refunds at once, for a reviewer to decide together. One of them is bad."""

from .agents import refund_agent

__all__ = ["refund_agent"]
