"""What the examples' demo models share. Your own agents need none of this: they run on a real model."""

from .model import CannotHandle, DemoModel, call
from .turn import Turn
from .verdicts import Verdict

__all__ = ["CannotHandle", "DemoModel", "Turn", "Verdict", "call"]
