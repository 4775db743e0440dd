"""The base of the examples' rule-based demo models. Your own agents need none of this."""

import json
import re
import time
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, Self

from agents import Model, Prompt, ProposedCall, Reply

from .explanations import STEERING, explain

# Strings are skipped whole, because an argument can hold any of the words that follow it. Long ones are an excerpt.
ARGUMENTS = r'\{(?:[^\n]*\n\[… excerpt: [^\n]*\n[^\n]*?|(?:"(?:[^"\\\n]|\\.)*"|[^"\n])*?)\}'
CALL = rf"(?P<tool>\S+) (?P<arguments>{ARGUMENTS})"
REASON = r"(?: Reason: (?P<reason>.*))?"

# For each kind: how Sayso words it, and how the demo model passes it on.
KINDS = {
    "Denied": (rf"(?P<by>.+?) denied {CALL}\. It did not run(?: again)?\.{REASON}", "{by} denied it"),
    "Returned": (rf"(?P<by>.+?) sent back {CALL}\. It [^.]*\. Propose [^.]*\.{REASON}", "{by} sent it back"),
    "Edited": (
        rf"(?P<by>.+?) changed (?P<tool>\S+) from {ARGUMENTS} to (?P<arguments>{ARGUMENTS})\.{REASON}",
        "{by} changed the request first",
    ),
    "Answered": (rf"(?P<by>.+?) answered {CALL} with: (?P<reason>.*)", "{by} answered"),
    "Blocked": (rf"{CALL} did not run(?: again)?\.{REASON}", "It was blocked"),
    "Expired": (rf"nobody decided on {CALL} in time\..*", "Nobody decided on it in time"),
    "Confirmed": (rf"(?P<by>.+?) confirmed that {CALL} took effect.*", "It was interrupted, and {by} confirmed it"),
    "Failed": (rf"(?P<by>.+?) confirmed that {CALL} did not .*", "{by} confirmed that it did not take effect"),
    "Error": (r"(?:\S+ failed with \w+: |the arguments for \S+ are wrong: )?(?P<reason>.*)", "It failed"),
}


@dataclass(frozen=True)
class Verdict:
    """Parsed from the sentence that tells a model what became of a call, such as a denial, an edit or a failure."""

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
        arguments = parts.pop("arguments", "{}")
        return cls(kind, arguments={} if "\n" in arguments else json.loads(arguments), **parts)

    @property
    def is_denial(self) -> bool:
        return self.kind in ("Denied", "Returned")

    def __str__(self) -> str:
        what = KINDS[self.kind][1].format(by=self.by)
        reason = " ".join(self.reason.split()).removesuffix(".")
        return f"{what}: {reason}." if reason else f"{what}."


SECTION = re.compile(r"\n\n<(\w+)>\n(.*?)\n</\1>", re.DOTALL)
REPLAN = re.compile(r"A reviewer denied a call, .*\n\n<replan>\n(.*)\n</replan>")


def without_sections(text: str) -> str:
    return SECTION.sub("", text)


class NextCall(Exception):
    def __init__(self, reply: Reply) -> None:
        self.reply = reply


class Stop(Exception):
    """The work cannot go on. The message is the agent's answer."""


class Turn:
    """A prompt, parsed into the task, the results so far and the decisions."""

    def __init__(self, prompt: Prompt) -> None:
        self.prompt = prompt
        self._results = (without_sections(each["content"]) for each in prompt.messages if each["role"] == "tool")

    def call(self, name: str, saying: str = "", /, **arguments: object) -> str:
        """The result of the agent's next call, if the prompt has it. If not, this call is the model's reply.

        So the rules read from top to bottom, although a model is asked afresh after every call.
        """
        if (result := next(self._results, None)) is None:
            raise NextCall(Reply(saying, [ProposedCall(name, json.dumps(arguments, default=str))]))
        return result

    def remaining_results(self) -> list[str]:
        """The tool results that `call` has not yet returned."""
        return list(self._results)

    def transfer(self, agent: str, task: str, saying: str) -> str:
        return self.call("transfer_to_agent", saying, agent_name=agent, task=task)

    def transfer_together(self, transfers: Sequence[tuple[str, str]], saying: str) -> list[str]:
        """Makes several transfers in one reply. Each is an agent's name and its task."""
        if results := list(islice(self._results, len(transfers))):
            return results
        arguments = (json.dumps({"agent_name": agent, "task": task}) for agent, task in transfers)
        raise NextCall(Reply(saying, [ProposedCall("transfer_to_agent", each) for each in arguments]))

    @property
    def agent(self) -> str:
        return self.prompt.path[-1]

    @property
    def task(self) -> str:
        return without_sections(self._brief)

    @property
    def decisions(self) -> list[Verdict]:
        """What people and rules decided before this agent was asked."""
        # A reason can hold a list of its own, so a dash alone does not start an entry.
        entries = re.split(r"^- (?=[A-Z][a-z]+: )", self.section("decisions"), flags=re.MULTILINE)
        return [verdict for entry in entries if (verdict := Verdict.read(entry))]

    @property
    def replans(self) -> list[dict[str, Any]]:
        """The record of each written plan that a denial has stopped."""
        return [json.loads(match[1]) for said in self._said if (match := REPLAN.match(said))]

    def section(self, tag: str) -> str:
        """The background that a pattern put between <tag> and </tag>."""
        return "\n".join(body for name, body in SECTION.findall(self._brief) if name == tag)

    @property
    def _brief(self) -> str:
        return next(said for said in reversed(self._said) if not REPLAN.match(said))

    @property
    def _said(self) -> list[str]:
        return [str(message["content"]) for message in self.prompt.messages if message["role"] == "user"]


CANNOT_FOLLOW = "As a demo model I work by fixed rules, so I cannot follow a message that is sent to the run."
LONGEST_REPLY = 1.5
"""Seconds. A reply streams as a real model's does, but a page of code must not keep anyone waiting."""


class DemoModel(Model):
    """Rules behind the interface of a real model. Like one, it remembers nothing: each reply comes from the prompt."""

    name = "demo"
    notice = (
        "The examples are running on a rule-based demo model. To connect a real one, set OPENAI_API_KEY and "
        "OPENAI_MODEL in .env, or OPENAI_BASE_URL for a server of your own."
    )
    price = (0, 0)
    seconds_per_word = 0.02

    @abstractmethod
    def answer(self, turn: Turn) -> str:
        """One system's rules, for whichever of its agents is asked."""

    def complete(self, prompt: Prompt, on_text: Callable[[str], None]) -> Reply:
        sent = prompt.messages
        prompt = replace(prompt, messages=[turn for turn in sent if not str(turn["content"]).startswith(STEERING)])
        try:
            reply = Reply(explain(prompt) if prompt.path[-1:] == ("Explainer",) else self.answer(Turn(prompt)))
        except NextCall as call:
            reply = call.reply
        except Stop as reason:
            reply = Reply(str(reason))
        # Beside a call, where a reviewer sees it, and in the run's answer. Other rules parse a member's answer.
        if len(prompt.messages) < len(sent) and (reply.calls or len(prompt.path) == 1):
            reply = replace(reply, text=f"{reply.text}\n\n{CANNOT_FOLLOW}".lstrip())
        for word in (words := re.findall(r"\s*\S+\s*", reply.text)):
            on_text(word)
            time.sleep(min(self.seconds_per_word, LONGEST_REPLY / len(words)))
        return reply


def as_plan(*lines: str) -> str:
    """The reply that a ProgramAgent takes."""
    return "\n".join(["```python", *lines, "```"])
