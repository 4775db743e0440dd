"""`sayso changepassword`: replaces Django's command, which would write no audit entry."""

import sys
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError

from approvals import people
from approvals.accounts.access import account_named
from approvals.accounts.actor import SHELL
from approvals.core.commands import SaysoCommand, password_from_stdin, password_from_terminal, require_migrated


class Command(SaysoCommand):
    help = "Set an account's password, and sign it out everywhere."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--password-stdin", action="store_true", help="read the password from standard input")

    def handle(self, *args: Any, **options: Any) -> None:
        require_migrated()
        user = account_named(options["name"])
        if not options["password_stdin"] and not sys.stdin.isatty():
            raise CommandError("There is no terminal to ask on. Pass the password with --password-stdin.")
        password = password_from_stdin() if options["password_stdin"] else password_from_terminal()
        people.change_password(user, password, by=SHELL)
        self.stdout.write(f"Changed the password of {user.username}.")
        if not settings.SAYSO_PASSWORDS:
            self.stdout.write(f"It will not work while SAYSO_PASSWORDS is off. Use `sayso signinlink {user.username}`.")
