"""The check that the code on disk can resume every unfinished run."""

from collections.abc import Callable
from itertools import islice

from agents.engine import rehearsal
from agents.models import UNFINISHED, Run
from approvals.core.urls import absolute_url
from hitl_project.doctor.findings import Finding, failed, ok

MAX_NAMED = 100


def replay_all(report: Callable[[Finding], None]) -> Finding:
    """Reports each run that would fail as it is found, and returns the sum."""
    ids = list(Run.objects.filter(UNFINISHED).values_list("pk", flat=True))
    total = len(ids)
    # Each is read when its turn comes. Runs end meanwhile, and a parallel turn gives a cursor's connection back.
    runs = (Run.objects.get(pk=id) for id in ids)
    failing = ((run, why) for run in runs if (why := rehearsal.verdict(run)))
    named = 0
    for run, why in islice(failing, MAX_NAMED):
        report(failed(f"{absolute_url(run.get_absolute_url())} ({run.agent}): {why}"))
        named += 1
    if not named:
        return ok(f"This code can resume every unfinished run ({total:,})." if total else "None is unfinished.")
    rest = sum(1 for _ in failing)
    unnamed = f" The first {named} are named above." if rest else ""
    return failed(f"{named + rest:,} of {total:,} unfinished runs would fail with this code.{unnamed}")
