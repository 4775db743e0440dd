"""`sayso restored`: pauses the work that was unfinished in a backup, because it may have run since."""

from typing import Any

from django.contrib.sessions.models import Session
from django.db.models import Q

from agents.models import ENDED, Run
from approvals.accounts.actor import SHELL
from approvals.accounts.models import Link, User
from approvals.audit.chain import audited
from approvals.calls import pauses
from approvals.calls.models import OUTSIDE, Outcome, Request, Status
from approvals.core.commands import SaysoCommand, prepare_database
from approvals.core.urls import absolute_url

REASON = "Restored from a backup. Its unfinished calls may have run since: check each before resuming."


@audited()
def _pause_unfinished_work() -> list[Run | Request]:
    """Also ends every session and one-time link, because those that were ended or used since work again."""
    runs = Run.objects.exclude(status__in=ENDED)
    undone = Q(status=Status.PENDING) | Q(status=Status.APPROVED, outcome=Outcome.PENDING)
    outside_calls = Request.objects.filter(undone, call__source=OUTSIDE)
    for agent in sorted(set(runs.values_list("agent", flat=True))):
        pauses.pause(agent, by=SHELL, reason=REASON)
    for account in User.objects.filter(pk__in=outside_calls.values("owner")):
        pauses.pause(account, by=SHELL, reason=REASON)
    Session.objects.all().delete()
    Link.objects.all().delete()
    return [*runs.only("agent", "status"), *outside_calls.only("agent", "status")]


class Command(SaysoCommand):
    help = "After restoring a backup, and before starting anything: pause whatever could run a second time."

    def handle(self, *args: Any, **options: Any) -> None:
        prepare_database()
        unfinished = _pause_unfinished_work()
        self.stdout.write("Everyone is signed out, and one-time links no longer work.")
        if not unfinished:
            self.stdout.write("Nothing was unfinished at the time of the backup.")
            return
        self.stdout.write("These may have gone on after the backup. Their agents are paused until you resume them.")
        for each in unfinished:
            self.stdout.write(f"{each.agent}  {each.status}  {absolute_url(each.get_absolute_url())}")
