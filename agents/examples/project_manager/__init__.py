"""A supervisor over a researcher and a plan-execute-replan team, whose budget allocations wait for a person."""

from .agents import project_manager
from .company import balance, reset

__all__ = ["balance", "project_manager", "reset"]
