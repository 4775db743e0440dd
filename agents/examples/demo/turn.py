import re
from dataclasses import dataclass

from agents import Prompt

from .verdicts import Verdict

SECTION = re.compile(r"\n\n<(\w+)>\n(.*?)\n</\1>", re.DOTALL)


def without_sections(text: str) -> str:
    return SECTION.sub("", text)


@dataclass(frozen=True)
class Turn:
    """A prompt, taken apart."""

    prompt: Prompt

    @property
    def agent(self) -> str:
        return self.prompt.path[-1]

    @property
    def task(self) -> str:
        return without_sections(self._brief)

    @property
    def results(self) -> list[str]:
        """What this agent's calls have returned so far, in order."""
        return [without_sections(message["content"]) for message in self.prompt.messages if message["role"] == "tool"]

    @property
    def decisions(self) -> list[Verdict]:
        """What people and rules decided before this agent was asked."""
        # A reason can hold a list of its own, so a dash alone does not start an entry.
        entries = re.split(r"^- (?=[A-Z][a-z]+: )", self.section("decisions"), flags=re.MULTILINE)
        return [verdict for entry in entries if (verdict := Verdict.read(entry))]

    def section(self, tag: str) -> str:
        """The background that a pattern put between <tag> and </tag>."""
        return "\n".join(body for name, body in SECTION.findall(self._brief) if name == tag)

    @property
    def _brief(self) -> str:
        return next(str(message["content"]) for message in reversed(self.prompt.messages) if message["role"] == "user")
