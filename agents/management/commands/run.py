"""`sayso run`: runs an agent in the terminal."""

import uuid
from argparse import ArgumentParser
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from django.core.management.base import CommandError

from agents import local_runs, registry, terminal
from agents.engine import lease
from agents.engine.runner import drive
from agents.models import Run, RunStatus
from agents.terminal import Screen, Trace
from approvals.accounts.access import needs_setting_up
from approvals.accounts.actor import Actor, Via
from approvals.accounts.models import Role
from approvals.core.commands import SaysoCommand, prepare_database
from approvals.core.transactions import release_connection
from approvals.people import sample_user

INTERRUPTED = 130


class Command(SaysoCommand):
    help = "Run an agent here: print its trace, and ask at each request. End of input leaves it waiting in the inbox."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("agent")
        parser.add_argument("task")
        parser.add_argument("--as", metavar="NAME", help="the account that starts the run and decides")

    def handle(self, *args: Any, **options: Any) -> None:
        prepare_database()
        self.screen, by = Screen(self.stdout, self.style), self.actor(options["as"])
        run = local_runs.start(options["agent"], options["task"], by)
        for notice in registry.notices():
            self.screen.line(notice, tone="WARNING")
        self.screen.line(f"Run {run.pk}")
        trace = Trace(run.pk, self.screen)
        try:
            while not (run := self.follow(run.pk, trace)).has_ended:
                request = local_runs.first_pending(run.pk)
                if request and not terminal.ask_for_decision(request, by, self.screen):
                    return
        except KeyboardInterrupt:
            raise CommandError("Stopped. `sayso serve` goes on with the run.", returncode=INTERRUPTED) from None
        self.report(run)

    def actor(self, name: str | None) -> Actor:
        # Someone who is only trying Sayso has no account to name.
        if name is None and needs_setting_up():
            return Actor(sample_user("terminal", [Role.OPERATOR, Role.REVIEWER]), Via.TERMINAL)
        return local_runs.actor_named(name, Via.TERMINAL)

    def follow(self, run_id: uuid.UUID, trace: Trace) -> Run:
        """The run has a thread of its own, so that Ctrl-C never lands inside a tool."""
        with ThreadPoolExecutor(1) as thread:
            driving = thread.submit(drive, run_id)
            thread.submit(release_connection)
            try:
                while not wait([driving], 0.05).done:
                    trace.catch_up()
            except BaseException:
                lease.stopping.set()
                self.stderr.write("A tool in flight finishes first.")
                raise
        trace.catch_up()
        return driving.result()

    def report(self, run: Run) -> None:
        self.screen.line()
        if run.status != RunStatus.COMPLETED:
            self.screen.line(run.error or f"It was cancelled by {run.cancelled_by}.", tone="ERROR")
            raise CommandError(f"The run {'failed' if run.error else 'was cancelled'}.")
        self.screen.line("Completed:" if run.output_data else f"Completed: {run.answer}", tone="SUCCESS")
        for name, value in (run.output_data or {}).items():
            self.screen.line(f"{name}: {terminal.as_json(value)}", depth=1)
