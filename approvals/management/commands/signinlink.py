"""`sayso signinlink`: the way back in when passwords are off and single sign-on does not work."""

from argparse import ArgumentParser
from typing import Any

from django.urls import reverse

from approvals import people
from approvals.accounts.access import account_named
from approvals.core.commands import SaysoCommand, require_migrated
from approvals.core.urls import absolute_url


class Command(SaysoCommand):
    help = "Print a link that signs a person in once, with no password and no single sign-on."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")

    def handle(self, *args: Any, **options: Any) -> None:
        require_migrated()
        user = account_named(options["name"])
        path = reverse("sign_in_link", args=[people.issue_sign_in_link(user)])
        if not user.roles:
            self.stdout.write(f"{user} has no role now. For an admin, run `sayso adduser NAME --role admin` first.")
        self.stdout.write(f"This link signs in as {user}. It works once, within 24 hours:\n{absolute_url(path)}")
