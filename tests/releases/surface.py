"""What programs can depend on, as lines of text. A later release may add lines, and must keep every one."""

import inspect
import re
from argparse import _SubParsersAction
from importlib import import_module
from pathlib import Path

from django.core.management import get_commands, load_command_class

from agents.patterns.base import Pattern

MODULES = ["agents", "agents.stepwise", "agents.testing"]
ROOT = Path(__file__).parents[2]


def python_names():
    for module in map(import_module, MODULES):
        for name in module.__all__:
            yield from _described(f"{module.__name__}.{name}", getattr(module, name))


def commands():
    for name, app in get_commands().items():
        if app.startswith(("hitl_project", "agents", "approvals")):
            yield from _flags(f"sayso {name}", load_command_class(app, name).create_parser("sayso", name))


def settings():
    tables = "".join((ROOT / "docs" / page).read_text() for page in ("settings.md", "models.md"))
    return re.findall(r"`((?:SAYSO|OPENAI|ARK|MODEL|EMAIL)_[A-Z_]+)", tables)


def routes(document):
    """Of an OpenAPI document: each route with its parameters, statuses, fields and their values."""
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            route = f"{method.upper()} {path}"
            yield from (f"{route} takes {each['name']}" for each in operation.get("parameters", []))
            for place, body in {"body": operation.get("requestBody", {}), **operation["responses"]}.items():
                for content in body.get("content", {}).values():
                    yield from _fields(f"{route} {place}", content["schema"], document["components"]["schemas"])


def names():
    return sorted({*python_names(), *commands(), *settings()})


def _described(name, thing):
    yield name
    if inspect.isclass(thing):
        yield from (f"{name}.{member}" for member in _members(thing) if not member.startswith("_"))
    if inspect.isfunction(function := thing.__init__ if inspect.isclass(thing) else thing):
        for position, parameter in enumerate(inspect.signature(function).parameters.values()):
            if parameter.kind is parameter.VAR_KEYWORD:
                options = getattr(parameter.annotation, "__args__", [object])[0]
                yield from (f"{name}({option}=)" for option in getattr(options, "__annotations__", ()))
            elif parameter.name != "self":
                place = "=" if parameter.kind is parameter.KEYWORD_ONLY else f" at {position}"
                yield f"{name}({parameter.name}{place})"


def _members(kind):
    """Those of a pattern are for the engine alone, and a base class of a library answers for its own."""
    if issubclass(kind, Pattern):
        return set()
    ours = [each for each in kind.__mro__ if each.__module__.startswith(("agents", "approvals"))]
    named = {member for each in ours for member in (*vars(each), *inspect.get_annotations(each))}
    return named - {"model_config"}


def _flags(command, parser):
    yield command
    for action in parser._actions:
        if isinstance(action, _SubParsersAction):
            for name, part in action.choices.items():
                yield from _flags(f"{command} {name}", part)
        elif action.help != "==SUPPRESS==" and action.dest != "help":
            yield from (f"{command} {flag}" for flag in action.option_strings or [action.dest.upper()])


def _fields(where, schema, named):
    schema = named[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
    yield from (f"{where} is {value}" for value in schema.get("enum") or [schema.get("type", "anything")])
    for option in schema.get("anyOf", []):
        yield from _fields(where, option, named)
    if "items" in schema:
        yield from _fields(f"{where}[]", schema["items"], named)
    for field, inner in schema.get("properties", {}).items():
        yield from _fields(f"{where}.{field}", inner, named)
