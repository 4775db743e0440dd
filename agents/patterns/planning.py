"""Getting a plan, or a final response, out of a model that may not do as it is told."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field, StringConstraints

from agents.llm.interface import ProposedCall, Reply
from agents.patterns.context import Context, Note
from agents.patterns.conversation import Conversation
from agents.patterns.turns import TRIES
from agents.tools.errors import InvalidArguments
from agents.tools.signature import Signature

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


def plan(steps: Annotated[list[Text], Field(min_length=1, max_length=100)]) -> None:
    """Set the steps that are still to do, in order. Each is one complete instruction."""


def respond(response: Text) -> None:
    """End the work with the final answer: what was done, what was not, and why."""


PLAN, RESPOND = Signature(plan), Signature(respond)


def consult(context: Context, role: str, conversation: Conversation, choices: Sequence[Signature]) -> dict[str, Any]:
    """The arguments of whichever one of `choices` the model calls."""
    tries, problem = 0, ""
    while True:
        context.limit(tries, TRIES, f"The {role} gave no usable plan in {tries} tries. The last time, {problem}.")
        tries += 1
        reply = context.ask(conversation.messages, [choice.offer for choice in choices], role=role)
        try:
            return _read(reply, {choice.name: choice for choice in choices})
        except InvalidArguments as error:
            problem = context.note(Note.PLAN_REFUSED, reason=str(error))["reason"]
            names = " or ".join(f"`{choice.name}`" for choice in choices)
            conversation.correct(reply, f"That cannot be used: {problem}. Make exactly one call, to {names}.")


def _read(reply: Reply, choices: dict[str, Signature]) -> dict[str, Any]:
    calls = reply.calls or _written_as_text(reply.text)
    if len(calls) != 1:
        raise InvalidArguments(f"the reply held {len(calls) or 'no'} calls")
    if not (choice := choices.get(calls[0].name)):
        raise InvalidArguments(f"{calls[0].name[:100]!r} cannot be called here")
    return choice.load(choice.read(calls[0].arguments).text)


def _written_as_text(text: str) -> list[ProposedCall]:
    """Models without function calling write the arguments as their whole reply."""
    body = text.strip().removeprefix("```json").strip("`").strip()
    if not body.startswith("{"):
        return []
    return [ProposedCall(PLAN.name if '"steps"' in body else RESPOND.name, body)]
