"""A conversation with a model: its history, and the loop that Agent and Supervisor share."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import count
from typing import Any

from agents.llm.interface import NO_REPLY, Message, ProposedCall, Reply
from agents.patterns import text_calls
from agents.patterns.base import Pattern
from agents.patterns.context import Brief, Context
from agents.patterns.output import FINAL_ANSWER, check_final_answer
from approvals.core import canonical
from approvals.core.text import excerpt

ROOM_FOR_RESULTS = 120_000
SHORTEST_EXCERPT = 1000
TRIES = 3
"""Attempts at a usable reply: the first, and two corrections."""

WRITTEN_CALL = (
    "Your reply holds a tool call written as text. It did not run. To make the call, use function calling, not the "
    "text of a message. If you only meant to mention it, give your answer again with the call described in words."
)
NO_TOOLS = "Your reply holds a tool call written as text. You have no tools, and it did not run. Answer in words."


def section(tag: str, body: str) -> str:
    """One labelled part of a prompt, or nothing if it would be empty."""
    return f"<{tag}>\n{body}\n</{tag}>" if body else ""


def json_for_section(data: dict[str, Any]) -> str:
    """One line of JSON with `<` escaped, so that no text in it can close the section's tag."""
    return json.dumps(data, ensure_ascii=False).replace("<", "\\u003c")


def paragraphs(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)


class Conversation:
    """A message history that every server accepts: valid JSON, unique call ids, and one result for each call."""

    def __init__(self, system: str, brief: Brief, started: datetime | None = None) -> None:
        if started:  # last, and without the time of day, so that a server can cache the prompt between runs
            given = f"The user's task was given on {started:%A, %Y-%m-%d}, in the time zone {started.tzinfo}."
            system = paragraphs(system, f'{given} Take that date as "today".')
        self.messages: list[Message] = [{"role": "system", "content": system}]
        self._ids: set[str] = set()
        self._results: dict[int, str] = {}
        """Each result that may yet be shortened, in full, by its place among the messages."""
        self._length_of_results = 0
        for task, answer in brief.history:
            self.messages += [{"role": "user", "content": task}, {"role": "assistant", "content": answer}]
        self.messages.append({"role": "user", "content": paragraphs(brief.task, brief.background)})

    def add_results(self, reply: Reply, results: Sequence[str]) -> None:
        calls = [_call_for_history(call, self._unique_id(call.id)) for call in reply.calls]
        self.messages.append({**reply.extra, "role": "assistant", "content": reply.text, "tool_calls": calls})
        for call, result in zip(calls, results, strict=True):
            self._results[len(self.messages)] = result
            self._length_of_results += len(result)
            self.messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        if self._length_of_results > ROOM_FOR_RESULTS:
            self._shorten_older_results()

    def correct(self, reply: Reply, correction: str) -> None:
        """Tell the model what was wrong with its reply."""
        if reply.calls:
            self.add_results(reply, [correction] * len(reply.calls))
        else:
            self.messages.append({**reply.extra, "role": "assistant", "content": reply.text.strip() or NO_REPLY})
            self.messages.append({"role": "user", "content": correction})

    def _unique_id(self, given: str) -> str:
        """A unique call id, the server's if possible: OpenRouter and LiteLLM find a call's thought signature by it."""
        if not given or given in self._ids:
            # Nine letters and digits: the one shape of id that all servers take.
            given = next(id for number in count(len(self._ids)) if (id := f"call{number:05}") not in self._ids)
        self._ids.add(given)
        return given

    def _shorten_older_results(self) -> None:
        """Some servers make room in a long prompt by silently dropping its start, which is the task."""
        room = ROOM_FOR_RESULTS
        for place, result in reversed(list(self._results.items())):
            shown = excerpt(result, max(room, SHORTEST_EXCERPT))
            self.messages[place] = self.messages[place] | {"content": shown}
            if room <= SHORTEST_EXCERPT:
                del self._results[place]
            room -= len(shown)


def _call_for_history(call: ProposedCall, id: str) -> Message:
    try:
        arguments = call.arguments if isinstance(canonical.loads(call.arguments), dict) else "{}"
    except canonical.Unreadable:
        arguments = "{}"
    name = "".join(char if char.isascii() and (char.isalnum() or char == "-") else "_" for char in call.name[:64])
    return {**call.extra, "id": id, "type": "function", "function": {"name": name or "unnamed", "arguments": arguments}}


def until_answered(
    agent: Pattern,
    context: Context,
    conversation: Conversation,
    offers: Sequence[dict[str, Any]],
    act: Callable[[Reply], list[str]],
) -> str:
    """Ask, act on the calls, and stop at an answer: text, or the JSON of the agent's `output`."""
    offers = [*offers, agent.output.offer] if agent.output else offers
    how_to_end = f"by calling `{FINAL_ANSWER}`" if agent.output else "in text"
    turns = empty_replies = written_calls = refusals = 0
    problem, must_call = "", False
    while True:
        context.limit(
            refusals, TRIES, f"{agent.name} gave no valid {FINAL_ANSWER} in {refusals} tries. The last time, {problem}."
        )
        context.limit(
            written_calls,
            TRIES,
            f"The model of {agent.name} wrote a tool call as text {written_calls} times in a row, and none of those "
            f"ran. {text_calls.PARSER_ADVICE}",
        )
        context.limit(turns, agent.max_turns, f"{agent.name} reached its limit of {agent.max_turns} turns (max_turns).")
        context.limit(
            empty_replies, TRIES, f"The model gave {agent.name} {empty_replies} empty replies. Check the model."
        )
        reply = context.ask(conversation.messages, offers, must_call=must_call)
        turns += 1
        is_prose = bool(agent.output and not reply.calls and reply.text.strip())
        ends_otherwise = is_prose and not text_calls.holds_call(reply.text, agent.callables())
        # Not from the start: a model that must call says nothing beside its calls, and reviewers read that.
        must_call = ends_otherwise
        if checked := check_final_answer(reply, context, agent.output, ends_otherwise=ends_otherwise):
            if checked.output:
                return checked.output
            refusals, problem = refusals + 1, checked.reason
            _refuse_answer(reply, checked.correction, conversation, act)
        elif reply.calls:
            written_calls = 0
            conversation.add_results(reply, act(reply))
        elif not reply.text.strip():
            empty_replies += 1
            conversation.correct(
                reply, f"Your reply was empty. Make the next call, or give your final answer {how_to_end}."
            )
        # An answer is an agent's last step, so text that has a step after it on record was corrected at the time.
        elif context.is_replaying() or text_calls.holds_call(reply.text, agent.callables()):
            written_calls += 1
            conversation.correct(reply, WRITTEN_CALL if offers else NO_TOOLS)
        else:
            return reply.text.strip()


def _refuse_answer(
    reply: Reply, correction: str, conversation: Conversation, act: Callable[[Reply], list[str]]
) -> None:
    """Tells the model why its final answer was refused. Any other calls in the same reply are made as usual."""
    if others := [call for call in reply.calls if call.name != FINAL_ANSWER]:
        results = iter(act(replace(reply, calls=others)))
        told = [correction if call.name == FINAL_ANSWER else next(results) for call in reply.calls]
        conversation.add_results(reply, told)
    else:
        conversation.correct(reply, correction)
