"""A written plan that composes emails freely, and waits for a person before it sends each one."""

from .agents import email_agent
from .mailbox import reset, sent_mail

__all__ = ["email_agent", "reset", "sent_mail"]
