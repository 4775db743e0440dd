"""The checks that come before Django starts."""

import os
import tempfile
from collections.abc import Callable
from importlib import import_module, metadata, util
from pathlib import Path
from urllib.parse import urlsplit

import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from hitl_project import environment
from hitl_project.doctor.findings import Finding, failed, note, ok
from hitl_project.environment import setting

OWN_ENVIRONMENT = "Install Sayso afresh in a virtual environment of its own."
READERS: dict[str, Callable[[], object]] = {
    "SAYSO_URL": lambda: environment.origin(setting("SAYSO_URL")),
    "SAYSO_LEASE_SECONDS": environment.lease_seconds,
    "SAYSO_REDIS_URL": environment.redis_url,
    "SAYSO_DATABASE_URL": lambda: environment.database(setting("SAYSO_DATABASE_URL"), Path()),
}


def package() -> Finding:
    if any(metadata.distributions(name="openai-agents")):
        return failed(f"The OpenAI Agents SDK is installed here, and it too has a package `agents`. {OWN_ENVIRONMENT}")
    spec = util.find_spec("agents")
    ours = Path(__file__).resolve().parents[2] / "agents"
    found = Path(spec.origin).resolve() if spec and spec.origin else None
    if found != ours / "__init__.py":
        return failed(f"`import agents` finds {found or 'nothing'}, not Sayso's. Rename that. Else: {OWN_ENVIRONMENT}")
    return ok(f"`agents` is Sayso's, at {ours}.")


def dotenv() -> Finding:
    path = Path.cwd() / ".env"
    environment.load_dotenv(path)
    return ok(f"Read {path}." if path.is_file() else f"There is no {path}, so only the environment counts.")


def wrong_settings() -> dict[str, str]:
    """What is wrong with each. Starting would stop at the first."""
    return {name: fault for name in READERS if setting(name) and (fault := _fault(name))}


def _fault(name: str) -> str | None:
    try:
        if name.endswith("_URL"):
            _ = urlsplit(setting(name)).port
        READERS[name]()
    except ImproperlyConfigured as error:
        return str(error)
    except ValueError:  # its text may hold a part of the password
        return f"{name} cannot be read as a URL. Check its port, and percent-encode any / ? # [ ] in its password."
    return None


def data_path() -> Path:
    return Path(setting("SAYSO_DATA_DIR", "data")).expanduser().resolve()


def data_folder() -> Finding:
    path = data_path()
    nearest = next(place for place in (path, *path.parents) if place.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        return failed(f"{nearest} is not a folder that this user can write to. Change that, or SAYSO_DATA_DIR.")
    if nearest != path:
        return note(f"{path} does not exist yet. `sayso serve` makes it.")
    if closed := [file.name for file in sorted(path.iterdir()) if not os.access(file, os.R_OK)]:
        return failed(f"This user cannot read {', '.join(closed)} in {path}. Change the owner, or run as that user.")
    return ok(f"{path} can be written to.")


def start_django(*, without: list[str]) -> Finding:
    """With the defaults in place of wrong settings, and no agents yet, so that neither hides the other checks."""
    folder = data_path()
    os.environ.update(dict.fromkeys(without, ""))
    # Reading the settings makes the data folder and its keys, perhaps as the wrong user. So they get one to throw away.
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SAYSO_DATA_DIR"] = scratch
        sources, settings.SAYSO_AGENTS = settings.SAYSO_AGENTS, []
    settings.SAYSO_DATA_DIR, os.environ["SAYSO_DATA_DIR"] = folder, str(folder)
    database = environment.database(setting("SAYSO_DATABASE_URL"), folder)
    database["OPTIONS"].pop("pool", None)  # a pool hides why a connection failed
    settings.DATABASES["default"].update(database)
    django.setup()
    import_module("hitl_project.doctor.model_checks")  # fails here if `agents` is another project's
    settings.SAYSO_AGENTS = sources
    return note("The rest can be used.") if without else ok(f"Sayso's address is {settings.SAYSO_URL}.")
