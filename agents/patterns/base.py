"""`Pattern`, the base class of every agent, and the options that all agents take."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from typing import Self, TypedDict, TypeVar, Unpack

from pydantic import BaseModel

from agents.llm.interface import Message, Model
from agents.patterns.context import Brief, Context
from agents.patterns.output import FINAL_ANSWER, Output
from agents.tools.definition import NAME, AnyTool, Tool
from agents.tools.errors import DefinitionError
from agents.tools.mcp.server import MCPServer

Named = TypeVar("Named", AnyTool, MCPServer, "Pattern")


class Options(TypedDict, total=False):
    description: str
    instructions: str
    model: Model | str | None
    prepare_messages: Callable[[list[Message]], list[Message]] | None
    samples: Sequence[str]
    max_turns: int
    max_depth: int
    max_tokens: int
    max_seconds: float


class Pattern(ABC):
    """A way of working on a task. It keeps no state: to resume, `run` is called again from the top."""

    def __init__(self, name: str, **options: Unpack[Options]) -> None:
        if not isinstance(name, str) or not NAME.fullmatch(name):
            raise DefinitionError(f"An agent needs a name of at most 64 ASCII letters, digits, _ or -, not {name!r}.")
        self.name = name
        if unknown := options.keys() - Options.__annotations__.keys():
            raise DefinitionError(f"{type(self).__name__} {name!r} has no option {min(unknown)!r}.")
        self.description = options.get("description", "")
        self.instructions = options.get("instructions", "")
        self.model = options.get("model")
        self.prepare_messages = options.get("prepare_messages")
        self.samples = options.get("samples", ())
        self.max_turns = options.get("max_turns", 25)
        self.run_limits: dict[str, float] = {}
        for option, value in options.items():
            if option.startswith("max_"):
                limit = self._positive(option, value)
                if option != "max_turns":
                    self.run_limits[option] = limit
        self._check_options()
        self.tools: dict[str, AnyTool] = {}
        self.servers: dict[str, MCPServer] = {}
        self.members: dict[str, Pattern] = {}
        self.output: Output | None = None

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    @abstractmethod
    def run(self, context: Context, brief: Brief) -> str: ...

    def walk(self) -> Iterator["Pattern"]:
        """This agent and every agent below it."""
        yield self
        for member in self.members.values():
            yield from member.walk()

    def with_tools(self, tools: Iterable[AnyTool]) -> Self:
        """A copy for one run, which has these tools in place of the servers that listed them."""
        agent = copy(self)
        agent.tools, agent.servers = self.tools | {tool.name: tool for tool in tools}, {}
        return agent

    def callables(self) -> dict[str, list[str]]:
        """Every name that its model may have heard of and try to call, with the names of the parameters."""
        below = list(self.walk())
        members = {name: ["task"] for agent in below for name in agent.members}
        members |= {FINAL_ANSWER: self.output.fields} if self.output else {}
        return members | {name: list(tool.signature.annotations) for each in below for name, tool in each.tools.items()}

    def check(self) -> None:
        """Raise DefinitionError for what could not be known until every type was defined."""
        for tool in self.tools.values():
            _ = tool.fingerprint

    def _check_options(self) -> None:
        for option, fits, expected in (
            ("description", isinstance(self.description, str), "a string"),
            ("instructions", isinstance(self.instructions, str), "a string"),
            ("model", isinstance(self.model, Model | str | None), "a model's name or an instance of agents.Model"),
            ("prepare_messages", self.prepare_messages is None or callable(self.prepare_messages), "a function"),
            ("samples", isinstance(self.samples, list | tuple), "a list of tasks"),
        ):
            if not fits:
                raise DefinitionError(f"`{option}` of agent {self.name!r} must be {expected}.")

    def _take_output(self, output: type[BaseModel] | None) -> None:
        self.output = None if output is None else Output(output, self.name)
        if self.output and FINAL_ANSWER in self.tools:
            raise DefinitionError(f"Agent {self.name!r} gives its `output` with {FINAL_ANSWER}. Rename that tool.")

    def _positive(self, option: str, value: object) -> float:
        if not isinstance(value, int | float) or not value > 0:
            raise DefinitionError(f"`{option}` of agent {self.name!r} must be a number above zero, not {value!r}.")
        return value

    def _take_tools(self, tools: Iterable[AnyTool | MCPServer]) -> None:
        if not isinstance(tools, Iterable):
            raise DefinitionError(f"`tools` of agent {self.name!r} must be a list.")
        given = list(tools)
        own = [each for each in given if not isinstance(each, MCPServer)]
        servers = [each for each in given if isinstance(each, MCPServer)]
        self.tools = self._by_name("tools", own, Tool, "decorate it with @tool, outermost if it has other decorators")
        self.servers = self._by_name("MCP servers", servers, MCPServer, "")

    def _by_name(self, option: str, items: Iterable[Named], kind: type, advice: str) -> dict[str, Named]:
        if not isinstance(items, Iterable):
            raise DefinitionError(f"`{option}` of agent {self.name!r} must be a list.")
        found: dict[str, Named] = {}
        for item in items:
            if not issubclass(type(item), kind):  # a decorator's proxy passes isinstance, and would never be called
                label = getattr(item, "__name__", item)
                raise DefinitionError(f"{label!r} cannot be among the {option} of agent {self.name!r}: {advice}.")
            if item.name in found:
                how = " For a functools.partial, set its `__name__` before you call tool()." if kind is Tool else ""
                raise DefinitionError(f"Agent {self.name!r} has two {option} named {item.name!r}. Rename one.{how}")
            found[item.name] = item
        return found
