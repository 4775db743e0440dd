"""Checks and preparation that run when a web or worker process starts."""

import sys
from importlib import import_module
from importlib.util import find_spec

from django.conf import settings
from django.core.management.base import CommandError
from django.db import OperationalError, connections
from django.urls import reverse

from approvals.audit import keys
from approvals.core.commands import require_migrated, unusable_database
from approvals.core.errors import Refusal


def prepare_process() -> None:
    """Runs in every web process and worker, however it was started, before any of its threads."""
    load_usd()
    _exit_unless_keys_are_shared()
    reverse("home")  # imports every view, which the first `reverse` would do inside a transaction with a 5 s time-out


def _exit_unless_keys_are_shared() -> None:
    """With other keys, this host would sign people out at random, and sign checkpoints that nobody can verify."""
    if getattr(settings, "SAYSO_IS_SCRATCH", False):
        return
    try:
        require_migrated()
        keys.require_shared()
    except (CommandError, Refusal) as refusal:
        sys.exit(f"Sayso cannot start. {refusal}")
    except OperationalError as error:
        sys.exit(f"Sayso cannot start. {unusable_database(error)}")
    finally:
        connections.close_all()


def load_usd() -> None:
    """While USD's libraries load they give up the GIL. A thread that takes it and loads one too freezes the process."""
    if "agents.examples.chat_usd" in sys.modules and find_spec("pxr"):
        for name in import_module("pxr").__all__:
            import_module(f"pxr.{name}")
