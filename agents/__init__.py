"""Sayso's authoring API. It can be imported without Django being set up."""

from agents.llm.config import model_is_configured
from agents.llm.interface import Model, ModelError, ModelUnavailable, Prompt, ProposedCall, Reply
from agents.llm.openai_model import OpenAIModel
from agents.patterns.agent import Agent
from agents.patterns.plan_execute import PlanExecute
from agents.patterns.program.agent import ProgramAgent
from agents.patterns.supervisor import Supervisor
from agents.registry import register
from agents.tools.call import ToolCall
from agents.tools.definition import tool
from agents.tools.errors import OutcomeUnknown
from agents.tools.images import Image
from agents.tools.mcp.server import MCPServer
from agents.tools.questions import ask_human
from agents.tools.serializers import register_serializer

__all__ = [
    "Agent",
    "Image",
    "MCPServer",
    "Model",
    "ModelError",
    "ModelUnavailable",
    "OpenAIModel",
    "OutcomeUnknown",
    "PlanExecute",
    "ProgramAgent",
    "Prompt",
    "ProposedCall",
    "Reply",
    "Supervisor",
    "ToolCall",
    "ask_human",
    "model_is_configured",
    "register",
    "register_serializer",
    "tool",
]
