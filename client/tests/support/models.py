"""For each library, a model that asks for some refunds and then answers with what it was told of them."""

import json
import uuid

from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

REFUND = {"order": "A-1001", "amount": "49.90"}
OTHER = {"order": "A-1002", "amount": "5.00"}


def langchain_model(*calls):
    class Model(BaseChatModel):
        _llm_type = "scripted"

        def bind_tools(self, tools, **_):
            return self

        def _generate(self, messages, *_, **__):
            told = [message.text for message in messages if isinstance(message, ToolMessage)]
            asks = [{"name": "refund", "args": each, "id": f"call_{n}"} for n, each in enumerate(calls)]
            message = AIMessage("\n".join(told)) if told else AIMessage("", tool_calls=asks)
            return ChatResult(generations=[ChatGeneration(message=message)])

    return Model()


def openai_model(*calls, call_id=None):
    def respond(call):
        told = [item["output"] for item in call.input if item.get("type") == "function_call_output"]
        asks = [function_call("refund", each, call_id=call_id or uuid.uuid4().hex) for each in calls]
        texts = [each if isinstance(each, str) else json.dumps(each) for each in told]
        return [assistant_message("\n".join(texts))] if told else asks

    return ScriptedModel([ModelStep.respond(respond)] * 6)


def pydantic_model(*calls):
    def respond(messages, _):
        if len(messages) == 1:
            return ModelResponse([ToolCallPart("refund", each, f"call_{n}") for n, each in enumerate(calls)])
        return ModelResponse([TextPart("\n".join(str(part.content) for part in messages[-1].parts))])

    return FunctionModel(respond)
