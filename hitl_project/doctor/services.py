"""Checks of the agents, the database, Redis, the workers, mail, single sign-on, Slack, and each model in use."""

import sqlite3
import ssl
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import redis
from django.conf import settings
from django.core.mail import get_connection
from django.db import connection, transaction
from django.http import HttpRequest
from django.urls import reverse

from agents import Model, ModelError, OpenAIModel, Prompt, Reply, registry
from agents.llm.config import Api
from agents.llm.openai_model import default_model
from agents.models import Worker
from agents.patterns.base import Pattern
from agents.patterns.context import Brief
from agents.patterns.conversation import Conversation
from agents.tools.errors import DefinitionError, InvalidArguments
from agents.tools.signature import Signature
from approvals.accounts.models import Role, User
from approvals.core.commands import is_migrated
from approvals.core.urls import absolute_url
from approvals.notifications.channels import mail, slack
from approvals.notifications.channels.errors import Undelivered
from approvals.views.accounts import sso
from hitl_project.doctor.findings import Finding, failed, note, ok
from hitl_project.postgresql.base import TIME_OUTS

REDIS_SECONDS = 5


def agents_in(source: str) -> Finding:
    known = set(registry.registered)
    try:
        registry.load([source])
    except DefinitionError as error:
        return failed(str(error))
    return ok(f"{source} registers {', '.join(sorted(registry.registered.keys() - known)) or 'no more agents'}.")


def database() -> Finding:
    name = connection.settings_dict["NAME"]
    if connection.vendor == "sqlite" and not Path(name).exists():  # connecting would make it
        return note(f"{name} does not exist yet. `sayso serve` makes it.")
    with closing(connection):
        if not is_migrated():
            return failed(f"{connection.display_name} database {name} is not up to date. Run `sayso migrate`.")
    return ok(f"{connection.display_name} database {name} is up to date.")


def time_outs() -> Finding:
    """As PostgreSQL reports them inside a transaction."""
    with closing(connection), transaction.atomic(), connection.cursor() as cursor:
        found = {name: cursor.execute(f"SHOW {name}").fetchone()[0] for name in TIME_OUTS}
        route = "Through a pooler" if getattr(connection, "is_behind_pooler", False) else "On a direct connection"
    if off := [name for name, value in found.items() if value == "0"]:
        return failed(
            f"With no {' and no '.join(off)}, one frozen process can hold up every decision. "
            "Take that out of the options in SAYSO_DATABASE_URL or PGOPTIONS."
        )
    return ok(f"{route}, {' and '.join(f'{name} is {value}' for name, value in found.items())}.")


def sqlite_version() -> Finding:
    version = sqlite3.sqlite_version_info
    if version >= (3, 51, 3) or (3, 50, 7) <= version < (3, 51) or (3, 44, 6) <= version < (3, 45):
        return ok(f"Version {sqlite3.sqlite_version}.")
    return note(
        f"Version {sqlite3.sqlite_version} has a rare race that can damage the file when two processes write to it. "
        "Stop `sayso serve` before another command that writes, or use a Python with SQLite 3.51.3 or later."
    )


def broker() -> Finding:
    if not settings.SAYSO_REDIS_URL:
        return ok("Not used. Without SAYSO_REDIS_URL, `sayso serve` is the one process.")
    limits = {"socket_connect_timeout": REDIS_SECONDS, "socket_timeout": REDIS_SECONDS}
    try:
        with redis.Redis.from_url(settings.SAYSO_REDIS_URL, **limits) as client:
            client.ping()
    except redis.ConnectionError as error:
        if isinstance(cause := error.__context__, FileNotFoundError):
            return failed("A file that SAYSO_REDIS_URL names, such as its ssl_ca_certs, does not exist.")
        if isinstance(cause, ConnectionResetError) and settings.SAYSO_REDIS_URL.startswith("redis:"):
            return failed("It hung up at once. If it expects TLS, start SAYSO_REDIS_URL with rediss://.")
        if not isinstance(cause, ssl.SSLCertVerificationError):
            raise
        return failed(
            f"Its certificate is not trusted: {cause.verify_message.rstrip('.')}. In SAYSO_REDIS_URL, use the host "
            "name that it was issued for, and add ?ssl_ca_certs=/path/to/ca.pem if a private authority issued it."
        )
    if "ssl_cert_reqs=none" in settings.SAYSO_REDIS_URL:
        return note("It answers. Its certificate is not checked, as SAYSO_REDIS_URL asks.")
    return ok("It answers.")


def mail_server() -> Finding:
    if not settings.EMAIL_URL:
        return ok("Not used. Without EMAIL_URL, nothing is mailed.")
    try:
        with get_connection():
            return ok("The server accepts the connection. No message was sent.")
    except OSError as error:
        return failed(str(mail.explain(error)))


def identity_provider() -> Finding:
    protocol = sso.Protocol(HttpRequest(), sso.PROVIDER_ID)
    issuer = protocol.openid_config["issuer"]
    if "{tenantid}" in issuer:
        return failed("SAYSO_OIDC_ISSUER is multi-tenant, so nobody can sign in. Put your tenant's id in it.")
    if issuer.rstrip("/") != settings.SAYSO_OIDC["issuer"].rstrip("/"):
        return failed(f"The provider calls itself {issuer}, so nobody can sign in. Set SAYSO_OIDC_ISSUER to that.")
    found = (
        f"The provider answers. Register {absolute_url(reverse('sso_callback'))} there, with the scopes "
        f"{' '.join(protocol.scopes)}. Only signing in tests the client's secret."
    )
    is_entra = "microsoftonline" in issuer
    if is_entra and not settings.SAYSO_OIDC_DOMAINS:
        return note(f"{found} Entra ID verifies no email: set SAYSO_OIDC_DOMAINS, or add the claim xms_edov.")
    return ok(found)


def admins() -> Finding:
    with closing(connection):
        if count := User.objects.active(Role.ADMIN).count():
            return ok(f"{count} active.")
    if any(Role.ADMIN in given["roles"] for given in settings.SAYSO_OIDC_GROUPS.values()):
        return note("There is none now. A member of a group that gives the role gets it by signing in.")
    return note("There is none, and no group gives the role. Run `sayso adduser NAME --role admin --email EMAIL`.")


def slack_app() -> Finding:
    try:
        bot = slack.call("auth.test")
    except Undelivered as error:
        return failed(f"SAYSO_SLACK_BOT_TOKEN: {error}")
    try:
        slack.call("apps.connections.open", token=settings.SAYSO_SLACK["app_token"])
    except Undelivered as error:
        return failed(f"SAYSO_SLACK_APP_TOKEN: {error}")
    return ok(f"Both tokens work, for {bot.get('user')} in {bot.get('team')}. No message was sent.")


def workers() -> Finding:
    with closing(connection):
        alive, served = Worker.objects.alive().count(), Worker.objects.agents_served()
    if not alive:
        if settings.SAYSO_REDIS_URL:
            return failed("None is alive, so runs stay queued. Start `sayso worker`.")
        return note("None is alive. `sayso serve` starts one.")
    if missing := sorted(registry.registered.keys() - served):
        return failed(f"None has registered {', '.join(missing)}. Restart the workers with this SAYSO_AGENTS.")
    return ok(f"{alive} alive, and every agent has one.")


USE_TOOLS = "Choose a model with function calling, and check that its server has that turned on."
API_NAMES = {Api.CHAT: "Chat Completions", Api.RESPONSES: "the Responses API"}


def find_order(number: str | int) -> None:
    """Look up the status of an order by its number."""


FIND_ORDER = Signature(find_order)


def models_in_use() -> list[tuple[Model, str]]:
    """Each distinct model, with the names of the registered agents that need it."""
    found: dict[object, tuple[Model, set[str]]] = {}
    for name, agent in registry.registered.items():
        for model in _models(agent, None):
            found.setdefault("demo" if _is_demo(model) else id(model), (model, set()))[1].add(name)
    return [(model, ", ".join(sorted(names))) for model, names in found.values()]


def unusable_models() -> list[str]:
    """What the settings alone show to be wrong. No server is asked."""
    faults = []
    for model, names in models_in_use():
        try:
            if isinstance(model, OpenAIModel):
                model.server()
        except ModelError as error:
            faults.append(f"Runs of {names} will fail. {error}")
    return faults


def exchange(model: Model) -> Finding:
    """A call, then its result, then text: the least that an agent needs. No tool of the user's is offered."""
    if _is_demo(model):
        return note(model.notice)
    conversation = Conversation("Use your tools, then answer in text.", Brief("What is the status of order 4711?"))
    try:
        first = _ask(model, conversation)
        if fault := _fault_in_call(first):
            return failed(f"{fault} {USE_TOOLS}{_api_used(model)}")
        conversation.add_results(first, ["Order 4711 was shipped on Monday."] * len(first.calls))
        second = _ask(model, conversation)
    except ModelError as error:
        return failed(f"{error}{_api_used(model)}")
    if second.calls or not second.text.strip():
        return failed(
            "It made the call, but gave no answer to the result. Check its chat template, or choose another."
            + _api_used(model)
        )
    return ok(f"It made a call, took the result and answered.{_api_used(model)}")


def _api_used(model: Model) -> str:
    with suppress(ModelError):  # the settings are wrong, so no server was asked
        if isinstance(model, OpenAIModel):
            return f" Sayso used {API_NAMES[model.api]}."
    return ""


def _models(agent: Pattern, inherited: Model | str | None) -> Iterator[Model]:
    chosen = agent.model or inherited
    yield chosen if isinstance(chosen, Model) else default_model(chosen)
    for member in agent.members.values():
        yield from _models(member, chosen)


def _is_demo(model: Model) -> bool:
    return type(model).__module__.startswith("agents.examples.")  # importing its class would register the examples


def _ask(model: Model, conversation: Conversation) -> Reply:
    return model.complete(Prompt(conversation.messages, [FIND_ORDER.offer], ("doctor",)), lambda text: None)


def _fault_in_call(reply: Reply) -> str | None:
    if not reply.calls or reply.calls[0].name != FIND_ORDER.name:
        return "It did not call the tool that it was offered."
    try:
        FIND_ORDER.read(reply.calls[0].arguments)
    except InvalidArguments as error:
        return f"Its call could not be read: {error}."
    return None
