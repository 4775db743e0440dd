"""`@tool`: a typed function, with what the gate must know about it."""

import dataclasses
import functools
import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from string import Formatter
from typing import (
    Annotated,
    Any,
    Generic,
    ParamSpec,
    TypedDict,
    TypeVar,
    Unpack,
    get_args,
    get_origin,
    get_type_hints,
    overload,
)

from pydantic import BaseModel, PydanticUserError, TypeAdapter

from agents.tools import callables
from agents.tools.errors import DefinitionError
from agents.tools.serializers import for_pydantic
from agents.tools.signature import Schema, Signature
from approvals.core.text import MAX_HEADLINE, clipped, headline

P = ParamSpec("P")
R = TypeVar("R")
Hook = Callable[..., Any]

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
"""What model servers accept as a function's name; agents' names follow it too."""
_SAMPLES: dict[Any, object] = {int: 1, float: 1.0, Decimal: Decimal(1), str: "", date: date.min}


class Options(TypedDict, total=False):
    read_only: bool
    approval: bool
    idempotent: bool
    summary: str
    guard: Hook
    preview: Hook
    details: Hook
    version: str | int
    timeout: float


@dataclass(eq=False)
class Tool(Generic[P, R]):
    function: Callable[P, R]
    read_only: bool = False
    approval: bool | None = None
    idempotent: bool = False
    summary: str | None = None
    guard: Hook | None = None
    preview: Hook | None = None
    details: Hook | None = None
    version: str | int = ""
    timeout: float | None = None
    schemas: tuple[Schema, Schema] | None = dataclasses.field(default=None, init=False)
    """The JSON Schemas of its arguments and its result, if it has no annotations."""
    credentials: Mapping[str, str] | None = dataclasses.field(default=None, init=False, repr=False)
    """Its MCP server's credentials, which are masked in its results."""

    def __post_init__(self) -> None:
        functools.update_wrapper(self, self.function, updated=())
        if not callable(self.function) and not self.is_unbound:
            raise DefinitionError(f"@tool takes a function, not {self.function!r}. Give options by name.")
        self.name = callables.name_of(self.function)
        if not NAME.fullmatch(self.name):
            raise DefinitionError(f"A tool needs a name of at most 64 ASCII letters, digits or _, not {self.name!r}.")
        self._check_options()
        if not self.is_unbound:
            self._check_parameters()

    def __get__(self, instance: object, owner: type | None = None) -> "AnyTool":
        """A method that is a tool is bound like any other, and so are those of its hooks that take `self`."""
        if not self.is_unbound or (instance is None and not isinstance(self.function, classmethod)):
            return self
        methods: dict[str, Any] = {"function": self.function, **self.hooks}
        bound = {name: each.__get__(instance, owner) for name, each in methods.items() if _is_unbound(each)}
        return replace(self, **bound)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    @property
    def is_unbound(self) -> bool:
        return _is_unbound(self.function)

    @property
    def needs_approval(self) -> bool:
        """Whether a call needs approval if no rule applies."""
        return not self.read_only if self.approval is None else self.approval

    @property
    def repeatable(self) -> bool:
        return self.read_only or self.idempotent

    @property
    def hooks(self) -> dict[str, Hook]:
        named = {"guard": self.guard, "preview": self.preview, "details": self.details}
        return {name: hook for name, hook in named.items() if hook is not None}

    @functools.cached_property
    def signature(self) -> Signature:
        """Built on registration, so that types and their serialisers may be defined after the tool."""
        if self.is_unbound:
            raise DefinitionError(
                f"Tool {self.name!r} is a method. Take it from an instance of its class: tools=[instance.{self.name}]."
            )
        signature = Signature(self.function)
        if self.summary is not None:
            _check_summary(self.summary, self.name, signature.annotations)
        return signature

    @functools.cached_property
    def fingerprint(self) -> str:
        return self.signature.fingerprint(str(self.version))

    @functools.cached_property
    def returns(self) -> TypeAdapter[Any] | None:
        """None if the result's type is one that neither pydantic nor a registered serialiser covers."""
        try:
            return TypeAdapter(for_pydantic(self.signature.returns))
        except PydanticUserError:
            return None

    def _check_options(self) -> None:
        # A truthy string here would quietly switch the gate off.
        flags = {"read_only": self.read_only, "idempotent": self.idempotent, "approval": self.needs_approval}
        for option, value in flags.items():
            if not isinstance(value, bool):
                raise DefinitionError(f"`{option}` of tool {self.name!r} must be True or False, not {value!r}.")
        if not isinstance(self.summary, str | None):
            raise DefinitionError(f"The summary of tool {self.name!r} must be a string such as 'Refund {{amount}}'.")
        if self.timeout is not None and not (isinstance(self.timeout, int | float) and 0 < self.timeout <= 604_800):
            raise DefinitionError(
                f"The timeout of tool {self.name!r} must be in seconds, above zero and at most a week."
            )
        if inspect.isgeneratorfunction(self.function) or inspect.isasyncgenfunction(self.function):
            raise DefinitionError(f"Tool {self.name!r} is a generator, so calling it does nothing. Return a list.")
        layers = callables.layers(self.function)
        if any(callables.is_made_by(layer, "contextmanager", "asynccontextmanager") for layer in layers):
            raise DefinitionError(
                f"Tool {self.name!r} is a context manager, so calling it does nothing. "
                "Make a tool of a function that enters it."
            )

    def _check_parameters(self) -> None:
        parameters = callables.parameters_of(self.function)
        for name, parameter in parameters.items():
            if parameter.kind in callables.VARIADIC:
                raise DefinitionError(
                    f"Parameter {name!r} of tool {self.name!r} takes any number of arguments. Take one list or dict "
                    "instead. If it belongs to a decorator's wrapper, put @functools.wraps on that."
                )
            if parameter.annotation is parameter.empty:
                raise DefinitionError(f"Parameter {name!r} of tool {self.name!r} needs a type, as in `{name}: str`.")
        for role, hook in self.hooks.items():
            if not callable(hook):
                raise DefinitionError(f"The {role} of tool {self.name!r} must be a function.")
            for name, parameter in callables.parameters_of(hook).items():
                optional = parameter.kind is parameter.VAR_KEYWORD or parameter.default is not parameter.empty
                if name not in parameters and not optional:
                    raise DefinitionError(
                        f"The {role} of tool {self.name!r} takes {name!r}, but the tool has only: "
                        f"{', '.join(parameters) or 'no parameters'}."
                    )


AnyTool = Tool[..., Any]


def _is_unbound(function: Any) -> bool:
    """Whether it is a method as its class's body has it."""
    if isinstance(function, classmethod):
        return True
    if not inspect.isfunction(function) or function.__qualname__.split(".")[-2:-1] in ([], ["<locals>"]):
        return False
    return next(iter(callables.parameters_of(function)), "") in ("self", "cls")


@overload
def tool(function: Callable[P, R], /, **options: Unpack[Options]) -> Tool[P, R]: ...
@overload
def tool(**options: Unpack[Options]) -> Callable[[Callable[P, R]], Tool[P, R]]: ...
def tool(function: Any = None, /, **options: Unpack[Options]) -> Any:
    """Offer a typed function to models. Unless it is `read_only` or says `approval=False`, a person approves it."""
    if unknown := options.keys() - Options.__annotations__.keys():
        raise DefinitionError(f"@tool has no option {min(unknown)!r}. It has: {', '.join(Options.__annotations__)}.")
    if function is None:
        return lambda function: Tool(function, **options)
    return Tool(function, **options)


def _check_summary(template: str, tool: str, annotations: Mapping[str, Any]) -> None:
    try:
        for _, field, spec, conversion in Formatter().parse(template):
            if field is None:
                continue
            annotation = _type_of(field, annotations)
            if conversion:
                Formatter().convert_field("", conversion)
                annotation = str
            if spec and "{" not in spec and annotation in _SAMPLES:
                format(_SAMPLES[annotation], spec)
    except ValueError as error:
        raise DefinitionError(f"The summary of tool {tool!r}, {template!r}, is wrong: {error}.") from None


def render_summary(template: str | None, tool: str, arguments: Mapping[str, Any]) -> str:
    """The headline of a request, built by our code from the stored arguments."""
    try:
        return clipped(template.format_map(arguments), MAX_HEADLINE) if template else headline(tool, arguments)
    except Exception:  # such as None for `{amount:,}`; the arguments are shown whole below the headline anyway
        return headline(tool, arguments)


def _type_of(field: str, annotations: Mapping[str, Any]) -> Any:
    """The type that `order.total` names, or None once the path leaves what can be known before a call."""
    path, indexed, _ = field.partition("[")
    known: Mapping[str, Any] | None = annotations
    annotation = None
    for name in path.split("."):
        if known is None:
            return None
        if name not in known:
            raise ValueError(f"{{{field}}} names none of {', '.join(known) or 'its parameters'}")
        annotation = get_args(known[name])[0] if get_origin(known[name]) is Annotated else known[name]
        known = _attributes(annotation)
    return None if indexed else annotation


def _attributes(annotation: Any) -> dict[str, Any] | None:
    if not isinstance(annotation, type):
        return None
    properties = {name: Any for name, value in vars(annotation).items() if isinstance(value, property)}
    if issubclass(annotation, BaseModel):
        return {name: field.annotation for name, field in annotation.model_fields.items()} | properties
    return get_type_hints(annotation) | properties if dataclasses.is_dataclass(annotation) else None
