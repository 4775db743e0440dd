"""A typed result: an agent that has `output=` ends its work by calling `final_answer` with that type's fields."""

import json
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, PydanticUserError, ValidationError

from agents.llm.interface import Reply
from agents.patterns.context import Context, Note
from agents.tools import arguments
from agents.tools.errors import DefinitionError, InvalidArguments, describe
from agents.tools.signature import portable
from approvals.core import canonical
from approvals.core.text import excerpt

FINAL_ANSWER = "final_answer"
DESCRIPTION = "End your work with its result. Call it alone, once nothing is left to do. Text cannot end the work."
MAX_PROBLEMS = 10


class Output:
    """The type of an agent's result: the function that its model is offered, and the reading of what it sends."""

    def __init__(self, kind: type[BaseModel], agent: str) -> None:
        where = f"`output` of agent {agent!r}"
        if not (isinstance(kind, type) and issubclass(kind, BaseModel)):
            raise DefinitionError(f"{where} must be a subclass of pydantic.BaseModel, not {kind!r}.")
        try:
            schema = portable(kind.model_json_schema())
            canonical.dumps(schema)
        except (PydanticUserError, ValueError) as error:
            raise DefinitionError(f"{where} has no JSON Schema, so no model could be asked for it: {error}") from error
        if "properties" not in schema:
            raise DefinitionError(f"{where} must have fields. Put a list or a single value into one.")
        self.type, self.fields = kind, list(schema["properties"])
        self.offer: dict[str, Any] = {"name": FINAL_ANSWER, "description": DESCRIPTION, "parameters": schema}

    def read(self, text: str) -> str:
        """The validated result as JSON, with its defaults filled in. It runs the author's validators."""
        sent = arguments.parse(text)
        try:
            # Written out again, a number that no float can hold is a string, so a Decimal gets every digit.
            result = self.type.model_validate_json(canonical.dumps_in_order(sent))
            stored = json.dumps(result.model_dump(mode="json", by_alias=True), ensure_ascii=False, allow_nan=False)
        except ValidationError as error:
            problems = ((".".join(map(str, each["loc"])), each["msg"]) for each in error.errors()[:MAX_PROBLEMS])
            raise InvalidArguments("; ".join(f"{at}: {why}" if at else why for at, why in problems)) from None
        except Exception as error:
            raise InvalidArguments(f"validation failed with {describe(error)}") from error
        arguments.refuse_booleans_as_numbers(sent, arguments.parse(stored))
        return stored


@dataclass(frozen=True)
class AnswerCheck:
    output: str = ""
    """The result as JSON, if it was accepted."""
    reason: str = ""

    @property
    def correction(self) -> str:
        return f"Your answer was not accepted: {self.reason}. End your work with one valid call to `{FINAL_ANSWER}`."


def check_final_answer(
    reply: Reply, context: Context, output: Output | None, *, ends_otherwise: bool
) -> AnswerCheck | None:
    """Accepts or refuses a reply that calls `final_answer`, or that tries to end in another way. None for the rest.

    What is on record wins, so `output=` can be added, changed or removed while a run waits.
    """
    for kind in (Note.OUTPUT_ACCEPTED, Note.OUTPUT_REFUSED):
        if context.recorded(kind):
            return AnswerCheck(**context.note(kind))
    answers = {call.arguments for call in reply.calls if call.name == FINAL_ANSWER}
    if not output or not (answers or ends_otherwise) or context.is_replaying():
        return None
    try:
        if not answers:
            raise InvalidArguments(f"it was not a call to {FINAL_ANSWER}")
        if len(answers) > 1 or any(call.name != FINAL_ANSWER for call in reply.calls):
            raise InvalidArguments("it came with other calls, so it was written before their results")
        context.before_user_code(f"the validation of {output.type.__name__}")
        return AnswerCheck(**context.note(Note.OUTPUT_ACCEPTED, output=output.read(answers.pop())))
    except InvalidArguments as error:
        return AnswerCheck(**context.note(Note.OUTPUT_REFUSED, reason=excerpt(str(error), 2000)))
