"""`sayso serve`: runs the site, with a worker in the same process."""

import ipaddress
import socket
import threading
import time
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError
from django.db import connections
from django.urls import reverse

from agents import registry
from agents.engine import lease
from agents.models import Run
from approvals import people
from approvals.accounts import access
from approvals.accounts.models import Link
from approvals.core.commands import SaysoCommand, migrate_if_needed
from approvals.core.urls import absolute_url
from hitl_project import demo, environment
from hitl_project.celery import app
from hitl_project.doctor.services import unusable_models
from hitl_project.startup import prepare_process


class Command(SaysoCommand):
    help = "Migrate, then run the site and a worker."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument("--demo", action="store_true", help="make sample accounts and start the sample run")
        parser.add_argument("--no-worker", action="store_true", help="leave the runs to `sayso worker`")

    def handle(self, *args: Any, **options: Any) -> None:
        host, port = options["host"], options["port"]
        self.check_options(host, options)
        if not environment.setting("SAYSO_URL"):
            settings.SAYSO_URL = environment.origin(f"http://{f'[{host}]' if ':' in host else host}:{port}")
            settings.CSRF_TRUSTED_ORIGINS = environment.origins(settings.SAYSO_URL)
        self.check_port(host, port)
        migrate_if_needed()
        prepare_process()
        sample = demo.prepare() if options["demo"] else None
        connections.close_all()

        from daphne.endpoints import build_endpoint_description_strings
        from daphne.server import Server  # importing it installs Twisted's reactor
        from twisted.internet import reactor

        from hitl_project.asgi import application

        greeter = threading.Thread(target=self.greet, args=[options["demo"], sample], daemon=True)
        server = Server(application, build_endpoint_description_strings(host, port), ready_callable=greeter.start)
        worker = None if options["no_worker"] else _EmbeddedWorker()

        def begin_to_stop() -> None:
            if worker:
                worker.begin_to_stop()
            self.say("Stopping. Requests and tools in flight finish first.")

        reactor.addSystemEventTrigger("before", "shutdown", begin_to_stop)  # type: ignore[arg-type]
        server.run()
        if worker:
            worker.stop()
        if server.abort_start:
            raise CommandError(f"Cannot listen on {host}:{port}. Choose another with --port.")

    def check_options(self, host: str, options: dict[str, Any]) -> None:
        if options["no_worker"] and not settings.SAYSO_REDIS_URL:
            raise CommandError("--no-worker needs SAYSO_REDIS_URL: without Redis there can be no other worker.")
        if options["demo"] and not (_is_loopback(host) and _is_loopback(environment.host_of(settings.SAYSO_URL))):
            raise CommandError("--demo serves only on loopback. Leave out --host, and unset SAYSO_URL.")
        if not _is_loopback(host) and not environment.setting("SAYSO_URL"):
            raise CommandError(f"To serve on {host}, set SAYSO_URL to the address that people will open.")

    def check_port(self, host: str, port: int) -> None:
        """Before anything else, so that a second start by mistake changes nothing."""
        try:
            with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                probe.bind((host, port))  # without listening, or whoever waits for the port would take it to be ready
        except (OSError, OverflowError) as error:
            raise CommandError(f"Cannot listen on {host}:{port}: {error}. Choose another with --port.") from None

    def greet(self, is_demo: bool, sample: Run | None) -> None:
        self.say(f"Sayso is at {settings.SAYSO_URL}, with its data in {settings.SAYSO_DATA_DIR}. Ctrl-C stops it.")
        for notice in (*registry.notices(), *unusable_models()):
            self.say(notice)
        if is_demo:
            self.say(demo.invitation(sample))
        elif access.needs_setting_up():
            path = reverse("set_up", args=[people.issue_link(Link.Purpose.SET_UP)])
            self.say(f"Make the first account at this link. It works once:\n\n    {absolute_url(path)}")
        connections.close_all()

    def say(self, text: str) -> None:
        self.stdout.write(f"{text}\n\n")
        self.stdout.flush()


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


class _EmbeddedWorker:
    """A Celery worker in a thread."""

    def __init__(self) -> None:
        self._controller = app.WorkController(quiet=True)
        self._stopper = threading.Thread(target=self._wind_down, name="stopper")
        threading.Thread(target=self._controller.start, name="worker", daemon=True).start()

    def begin_to_stop(self) -> None:
        """Returns at once, so that it winds down while the site does."""
        if self._stopper.ident is None:
            self._stopper.start()

    def stop(self) -> None:
        """Waits for the tools in flight, so that no call is interrupted."""
        self.begin_to_stop()
        self._stopper.join()

    def _wind_down(self) -> None:
        lease.begin_to_stop()
        if slack := getattr(self._controller, "slack", None):
            slack.stop()
        if notifications := getattr(self._controller, "notifications", None):
            notifications.stop()
        while lease.held():
            time.sleep(0.05)
        if sweeper := getattr(self._controller, "sweeper", None):
            sweeper.stop()  # which takes this worker off the status page
