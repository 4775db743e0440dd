"""What can be erased, and what keeps it from being erased now.

A record is a run, an outside call, or an audit entry that belongs to neither and holds what someone typed. Each is
known by the number of the entry that began it, so a list of records holds nothing of their content.
"""

import uuid
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from agents.models import Run, RunQuerySet
from approvals.audit.models import Action, Entry
from approvals.calls import erasure
from approvals.calls.models import Call, Request
from approvals.calls.pauses import Pause

RUN_CONTENT = {"task": "", "context": "{}", "answer": "", "output": "", "error": "", "user_code": ""}
STANDALONE_ACTIONS = (Action.PAUSED, Action.AUDIT_EXPORTED)
"""The entries that are records by themselves: a pause has a reason, and a CSV has the search that it was made from."""


@dataclass(frozen=True)
class Record:
    number: int
    name: str
    """A label that holds no content, so it can be printed."""
    title: str
    at: datetime
    url: str
    obstacle: str
    """Why it must be left alone for now, if it must."""
    requests: int
    """How many requests are erased with a run. It is 0 for other records."""


def outside_calls() -> QuerySet[Request]:
    """The first request of each outside call that is not erased."""
    earlier = Request.objects.filter(call=OuterRef("call"), number__lt=OuterRef("number"))
    return Request.objects.filter(~Exists(earlier), run_id=None, erased_at=None)


def subjects_of(call_ids: Collection[str]) -> dict[str, str]:
    """The subjects of the calls' audit entries, each with its call."""
    requests = Request.objects.filter(call__in=call_ids).values_list("pk", "call")
    return {f"call:{call}": call for call in call_ids} | {f"request:{pk}": call for pk, call in requests}


def with_copies(runs: RunQuerySet, among: RunQuerySet) -> dict[uuid.UUID, Run]:
    """The runs, their retries and what they retry, their follow-ups, and so on. All of those repeat their content."""
    found: dict[uuid.UUID, Run] = {}
    while new := {run.pk: run for run in runs.defer(*RUN_CONTENT).order_by() if run.pk not in found}:
        found |= new
        retried = [run.retry_of_id for run in new.values() if run.retry_of_id]
        runs = among.filter(Q(follows__in=new) | Q(retry_of__in=new) | Q(pk__in=retried))
    return found


class Records:
    """Some records that are not erased, as they stand now, with the runs that hold copies of them."""

    def __init__(self, numbers: Collection[int]) -> None:
        unerased = Run.objects.filter(erased_at=None)
        self.numbers = numbers
        self.runs = with_copies(unerased.filter(number__in=numbers), unerased)
        firsts = outside_calls().filter(number__in=numbers).only("number", "call", "tool", "agent", "opened_at")
        self.calls = {request.call_id: request for request in firsts}
        self.entries = list(Entry.objects.filter(seq__in=numbers, action__in=STANDALONE_ACTIONS, erased_by=None))

    @cached_property
    def obstacles(self) -> dict[int, str]:
        """For each record that must be left alone, the reason, by the record's number."""
        in_doubt = set(Request.objects.unclaimed().filter(run_id__in=self.runs).values_list("run_id", flat=True))
        still_open = [run for run in self.runs.values() if not run.has_ended or run.pk in in_doubt]
        found = {run.number: "Its recovery is open." if run.has_ended else "It has not ended." for run in still_open}
        # Open work reads the runs that it continues, and a run and its retries share their calls.
        retries = {run.retry_of_id: run.pk for run in self.runs.values() if run.retry_of_id}
        held = [(run, run) for run in still_open]
        while held:
            run, cause = held.pop()
            for id in (run.follows_id, run.retry_of_id, retries.get(run.pk)):
                if id and (other := self.runs.get(id)) and other.number not in found:
                    found[other.number] = f"Run {cause.pk} is open, and shares its content."
                    held.append((other, cause))

        for call in Call.objects.filter(erasure.is_open(), pk__in=self.calls).values_list("pk", flat=True):
            found[self.calls[call].number] = "It has not ended."
        standing = {(str(pause), pause.reason) for pause in Pause.objects.all()} if self.entries else set()
        paused = [entry for entry in self.entries if (entry.data.get("agent"), entry.data.get("reason")) in standing]
        return found | {entry.seq: "The pause still stands." for entry in paused}

    def listed(self, numbers: Iterable[int]) -> list[Record]:
        """Describes the records that have these numbers, in that order. Unknown numbers are skipped."""
        tasks = dict(Run.objects.filter(pk__in=self.runs).values_list("pk", "task"))
        summaries = dict(Request.objects.filter(call__in=self.calls).values_list("call", "summary"))
        found: dict[int, tuple[str, str, datetime, str]] = {}
        for id, run in self.runs.items():
            found[run.number] = f"Run {id} of {run.agent}", tasks[id], run.started_at, run.get_absolute_url()
        for call, first in self.calls.items():
            name = f"Call {call} of {first.tool} by {first.agent}"
            found[first.number] = name, summaries[call], first.opened_at, first.get_absolute_url()
        for entry in self.entries:
            title = "The reason for a pause" if entry.action == Action.PAUSED else "The filters of a CSV export"
            found[entry.seq] = f"Audit entry {entry.seq}", title, entry.at, entry.get_absolute_url()
        per_run = Request.objects.filter(run_id__in=self.runs).order_by().values_list("run_id").annotate(Count("pk"))
        requests = {self.runs[id].number: count for id, count in per_run}
        return [
            Record(each, *found[each], self.obstacles.get(each, ""), requests.get(each, 0))
            for each in numbers
            if each in found
        ]
