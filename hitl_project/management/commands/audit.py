"""`sayso audit`. Imports that need the database are local, because `verify FILE` runs without Django set up."""

import io
import os
import sys
from argparse import ArgumentParser
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management.base import CommandError

from approvals.audit import signatures
from approvals.audit.formats import Checkpoint
from approvals.audit.verify import files
from approvals.core.commands import SaysoCommand, prepare_database, require_migrated
from hitl_project import environment


class Command(SaysoCommand):
    help = "Export the audit log, sign a checkpoint of it, or verify it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parts = parser.add_subparsers(dest="part", required=True)
        export = parts.add_parser("export", help="write the log, or one request's evidence, to standard output")
        export.add_argument("--request", metavar="ID", help="only the evidence for this request")
        export.add_argument("--checkpoint", metavar="FILE", help="add the links that tie the evidence to it")
        parts.add_parser("checkpoint", help="write a signed head of the log to standard output")
        verify = parts.add_parser("verify", help="check the database, or a file without a database")
        verify.add_argument("file", nargs="?", metavar="FILE", help="an export or evidence; - is standard input")
        verify.add_argument("--checkpoint", metavar="FILE", help="one that was kept elsewhere")
        verify.add_argument("--key", help="the public key to trust, in hex; by default this installation's")
        key = parts.add_parser("key", help="print the public key")
        key.add_argument("--adopt", action="store_true", help="first make this host's keys the installation's")

    def verifies_a_file(self, arguments: list[str]) -> bool:
        parser = self.create_parser("sayso", "audit")
        parser.called_from_command_line = True
        return arguments[:1] == ["verify"] and parser.parse_args(arguments).file is not None

    def handle(self, *args: Any, **options: Any) -> None:
        getattr(self, options["part"])(options)

    def export(self, options: dict[str, Any]) -> None:
        from approvals.accounts.actor import SHELL
        from approvals.audit import actions
        from approvals.evidence import export_evidence

        if options["checkpoint"] is not None and options["request"] is None:
            raise CommandError("--checkpoint goes with --request. The whole log has every link already.")
        require_migrated()
        if options["request"] is None:
            _write(actions.export_log(by=SHELL))
        else:
            _write(export_evidence(options["request"], _read_checkpoint(options["checkpoint"]), by=SHELL))

    def checkpoint(self, options: dict[str, Any]) -> None:
        from approvals.accounts.actor import SHELL
        from approvals.audit import actions

        require_migrated()
        _write([actions.sign_checkpoint(by=SHELL)])

    def verify(self, options: dict[str, Any]) -> None:
        checkpoint = _read_checkpoint(options["checkpoint"])
        key = partial(_trusted_key, None if options["key"] is None else files.read_public_key(options["key"]))
        if options["file"] is None:
            from approvals.audit import actions

            require_migrated()
            report = actions.verify_database(checkpoint, key())
        else:
            with _open(options["file"]) as file:
                report = files.verify_file(file, checkpoint, key)
        self.stdout.write(f"No fault was found.\n{report}")

    def key(self, options: dict[str, Any]) -> None:
        from approvals.accounts.actor import SHELL
        from approvals.audit import actions, keys

        prepare_database()
        if options["adopt"]:
            changed = " and ".join(actions.adopt_keys(by=SHELL))
            self.stderr.write(f"Changed {changed}. Restart every host." if changed else "No key changed.", str)
        keys.require_shared()
        self.stdout.write(keys.public_key())


def _trusted_key(given: str | None) -> str:
    if given:
        return given
    try:
        secret = getattr(settings, "SAYSO_SIGNING_KEY", "") or environment.existing_signing_key()
    except (ImproperlyConfigured, OSError) as error:
        raise CommandError(f"This installation's key cannot be read. Give the public key with --key. {error}") from None
    if not secret:
        raise CommandError("There is no installation here to take the public key from. Give it with --key.")
    return signatures.public_key(secret)


def _read_checkpoint(path: str | None) -> Checkpoint | None:
    if path is None:
        return None
    with _open(path) as file:
        return files.read_checkpoint(file)


def _open(path: str) -> io.BufferedReader:
    try:
        return open(sys.stdin.fileno(), "rb", closefd=False) if path == "-" else Path(path).open("rb")
    except OSError as error:
        raise CommandError(f"{path!r} cannot be read: {error.strerror}.") from None


def _write(chunks: Iterable[bytes]) -> None:
    """Writes bytes to standard output, so that no locale and no platform's line endings change them."""
    try:
        sys.stdout.buffer.writelines(chunks)
        sys.stdout.buffer.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would try again as it exits
        raise CommandError(f"The output is incomplete: {error.strerror}.") from None
