"""The systems that ship with Sayso. Importing one registers it; start reading at its `agents.py`."""

from . import chat_usd, email_agent, project_manager

__all__ = ["chat_usd", "email_agent", "project_manager", "reset"]


def reset() -> None:
    """Put the examples' own data back as it was shipped. Runs, requests and the audit log stay."""
    project_manager.reset()
    email_agent.reset()
    chat_usd.reset()
