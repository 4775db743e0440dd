"""public_names.txt holds what has been released. Lines may be added, and never removed."""

import inspect
from importlib import import_module
from pathlib import Path

MODULES = ["sayso_client", "sayso_client.langchain", "sayso_client.openai_agents", "sayso_client.pydantic_ai"]


def described(name, thing):
    yield name
    if inspect.isclass(thing):
        members = dict.fromkeys(inspect.get_annotations(thing)) | dict(vars(thing))
        for member, value in members.items():
            if member == "__init__" or not member.startswith(("_", "model_")):
                yield from described(f"{name}.{member}", value)
    elif inspect.isfunction(thing):
        for position, parameter in enumerate(inspect.signature(thing).parameters.values()):
            place = "=" if parameter.kind is parameter.KEYWORD_ONLY else f" at {position}"
            if parameter.name != "self":
                yield f"{name}({parameter.name}{place})"


def public_names():
    for module in map(import_module, MODULES):
        for name in module.__all__:
            yield from described(f"{module.__name__}.{name}", getattr(module, name))


def test_every_released_name_and_argument_remains():
    assert set(Path(__file__).with_name("public_names.txt").read_text().splitlines()) - set(public_names()) == set()
