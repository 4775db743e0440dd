"""The agents that this process can start."""

import importlib
import importlib.util
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from agents.patterns.base import Pattern
from agents.tools.errors import DefinitionError

AnyPattern = TypeVar("AnyPattern", bound=Pattern)

OUR_PACKAGES = ("agents", "approvals", "hitl_project")

registered: dict[str, Pattern] = {}


def register(agent: AnyPattern) -> AnyPattern:
    """Make an agent startable by its name, once it and everything below it is checked."""
    if not isinstance(agent, Pattern):
        raise DefinitionError(f"register() takes an agent, such as Agent('name', tools=[...]), not {agent!r}.")
    if registered.get(agent.name, agent) is not agent:
        raise DefinitionError(f"Two agents are registered as {agent.name!r}. Rename one.")
    for pattern in agent.walk():
        pattern.check()
    registered[agent.name] = agent
    return agent


def along(path: Sequence[str]) -> list[Pattern]:
    """The agents that a step's path names, from the top down. Empty if this process no longer has them all."""
    agents = [registered.get(path[0])]
    for name in path[1:]:
        if agents[-1] and agents[-1].members:  # below that, the path names a role such as Executor
            agents.append(agents[-1].members.get(name))
    return list(filter(None, agents)) if agents[-1] else []


def notices() -> list[str]:
    """The `notice` of each model that a registered agent uses."""
    models = (pattern.model for agent in registered.values() for pattern in agent.walk())
    return sorted({model.notice for model in models if model and not isinstance(model, str) and model.notice})


def load(sources: Iterable[str]) -> None:
    """Import the modules and files that SAYSO_AGENTS lists."""
    for source in sources:
        try:
            if source.endswith(".py"):
                _load_file(Path(source).expanduser().resolve())
            else:
                _refuse_hidden_module(source, Path.cwd())
                _load_module(source)
        except ImportError as error:  # the user's code imports a module of its own, and gets one of ours
            for folder in (Path.cwd(), Path(source).expanduser().resolve().parent):
                _refuse_hidden_module(error.name or "", folder)
            raise


def _refuse_hidden_module(name: str, folder: Path) -> None:
    """Python has one module of each name, and Sayso's packages are imported before anything of the user's."""
    package = name.partition(".")[0]
    if package not in OUR_PACKAGES or (folder / package).resolve() == Path(__file__).resolve().parents[1] / package:
        return
    path = Path(*name.split("."))
    if found := next((each for each in (path.with_suffix(".py"), path) if (folder / each).exists()), None):
        raise DefinitionError(
            f"Your {found} cannot be imported as {name!r}, because Sayso has a package named {package!r} too. "
            f"Rename yours, for example to 'my_{package}', in SAYSO_AGENTS and in your imports. Or list files by "
            f"path, as in SAYSO_AGENTS={package}/FILE.py, and have them import their neighbours without '{package}.'."
        )


def _load_module(name: str) -> None:
    _search_in(Path.cwd())
    try:
        importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        raise DefinitionError(f"SAYSO_AGENTS lists {name!r}, which is neither a module nor a .py file.") from None


def _load_file(path: Path) -> None:
    if not path.is_file():
        raise DefinitionError(f"SAYSO_AGENTS lists {path}, and there is no such file.")
    _search_in(path.parent)
    # Under its own name where that is free, so that a neighbour who imports it does not register its agents again.
    found = importlib.util.find_spec(path.stem) if path.stem.isidentifier() else None
    if found and found.origin and Path(found.origin).resolve() == path:
        importlib.import_module(path.stem)
        return
    spec = importlib.util.spec_from_file_location(f"sayso_agents_{len(sys.modules)}", path)
    assert spec is not None
    assert spec.loader is not None
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])


def _search_in(folder: Path) -> None:
    # Last, so that a user's own agents.py or email.py hides nothing.
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
