"""What happens without the `usd` extra: the agents stay listed, and say how to add it."""

from collections.abc import Callable
from importlib.util import find_spec

from agents import Model, ModelError, Prompt, Reply

INSTALLED = find_spec("pxr") is not None
HOW_TO_ADD = (
    "It needs the usd extra, and Python 3.14 or earlier. "
    "Run `make setup` or `pip install '.[usd]'` in Sayso's folder, then restart."
)


class NotInstalled(Model):
    """Ends the run at once, so that no tokens are spent on tools that cannot work."""

    name = "none"

    def complete(self, prompt: Prompt, on_text: Callable[[str], None]) -> Reply:
        raise ModelError(f"Chat USD cannot run here. {HOW_TO_ADD}")
