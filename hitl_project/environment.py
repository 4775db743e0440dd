"""Reading settings from the environment and `.env`, with errors that name the setting."""

import io
import json
import os
import re
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from operator import methodcaller
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import dotenv
import dotenv.parser
import environ
from django.core.exceptions import ImproperlyConfigured

LOOPBACK = ["127.0.0.1", "localhost", "[::1]"]
SMTP_PORTS = {"smtp": 25, "smtp+tls": 587, "smtp+ssl": 465}
PATHS = ("SAYSO_AGENTS", "SAYSO_DATA_DIR", "SAYSO_USD_ASSETS", "SAYSO_USD_STAGE", "SSL_CERT_DIR", "SSL_CERT_FILE")
ROLES_OF_PEOPLE = ("reviewer", "operator", "auditor", "admin")


def load_dotenv(path: Path) -> None:
    """Loads the file into os.environ, where users' tools see it too. Variables that are already set win."""
    if not path.is_file():
        return
    raw = path.read_bytes()
    try:
        text = raw.decode(json.detect_encoding(raw))  # UTF-8 or UTF-16, with or without a byte-order mark
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise ImproperlyConfigured(f"Line {line} of {path} is not UTF-8. Save the file as UTF-8.") from None
    for binding in dotenv.parser.parse_stream(io.StringIO(text, newline=None)):
        _refuse_garbled_path(binding.original.string, path)
        if binding.error or (binding.key and binding.value is None):
            raise ImproperlyConfigured(f"Line {binding.original.line} of {path} is not of the form NAME=value.")
    dotenv.load_dotenv(stream=io.StringIO(text, newline=None), interpolate=False)


def _refuse_garbled_path(line: str, file: Path) -> None:
    r"""In quotes, "C:\new" holds a line break, and '\\server' loses a backslash. Other values keep their escapes."""
    quoted = re.match(r"""\s*(?:export\s+)?([^\s=#]+)\s*=\s*(["'])((?:\\.|(?!\2)[^\\])*)""", line, re.DOTALL)
    if not quoted or quoted[1] in os.environ:
        return
    name, quote, text = quoted.groups()
    # A drive, a share, or .\ and the like: alone, in a list or as an option of a URL.
    looks_like_one = re.search(r"(?m)(\A|[=,;])([A-Za-z]:|\.\.?|~|\\\\[\w.-]+)\\[^:*?<>|\n]*$", text)
    if name not in PATHS and not looks_like_one:
        return
    escapes = re.sub(r"\\\\|,(\\[nrt])+", "/", text)  # a doubled backslash is meant, and so is a break in a list
    has_control_character = quote == '"' and re.search(r"\\[abfnrtv]", escapes)
    loses_its_end = re.search(rf"(?m)\\{quote}\s*$", escapes)
    loses_its_start = re.search(r"(^|,\s*)\\\\[^\\]", text)
    if has_control_character or loses_its_end or loses_its_start:
        raise ImproperlyConfigured(
            f"{name} in {file} is a path in quotes, where a backslash starts an escape such as \\n. "
            "Write it without the quotes, or with / in place of each \\."
        )


def setting(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


def data_path() -> Path:
    return Path(setting("SAYSO_DATA_DIR", "data")).expanduser().resolve()


def data_dir() -> Path:
    path = data_path()
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ImproperlyConfigured(f"SAYSO_DATA_DIR, {path}, cannot be made: {error.strerror}.") from None
    os.environ["SAYSO_DATA_DIR"] = str(path)
    return path


def key(name: str, path: Path) -> str:
    """The setting, or else a key that is generated once, even if several processes start together."""
    if given := setting(name):
        return given
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            draft.write(secrets.token_urlsafe(48))
            draft.flush()
            os.fsync(draft.fileno())
            with suppress(FileExistsError):
                os.link(draft.name, path)
    return path.read_text().strip()


def signing_key(folder: Path) -> str:
    text = key("SAYSO_SIGNING_KEY", folder / "signing.key")
    if len(text) < 16:  # guesses can be tried against the public key
        raise ImproperlyConfigured("SAYSO_SIGNING_KEY is too short. Use long random text: `openssl rand -hex 32`.")
    return text


def existing_signing_key() -> str:
    """The signing key, or "" if there is none. Unlike loading the settings, this creates no folder and no key."""
    load_dotenv(Path.cwd() / ".env")
    path = data_path() / "signing.key"
    return setting("SAYSO_SIGNING_KEY") or (path.read_text().strip() if path.exists() else "")


def lease_seconds() -> float:
    text = setting("SAYSO_LEASE_SECONDS", "15")
    try:
        if 2 <= float(text) <= 86_400:
            return float(text)
    except ValueError:
        pass
    raise ImproperlyConfigured(f"SAYSO_LEASE_SECONDS must be a number from 2 to 86400, not {text!r}.")


def retain_days() -> float | None:
    if not (text := setting("SAYSO_RETAIN_DAYS")):
        return None
    # Elsewhere 0 often means for ever. Here it would erase everything.
    if not (re.fullmatch(r"[0-9]{1,5}(\.[0-9]+)?", text) and float(text) > 0):
        raise ImproperlyConfigured(
            f"SAYSO_RETAIN_DAYS must be a number of days above 0, not {text!r}. Unset it to keep everything."
        )
    return float(text)


def requests_per_minute() -> int:
    text = setting("SAYSO_REQUESTS_PER_MINUTE", "6000")
    if not re.fullmatch(r"[1-9][0-9]{0,8}", text):
        raise ImproperlyConfigured(f"SAYSO_REQUESTS_PER_MINUTE must be a whole number, at least 1, not {text!r}.")
    return int(text)


def metrics_token() -> str:
    token = setting("SAYSO_METRICS_TOKEN")
    if token and not re.fullmatch(r"[!-~]{16,}", token):
        raise ImproperlyConfigured("SAYSO_METRICS_TOKEN needs 16 ASCII characters or more: `openssl rand -hex 32`.")
    return token


def choice(name: str, choices: tuple[str, ...], default: str) -> str:
    if (text := setting(name, default).lower()) not in choices:
        raise ImproperlyConfigured(f"{name} must be one of {', '.join(choices)}, not {text!r}.")
    return text


def origin(url: str) -> str:
    """The address as a browser writes it in an Origin header."""
    try:
        parts = urlsplit(url)
        host, port = parts.hostname, parts.port
    except ValueError:
        host = None
    if not host or parts.scheme not in ("http", "https") or parts.path.strip("/") or parts.query or parts.username:
        raise ImproperlyConfigured(f"SAYSO_URL must be like https://sayso.example.com, with no path, not {url!r}.")
    host = host_of(url)
    usual = port in (None, 443 if parts.scheme == "https" else 80)
    return f"{parts.scheme}://{host}" if usual else f"{parts.scheme}://{host}:{port}"


def host_of(url: str) -> str:
    host = urlsplit(url).hostname or ""
    return f"[{host}]" if ":" in host else host


def origins(url: str) -> list[str]:
    """Where pages may come from: the address itself, and for loopback its other spellings."""
    host = host_of(url)
    return [url.replace(host, other, 1) for other in LOOPBACK] if host in LOOPBACK else [url]


def database(url: str, folder: Path) -> dict[str, Any]:
    if not url:
        pragmas = "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON"
        options = {"transaction_mode": "IMMEDIATE", "timeout": 20, "init_command": pragmas}
        return {"ENGINE": "django.db.backends.sqlite3", "NAME": folder / "sayso.sqlite3", "OPTIONS": options}
    if not url.startswith(("postgres://", "postgresql://")):
        raise ImproperlyConfigured("SAYSO_DATABASE_URL must start with postgres://. Leave it unset to use SQLite.")
    config: dict[str, Any] = environ.Env.db_url_config(url)
    # The pause between tries to reconnect doubles until reconnect_timeout. check() then starts the tries afresh.
    reconnecting = {"reconnect_timeout": 3, "reconnect_failed": methodcaller("check")}
    config["OPTIONS"] = {
        "connect_timeout": 5,
        # Planning our short statements costs PostgreSQL as much as running them, so the repeated ones are prepared.
        "server_side_binding": True,
        "prepare_threshold": 2,
        **config.get("OPTIONS", {}),
        "pool": {"min_size": 1, "max_size": 16, "timeout": 20, "max_idle": 30, **reconnecting},
    }
    return config | {"ENGINE": "hitl_project.postgresql", "CONN_MAX_AGE": 0}


def mail_server(url: str) -> dict[str, Any]:
    """Django's settings for an SMTP server. The error leaves the URL out, because it can hold a password."""
    if not url:
        return {}
    with suppress(ValueError):
        parts = urlsplit(url)
        if (
            parts.scheme in SMTP_PORTS
            and parts.hostname
            and not (parts.path.strip("/") or parts.query or parts.fragment)
        ):
            config: dict[str, Any] = environ.Env.email_url_config(url)
            backend = "approvals.notifications.channels.smtp.EmailBackend"
            return config | {"EMAIL_BACKEND": backend, "EMAIL_PORT": parts.port or SMTP_PORTS[parts.scheme]}
    raise ImproperlyConfigured(
        "EMAIL_URL must be like smtp+tls://user:password@mail.example.com:587, and start with smtp://, smtp+tls:// "
        "or smtp+ssl://. Percent-encode any / ? # or @ in the name and the password."
    )


def mail_sender() -> str:
    sender = setting("EMAIL_FROM", "Sayso <sayso@localhost>")
    if not re.fullmatch(r"[^<>@,:;\r\n]*<[^\s<>@]+@[^\s<>@]+>|[^\s<>@,]+@[^\s<>@,]+", sender):
        raise ImproperlyConfigured(f"EMAIL_FROM must be like Sayso <sayso@example.com>, not {sender!r}.")
    return sender


def oidc() -> dict[str, str]:
    """The identity provider, or nothing if none of its settings is set."""
    given = {name: setting(f"SAYSO_OIDC_{name.upper()}") for name in ("issuer", "client_id", "client_secret")}
    if not any(given.values()) and not any(setting(f"SAYSO_OIDC_{name}") for name in ("NAME", "DOMAINS", "GROUPS")):
        return {}
    if missing := [f"SAYSO_OIDC_{name.upper()}" for name, value in given.items() if not value]:
        raise ImproperlyConfigured(f"Single sign-on also needs {' and '.join(missing)}. Or unset every SAYSO_OIDC_*.")
    # The ID token is believed because it comes straight from the provider, so that connection must be TLS.
    secure = r"https://[^\s/?#@]+|http://(127\.0\.0\.1|localhost|\[::1\])(:\d+)?"
    if not re.fullmatch(rf"({secure})(/[^\s?#]*)?", given["issuer"]) or "/.well-known/" in given["issuer"]:
        raise ImproperlyConfigured("SAYSO_OIDC_ISSUER must be like https://id.example.com, without /.well-known/.")
    return given | {"name": setting("SAYSO_OIDC_NAME", "single sign-on")}


def _is_multi_tenant(issuer: str) -> bool:
    """Whether strangers have accounts there too: Google, and Microsoft's addresses for any tenant or personal use."""
    shared = {"common", "organizations", "consumers", "{tenantid}", "9188040d-6c67-4c5b-b112-36a304b66dad"}
    parts = urlsplit(unquote(issuer).lower())
    tenant = parts.path.strip("/").partition("/")[0]
    return tenant in shared or (parts.hostname or "").rstrip(".") == "accounts.google.com"


def _require_single_tenant(name: str) -> None:
    if _is_multi_tenant(setting("SAYSO_OIDC_ISSUER")):
        raise ImproperlyConfigured(
            f"{name} cannot be used with a multi-tenant SAYSO_OIDC_ISSUER, where strangers have accounts too. "
            "For Entra ID, use https://login.microsoftonline.com/TENANT_ID/v2.0. For Google, unset it."
        )


def oidc_domains() -> list[str]:
    domains = [each.removeprefix("@") for each in re.findall(r"[^\s,;]+", setting("SAYSO_OIDC_DOMAINS"))]
    for domain in domains:
        if not re.fullmatch(r"[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)+", domain):
            raise ImproperlyConfigured(
                f"SAYSO_OIDC_DOMAINS must be like example.com,example.org, not {domain!r}. Name each domain in full, "
                "in ASCII and with no wildcard."
            )
    if domains:
        _require_single_tenant("SAYSO_OIDC_DOMAINS")
    return [domain.lower() for domain in domains]


def oidc_groups() -> dict[str, dict[str, list[str]]]:
    """The `roles` and the `teams` that each of the provider's groups gives."""
    groups: dict[str, dict[str, list[str]]] = {}
    for group, rights in _group_entries(setting("SAYSO_OIDC_GROUPS")):
        if not (group and rights):
            raise _unreadable_groups("Each entry needs a group, and a role or a team.")
        # Entra ID sends its ids in lower case. Names must match as they are.
        is_id = re.fullmatch(r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", group)
        given = groups.setdefault(group.lower() if is_id else group, {"roles": [], "teams": []})
        for right in rights:
            if (role := right.lower().removeprefix("role:").strip()) in ROLES_OF_PEOPLE:
                given["roles"].append(role)
            elif team := re.fullmatch(r"(?i)team\s*:\s*(\w([\w &.-]{0,62}\w)?)", right):
                given["teams"].append(team[1])
            else:
                raise _unreadable_groups(f"{right!r} is neither team:NAME nor one of {', '.join(ROLES_OF_PEOPLE)}.")
    if groups:
        _require_single_tenant("SAYSO_OIDC_GROUPS")
    return groups


def _group_entries(text: str) -> Iterator[tuple[str, list[str]]]:
    def split(rights: str) -> list[str]:
        return [right.strip() for right in re.split("[,+]", rights) if right.strip()]

    if not text.startswith("{"):
        for entry in filter(str.strip, re.split("[;\n]", text)):
            group, _, rights = entry.rpartition("=")  # the last one, since a group may be CN=Finance,OU=Groups
            if "=" in group and not re.fullmatch(r"\W*\w+=[^=]+(,\s*(?i:CN|OU|DC|O)=[^=]+)+", group):
                raise _unreadable_groups("Put a semicolon between groups.")
            yield group.strip().strip("\"'"), split(rights)
        return
    try:
        for group, given in json.loads(text).items():
            if isinstance(given, dict) and given.keys() <= {"roles", "teams"}:
                given = [f"{key[:-1]}:{name}" for key, names in given.items() for name in split(_joined(names))]
            yield group, split(_joined(given))
    except (TypeError, ValueError):
        raise _unreadable_groups('As JSON, it must be like {"Finance": ["reviewer", "team:finance"]}.') from None


def _joined(names: str | list[str]) -> str:
    return ",".join(names if isinstance(names, list) else [names])


def _unreadable_groups(why: str) -> ImproperlyConfigured:
    return ImproperlyConfigured(f"SAYSO_OIDC_GROUPS must be like IT=admin; Finance=reviewer,team:finance. {why}")


def passwords() -> bool:
    text = setting("SAYSO_PASSWORDS", "on").lower()
    if text in ("on", "true", "yes", "1"):
        return True
    if text not in ("off", "false", "no", "0"):
        raise ImproperlyConfigured(f"SAYSO_PASSWORDS must be on or off, not {text!r}.")
    if not setting("SAYSO_OIDC_ISSUER"):
        raise ImproperlyConfigured("SAYSO_PASSWORDS is off, so nobody could sign in. Set SAYSO_OIDC_ISSUER too.")
    return False


def session_hours() -> float | None:
    if not (text := setting("SAYSO_SESSION_HOURS")):
        return None
    with suppress(ValueError):
        if 0 < (hours := float(text.lower().removesuffix("h"))) <= 8760:
            return hours
    raise ImproperlyConfigured(f"SAYSO_SESSION_HOURS must be a number above 0 and up to 8760, not {text!r}.")


def slack() -> dict[str, str]:
    """The Slack app's two tokens, or nothing if neither is set."""
    prefixes = {"SAYSO_SLACK_BOT_TOKEN": "xoxb-", "SAYSO_SLACK_APP_TOKEN": "xapp-"}
    if not (given := [name for name in prefixes if setting(name)]):
        return {}
    if not find_spec("slack_sdk"):
        raise ImproperlyConfigured(f"{given[0]} needs the extra `slack`. Run `pip install '.[slack]'`, or unset it.")
    for name, prefix in prefixes.items():
        if name not in given:
            raise ImproperlyConfigured(f"{given[0]} works only with a valid {name}. Set both, or neither.")
        if not re.fullmatch(rf"{prefix}[!-~]+", setting(name)):
            raise ImproperlyConfigured(f"{name} must start with {prefix} and hold no space. Copy it from Slack again.")
    return {"bot_token": setting("SAYSO_SLACK_BOT_TOKEN"), "app_token": setting("SAYSO_SLACK_APP_TOKEN")}


def redis_url() -> str:
    url = setting("SAYSO_REDIS_URL")
    if url and not url.startswith(("redis://", "rediss://")):
        raise ImproperlyConfigured("SAYSO_REDIS_URL must start with redis:// or rediss://.")
    if url and not setting("SAYSO_DATABASE_URL"):
        raise ImproperlyConfigured("SAYSO_REDIS_URL needs PostgreSQL. Set SAYSO_DATABASE_URL too, or unset both.")
    return _with_certificate_check(url)


def _with_certificate_check(url: str) -> str:
    """Celery and redis-py differ in their defaults and their spellings. The URL returned means the same to both."""
    address, _, query = url.partition("?")
    options = dict(parse_qsl(query))
    if not url.startswith("rediss://"):
        if any(name.startswith("ssl_") for name in options):
            raise ImproperlyConfigured("SAYSO_REDIS_URL has ssl_ options, so it must start with rediss://.")
        return url
    check = options["ssl_cert_reqs"] = options.get("ssl_cert_reqs", "required").lower().removeprefix("cert_")
    if check not in ("required", "optional", "none"):
        raise ImproperlyConfigured(f"SAYSO_REDIS_URL must have ssl_cert_reqs=required or none, not {check!r}.")
    any_name = check == "none" or options.get("ssl_check_hostname", "").lower() in ("false", "f", "no", "n", "0")
    options["ssl_check_hostname"] = "false" if any_name else "true"
    return f"{address}?{urlencode(options)}"
