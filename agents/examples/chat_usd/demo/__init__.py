"""The rules that play this system's model when no real one is configured."""

from .model import ChatUsdDemo

__all__ = ["ChatUsdDemo"]
