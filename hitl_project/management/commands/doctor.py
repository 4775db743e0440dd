"""`sayso doctor`: runs the checks and prints what they find."""

import os
import threading
from argparse import ArgumentParser
from collections.abc import Collection
from functools import partial
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError

from approvals.core.commands import SaysoCommand
from hitl_project.doctor import installation
from hitl_project.doctor.findings import Check, Finding, Status, attempt, failed, note, outcome, printable, too_slow
from hitl_project.environment import setting

SECONDS_FOR_A_CHECK = 60
CANNOT_START = "Sayso cannot start. Mend what failed above, or install it afresh."
TRANSACTIONS = "If SAYSO_DATABASE_URL names a pooler, put that in transaction or session mode."


class Command(SaysoCommand):
    """It starts Django itself. Whatever imports `agents` is imported late, once that package is known to be ours."""

    help = "Check the settings, agents, services, waiting runs and models. It changes nothing."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--timeout", type=int, default=120, metavar="SECONDS", help="for each model (default 120)")

    def handle(self, *args: Any, **options: Any) -> None:
        self.model_seconds, self.failures = options["timeout"], 0
        if not 1 <= self.model_seconds <= 3600:
            raise CommandError("--timeout must be from 1 to 3600 seconds.")
        self.examine()
        if self.failures:
            raise CommandError(f"{self.failures} of the checks failed.")

    def examine(self) -> None:
        self.run("Package", installation.package, installation.OWN_ENVIRONMENT)
        dotenv = self.run(".env", installation.dotenv, "Make the file readable.")
        self.run("Data folder", installation.data_folder, "Check SAYSO_DATA_DIR and its permissions.")
        wrong = installation.set_wrong_settings_aside()
        for fault in wrong.values():
            self.report("Settings", failed(fault))
        start = partial(installation.start_django, wrong=bool(wrong))
        if dotenv == Status.FAILED or self.run("Settings", start, CANNOT_START) == Status.FAILED:
            self.report("The rest", note("Not checked, because that needs Sayso to start."))
        else:
            self.examine_agents()
            self.examine_services(wrong)
            self.examine_mcp_servers()
            self.examine_models()

    def examine_agents(self) -> None:
        from agents import registry
        from hitl_project.doctor import services

        before = self.failures
        for source in settings.SAYSO_AGENTS:
            # In the main thread, as at start-up: only there may a module set a signal handler or take the event loop.
            advice = f"Mend {source}, which SAYSO_AGENTS lists."
            watchdog = threading.Timer(SECONDS_FOR_A_CHECK, self.give_up, ["Agents", advice])
            watchdog.daemon = True
            watchdog.start()
            finding = outcome(partial(services.agents_in, source), advice)
            watchdog.cancel()
            self.report("Agents", finding)
        if not registry.registered and self.failures == before:
            self.report("Agents", failed("None is registered. Call register() in a file that SAYSO_AGENTS lists."))

    def examine_services(self, wrong: Collection[str]) -> None:
        from hitl_project.doctor import services

        reach = "Check {}, and that its server is running."
        on_postgresql = setting("SAYSO_DATABASE_URL")
        advice = reach.format("SAYSO_DATABASE_URL") if on_postgresql else "Check sayso.sqlite3 in SAYSO_DATA_DIR."
        database = self.run("Database", _not_checked if "SAYSO_DATABASE_URL" in wrong else services.database, advice)
        if on_postgresql:
            self.run("Time-outs", services.time_outs if database == Status.OK else _needs_database, TRANSACTIONS)
        else:
            self.run("SQLite", services.sqlite_version, advice)
        broker = _not_checked if "SAYSO_REDIS_URL" in wrong else services.broker
        self.run("Redis", broker, reach.format("SAYSO_REDIS_URL"))
        self.run("Workers", services.workers if database == Status.OK else _needs_database, advice)
        if database == Status.OK:
            self.examine_waiting_runs(advice)
        else:
            self.report("Runs", _needs_database())
        self.run("Mail", _not_checked if "EMAIL_URL" in wrong else services.mail_server, reach.format("EMAIL_URL"))
        if settings.SAYSO_OIDC:
            self.run("Sign-on", services.identity_provider, reach.format("SAYSO_OIDC_ISSUER"))
        if settings.SAYSO_OIDC_GROUPS and database == Status.OK:
            self.run("Admins", services.admins, advice)
        if settings.SAYSO_SLACK:
            self.run("Slack", services.slack_app, "Check that this host can reach Slack.")

    def examine_waiting_runs(self, advice: str) -> None:
        """With no time limit, since it takes as long as there are runs."""
        from hitl_project.doctor.waiting_runs import replay_all

        self.report("Runs", outcome(partial(replay_all, partial(self.report, "Runs")), advice))

    def examine_mcp_servers(self) -> None:
        from agents.patterns.base import Pattern
        from hitl_project.doctor.mcp_servers import servers_in_use, tools_of

        seen: dict[Pattern, list[str]] = {}
        for server, agents in servers_in_use().items():
            advice = "Check its `command` or `url`."
            finding = attempt(partial(tools_of, server, agents, seen), advice, SECONDS_FOR_A_CHECK)
            names = ", ".join(sorted({agent.name for agent in agents}))
            self.report("MCP server", Finding(finding.mark, f"{server.name}, for {names}: {finding.text}"))

    def examine_models(self) -> None:
        from hitl_project.doctor.services import exchange, models_in_use

        for model, names in models_in_use():
            advice = "Check the model's server. If it is only slow, raise --timeout."
            finding = attempt(partial(exchange, model), advice, self.model_seconds)
            self.report("Model", Finding(finding.mark, f"{model.name}, for {names}: {finding.text}"))

    def run(self, subject: str, check: Check, advice: str) -> Status:
        finding = attempt(check, advice, SECONDS_FOR_A_CHECK)
        self.report(subject, finding)
        return finding.mark

    def give_up(self, subject: str, advice: str) -> None:
        self.report(subject, too_slow(advice, SECONDS_FOR_A_CHECK))
        self.report("The rest", note("Not checked, because that needs Sayso to start."))
        os._exit(1)

    def report(self, subject: str, finding: Finding) -> None:
        self.failures += finding.mark == Status.FAILED
        style = {Status.OK: self.style.SUCCESS, Status.NOTE: self.style.WARNING, Status.FAILED: self.style.ERROR}
        self.stdout.write(f"{style[finding.mark](finding.mark.ljust(4))}  {subject:<11}  {printable(finding.text)}")
        self.stdout.flush()


def _not_checked() -> Finding:
    return note("Not checked, because its setting is wrong.")


def _needs_database() -> Finding:
    return note("Not checked, because that needs the database.")
