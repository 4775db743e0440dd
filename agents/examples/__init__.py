"""The systems that ship with Sayso. Importing one registers it; start reading at its `agents.py`."""

# The form that starts a run offers agents in the order in which they register.
from . import project_manager, email_agent, refund_agent, chat_usd  # noqa: I001

__all__ = ["chat_usd", "email_agent", "project_manager", "refund_agent", "reset"]


def reset() -> None:
    """Put the examples' own data back as it was shipped. Runs, requests and the audit log stay."""
    project_manager.reset()
    email_agent.reset()
    chat_usd.reset()
