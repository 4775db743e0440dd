"""A message history that every server accepts: valid JSON, unique call ids, and one result for each call."""

from collections.abc import Sequence

from agents.llm.interface import Message, ProposedCall, Reply
from agents.patterns.context import Brief
from approvals import canonical


def section(tag: str, body: str) -> str:
    """One labelled part of a prompt, or nothing if it would be empty."""
    return f"<{tag}>\n{body}\n</{tag}>" if body else ""


def paragraphs(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)


class Conversation:
    def __init__(self, system: str, brief: Brief) -> None:
        self.messages: list[Message] = [{"role": "system", "content": system}]
        self._calls = 0
        for task, answer in brief.history:
            self.messages += [{"role": "user", "content": task}, {"role": "assistant", "content": answer}]
        self.messages.append({"role": "user", "content": paragraphs(brief.task, brief.background)})

    def add_results(self, reply: Reply, results: Sequence[str]) -> None:
        # Nine letters and digits: the one shape of id that all servers take.
        ids = [f"call{self._calls + index:05}" for index in range(len(reply.calls))]
        self._calls += len(ids)
        calls = [_replayed(call, id) for call, id in zip(reply.calls, ids, strict=True)]
        self.messages.append({**reply.extra, "role": "assistant", "content": reply.text, "tool_calls": calls})
        self.messages += [
            {"role": "tool", "tool_call_id": id, "content": result} for id, result in zip(ids, results, strict=True)
        ]

    def correct(self, reply: Reply, correction: str) -> None:
        """Tell the model what was wrong with its reply."""
        if reply.calls:
            self.add_results(reply, [correction] * len(reply.calls))
        else:
            self.messages.append({**reply.extra, "role": "assistant", "content": reply.text.strip() or "(no reply)"})
            self.messages.append({"role": "user", "content": correction})


def _replayed(call: ProposedCall, id: str) -> Message:
    try:
        arguments = call.arguments if isinstance(canonical.loads(call.arguments), dict) else "{}"
    except canonical.Unreadable:
        arguments = "{}"
    name = "".join(char if char.isascii() and (char.isalnum() or char == "-") else "_" for char in call.name[:64])
    return {**call.extra, "id": id, "type": "function", "function": {"name": name or "unnamed", "arguments": arguments}}
