"""`sayso adduser`: creates an account."""

import sys
from argparse import ArgumentParser
from typing import Any

from django.conf import settings

from approvals import people
from approvals.accounts.actor import SHELL
from approvals.accounts.models import Role, User
from approvals.core.commands import SaysoCommand, password_from_stdin, password_from_terminal, require_migrated


class Command(SaysoCommand):
    help = "Make an account, and its teams if they are new."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--role", action="append", default=[], choices=Role.values, help="may be repeated")
        parser.add_argument("--team", action="append", default=[], help="may be repeated")
        parser.add_argument("--email", default="")
        parser.add_argument("--password-stdin", action="store_true", help="read the password from standard input")
        parser.add_argument("--token", action="store_true", help="print an API token as the last line")

    def handle(self, *args: Any, **options: Any) -> None:
        require_migrated()
        samples = User.objects.filter(is_sample=True, is_active=True)
        had_samples = samples.exists()
        user = people.add_user(
            options["name"],
            by=SHELL,
            roles=options["role"],
            teams=options["team"],
            email=options["email"],
            password=self.password(options),
        )
        self.stdout.write(f"Added {user.username}, with {', '.join(user.roles) or 'no role, so no access yet'}.")
        if had_samples and not samples.exists():
            self.stdout.write("That ends the demo: its sample accounts are deactivated, and its rules removed.")
        if options["token"]:
            self.stdout.write("This token is shown only once:")
            self.stdout.write(people.issue_token(user, by=SHELL, name="adduser"))
        elif not (settings.SAYSO_PASSWORDS or user.is_service):
            how = "Single sign-on finds it by its email" if user.email else "Without an email it has no single sign-on"
            self.stdout.write(f"Passwords are off. {how}. `sayso signinlink {user.username}` prints a one-time link.")
        elif not user.has_usable_password():
            self.stdout.write(f"It has no password yet. Set one with `sayso changepassword {user.username}`.")

    def password(self, options: dict[str, Any]) -> str | None:
        if options["password_stdin"]:
            return password_from_stdin()
        if options["token"] or Role.SERVICE in options["role"] or not (settings.SAYSO_PASSWORDS and sys.stdin.isatty()):
            return None
        return password_from_terminal()
