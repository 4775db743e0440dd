"""Which server to ask, from the environment and from what a model was given in code."""

import os
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from agents.llm.interface import ModelError

OPENAI_URL = "https://api.openai.com/v1"
ARK_URL = "https://ark.cn-beijing.volces.com/api/v3"
OPENAI_SETTINGS = ("OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENAI_MODEL", "OPENAI_API_VERSION")
ARK_SETTINGS = ("ARK_API_KEY", "ARK_BASE_URL", "ARK_MODEL")
YES = ("true", "1", "yes", "on")
NO = ("false", "0", "no", "off", "")

NO_MODEL = (
    "No model is connected. Set OPENAI_API_KEY and OPENAI_MODEL, in the environment or in .env, and OPENAI_BASE_URL "
    "for a server other than OpenAI's. For Azure add OPENAI_BY_AZURE=true and OPENAI_API_VERSION; for Volcengine ARK "
    "set MODEL_TYPE=ark, ARK_API_KEY and ARK_MODEL."
)


@dataclass(frozen=True)
class Setting:
    """A value with the name that the user knows it by, so that an error can say what to change."""

    name: str
    value: str = field(repr=False)

    def require(self, advice: str) -> None:
        if not self.value:
            raise ModelError(f"{self.name} is not set. {advice}")


@dataclass(frozen=True)
class Server:
    url: Setting
    key: Setting
    model: Setting
    azure_version: str | None = None


def model_is_configured() -> bool:
    """Whether someone has begun to connect a model. A broken attempt counts, so that it is reported."""
    settings = ("MODEL_TYPE", *OPENAI_SETTINGS, *ARK_SETTINGS)
    return any(map(_read, settings)) or _read("OPENAI_BY_AZURE").lower() not in NO


def default_name() -> str:
    return _read("ARK_MODEL" if _read("MODEL_TYPE").lower() == "ark" else "OPENAI_MODEL")


def find_server(name: str | None = None, base_url: str | None = None, api_key: str | None = None) -> Server:
    if base_url is not None:
        # The environment's key belongs to the environment's server, and is never sent to another.
        model = _given("model", name) if name else Setting(f"{_prefix()}_MODEL", default_name())
        return _checked(_given("base_url", base_url), _given("api_key", api_key), model)
    if not model_is_configured() and not api_key:
        raise ModelError(NO_MODEL)
    prefix = _prefix()
    url = _setting(f"{prefix}_BASE_URL")
    key = _given("api_key", api_key) if api_key else _setting(f"{prefix}_API_KEY")
    model = _given("model", name) if name else _setting(f"{prefix}_MODEL")
    if prefix == "ARK":
        key.require("MODEL_TYPE=ark needs it.")
        return _checked(Setting(url.name, url.value or ARK_URL), key, model)
    return _azure(url, key, model) if _by_azure() else _compatible(url, key, model)


def _compatible(url: Setting, key: Setting, model: Setting) -> Server:
    if not (url.value or key.value) and any(map(_read, ARK_SETTINGS)):
        raise ModelError("The ARK_ settings are read only with MODEL_TYPE=ark. Set that, or set OPENAI_API_KEY.")
    if not url.value:
        key.require("Set it, or set OPENAI_BASE_URL to a server that needs no key.")
    return _checked(Setting(url.name, url.value or OPENAI_URL), key, model)


def _azure(url: Setting, key: Setting, model: Setting) -> Server:
    url.require("With OPENAI_BY_AZURE it is your resource's endpoint: https://NAME.openai.azure.com.")
    key.require("OPENAI_BY_AZURE needs it.")
    model.require("With OPENAI_BY_AZURE it is the name of your deployment.")
    address = _address(url)
    if address.endswith("/openai/v1"):  # Azure's unversioned API is plain OpenAI
        return _checked(url, key, model)
    version = _setting("OPENAI_API_VERSION")
    version.require("OPENAI_BY_AZURE needs it, for example 2024-10-21.")
    if "openai" not in urlsplit(address).path.split("/"):
        address += "/openai"
    return _checked(Setting(url.name, address), key, model, version.value)


def _checked(url: Setting, key: Setting, model: Setting, azure_version: str | None = None) -> Server:
    address = _address(url)
    model.require("Set it to the name of a model on your server.")
    if not (key.value.isascii() and key.value.isprintable()):
        raise ModelError(f"{key.name} holds a character that no key has, such as a curly quote. Copy it again.")
    return Server(Setting(url.name, address), key, model, azure_version)


def _address(url: Setting) -> str:
    # The errors leave the value out: a wrong one may hold a password, or be a key on the wrong line.
    if not _is_web_address(url.value):
        raise ModelError(f"{url.name} must be an http:// or https:// address, such as http://localhost:11434/v1.")
    if "@" in urlsplit(url.value).netloc or "?" in url.value or "#" in url.value:
        raise ModelError(f"{url.name} cannot hold a user name, a password, a ? or a #. Give only the address.")
    return url.value.rstrip("/").removesuffix("/chat/completions")


def _is_web_address(text: str) -> bool:
    try:
        parts = urlsplit(text)
        complete = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return complete and text.isprintable() and " " not in text


def _prefix() -> str:
    kind = _read("MODEL_TYPE")
    if kind.lower() not in ("", "openai", "ark"):
        raise ModelError(f"MODEL_TYPE must be ark, openai or unset, not {kind!r}. For Azure, set OPENAI_BY_AZURE=true.")
    return kind.upper() or "OPENAI"


def _by_azure() -> bool:
    answer = _read("OPENAI_BY_AZURE")
    if answer.lower() not in YES + NO:
        raise ModelError(f"OPENAI_BY_AZURE must be true or false, not {answer!r}.")
    return answer.lower() in YES


def _given(what: str, value: str | None) -> Setting:
    return Setting(f"`{what}` in the agent's code", (value or "").strip())


def _setting(name: str) -> Setting:
    return Setting(name, _read(name))


def _read(name: str) -> str:
    return os.environ.get(name, "").strip()
