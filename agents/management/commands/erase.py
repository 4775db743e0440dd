"""`sayso erase`: erases the content of the runs and outside calls that mention some text, or of one run."""

import time
from argparse import ArgumentParser
from collections.abc import Sequence
from typing import Any

from django.core.management.base import CommandError
from django.template.defaultfilters import pluralize

from agents.erasure import actions, search
from agents.erasure.records import Records
from approvals.accounts.access import require_admin
from approvals.accounts.actor import Actor, Via
from approvals.accounts.models import User
from approvals.audit.erasure import purge_deleted
from approvals.core.commands import SaysoCommand, prepare_database
from approvals.core.mentions import Phrase
from approvals.core.text import storable
from approvals.core.urls import absolute_url

PROGRESS_EVERY = 2
LISTED_AT_ONCE = 200


class Command(SaysoCommand):
    help = "Erase the content of ended runs and outside calls. Who decided what stays. It cannot be undone."

    def add_arguments(self, parser: ArgumentParser) -> None:
        what = parser.add_mutually_exclusive_group(required=True)
        what.add_argument("--matching", metavar="TEXT", help="all that mention this, in any case")
        what.add_argument("--run", metavar="ID", help="one run with its retries and follow-ups, or one outside call")
        parser.add_argument("--as", dest="admin", metavar="ADMIN", required=True, help="whom the audit log names")
        parser.add_argument("--reason", metavar="TEXT", required=True, help="kept for good, so name no person in it")
        parser.add_argument("--dry-run", action="store_true", help="list what would be erased, and change nothing")

    def handle(self, *args: Any, **options: Any) -> None:
        phrase = None if options["matching"] is None else Phrase(options["matching"])
        actions.check_reason(options["reason"], phrase)
        prepare_database()
        if not (user := User.objects.filter(username__iexact=storable(options["admin"])).first()):
            raise CommandError(f"There is no account named {options['admin']!r}. Give an admin's name to --as.")
        require_admin(by := Actor(user, Via.TERMINAL), "erase")
        self._next_progress = time.monotonic() + PROGRESS_EVERY

        found = search.Search() if phrase else search.by_id(options["run"])
        while phrase and found.advance(phrase):
            self._progress(f"Searched {found.percent}%, and found {len(found.found):,}.")
        numbers = found.numbers
        still_open = self._list(numbers)
        for seq in found.lasting:
            self.stdout.write(f"Audit entry {seq} mentions it and cannot be erased: {absolute_url(f'/audit/{seq}')}")

        if options["dry_run"]:
            self.stdout.write(f"Would erase {len(numbers) - len(still_open):,}. Nothing was changed.")
        else:
            erased, left_alone = 0, set[int]()
            for batch in actions.in_batches(numbers):
                result = actions.erase(batch, by=by, reason=options["reason"])
                erased += result.erased
                left_alone.update(result.left_alone)
                self._progress(f"Erased {erased:,} of {len(numbers):,}.")
            self._list(sorted(left_alone - still_open))  # those that were retried or followed meanwhile
            still_open = left_alone
            self.stdout.write(f"Erased {erased:,}.")
            purge_deleted()  # even with nothing erased: the last try may have been cut short just here
        if count := len(still_open):
            raise CommandError(
                f"{count:,} {pluralize(count, 'is,are')} open, and left alone. "
                "Let that work end, or cancel it, and run this again."
            )

    def _list(self, numbers: Sequence[int]) -> set[int]:
        """Prints no content, since output is often logged. Returns the numbers of those that are open."""
        still_open = set()
        for start in range(0, len(numbers), LISTED_AT_ONCE):
            for record in Records(some := numbers[start : start + LISTED_AT_ONCE]).listed(some):
                requests = f", with {record.requests:,} request{pluralize(record.requests)}" if record.requests else ""
                line = f"{record.name}{requests}, {record.at:%Y-%m-%d}: {absolute_url(record.url)}"
                self.stdout.write(f"{line} Left alone. {record.obstacle}" if record.obstacle else line)
                if record.obstacle:
                    still_open.add(record.number)
        return still_open

    def _progress(self, line: str) -> None:
        if time.monotonic() >= self._next_progress:
            self._next_progress = time.monotonic() + PROGRESS_EVERY
            self.stderr.write(line, style_func=str)
