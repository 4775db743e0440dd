"""The rules that play this system's model when no real one is configured."""

from .model import ProjectManagerDemo

__all__ = ["ProjectManagerDemo"]
