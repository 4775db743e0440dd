"""The entry point of `sayso` and `manage.py`."""

import os
import signal
import sys
from importlib import metadata

import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line
from django.db import OperationalError

from approvals.core.commands import unusable_database
from hitl_project.management.commands import audit, doctor


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "hitl_project.settings")
    try:
        _run(["sayso", *sys.argv[1:]])
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


def _run(arguments: list[str]) -> None:
    if arguments[1:] in (["--version"], ["version"]):  # Django would print its own
        sys.stdout.write(f"{metadata.version('sayso')}\n")
    elif arguments[1:2] == ["doctor"]:  # it must also work where Django cannot start
        doctor.Command().run_from_argv(arguments)
    elif arguments[1:2] == ["audit"] and audit.Command().verifies_a_file(arguments[2:]):
        settings.configure()  # ours would make a data folder and keys on an auditor's computer
        audit.Command().run_from_argv(arguments)
    else:
        _set_up_django()
        try:
            execute_from_command_line(arguments)
        except OperationalError as error:  # from Django's own commands, such as `migrate`
            sys.exit(unusable_database(error))


def _set_up_django() -> None:
    try:
        from agents.tools.errors import DefinitionError
    except ImportError as error:
        sys.exit(f"Sayso cannot start: {error}. Run `sayso doctor`.")
    try:
        django.setup()
    except (DefinitionError, ImproperlyConfigured) as error:
        sys.exit(f"Sayso cannot start. {error}")
