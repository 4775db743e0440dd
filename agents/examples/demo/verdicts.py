"""The sentences in which Sayso tells a model that a call did not simply run."""

import json
import re
from dataclasses import dataclass, field
from typing import Any, Self

# Strings are skipped whole, because an argument can hold any of the words that follow it.
ARGUMENTS = r'\{(?:"(?:[^"\\]|\\.)*"|[^"])*?\}'
CALL = rf"(?P<tool>\S+) (?P<arguments>{ARGUMENTS})"
REASON = r"(?: Reason: (?P<reason>.*))?"

# For each kind: how Sayso words it, and how the demo model passes it on.
KINDS = {
    "Denied": (rf"(?P<by>.+?) denied {CALL}\. It did not run\.{REASON}", "{by} denied it"),
    "Edited": (
        rf"(?P<by>.+?) changed (?P<tool>\S+) from {ARGUMENTS} to (?P<arguments>{ARGUMENTS})\.{REASON}",
        "{by} changed the request first",
    ),
    "Blocked": (rf"{CALL} did not run\.{REASON}", "It was blocked"),
    "Expired": (rf"nobody decided on {CALL} in time\..*", "Nobody decided on it in time"),
    "Confirmed": (rf"(?P<by>.+?) confirmed that {CALL} took effect.*", "It was interrupted, and {by} confirmed it"),
    "Failed": (rf"(?P<by>.+?) confirmed that {CALL} did not .*", "{by} confirmed that it did not take effect"),
    "Error": (r"(?:\S+ failed with \w+: |the arguments for \S+ are wrong: )?(?P<reason>.*)", "It failed"),
}


@dataclass(frozen=True)
class Verdict:
    kind: str
    by: str = ""
    tool: str = ""
    arguments: dict[str, Any] = field(default_factory=dict)
    reason: str = ""

    @classmethod
    def read(cls, text: str) -> Self | None:
        """None for any other text, such as the result of a call that ran."""
        kind, _, sentence = text.strip().partition(": ")
        if kind not in KINDS:
            return None
        match = re.fullmatch(KINDS[kind][0], sentence, re.DOTALL)
        parts = match.groupdict("") if match else {"reason": sentence}
        arguments = json.loads(parts.pop("arguments", "{}"))
        return cls(kind, arguments=arguments, **parts)

    def __str__(self) -> str:
        what = KINDS[self.kind][1].format(by=self.by)
        reason = " ".join(self.reason.split()).removesuffix(".")
        return f"{what}: {reason}." if reason else f"{what}."
