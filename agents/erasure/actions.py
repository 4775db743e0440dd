"""Erases records, a few in each transaction. A record is erased whole or not at all, so it is safe to stop anywhere."""

import uuid
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from django.db.models import Q, QuerySet
from django.utils import timezone

from agents.audit_checks import fault_in_journal
from agents.engine.transitions import calls_of
from agents.erasure.records import RUN_CONTENT, Records, subjects_of
from agents.models import Run, Segment
from approvals.accounts.access import require_admin
from approvals.accounts.actor import SYSTEM, Actor
from approvals.audit import erasure as log
from approvals.audit.chain import audited
from approvals.audit.erasure import Remains
from approvals.audit.formats import ERASABLE
from approvals.audit.models import Action, Entry
from approvals.calls import erasure as calls
from approvals.calls.models import Call
from approvals.core import canonical
from approvals.core.errors import Invalid, check_text
from approvals.core.mentions import Phrase
from approvals.core.text import storable
from approvals.core.transactions import Outdated, fault_point, retry_if_outdated
from approvals.notifications.models import SlackPost

BATCH = 20
MAX_REASON = 500


@dataclass(frozen=True)
class Result:
    erased: int
    left_alone: list[int]


def check_reason(reason: str, sought: Phrase | None) -> None:
    check_text("reason", reason, limit=MAX_REASON, required=True)
    if sought and sought.is_in(reason):
        advice = "The reason stays in the audit log for good, so it must not hold the text. Give a ticket's number."
        raise Invalid.field("reason", advice)


def in_batches(numbers: Sequence[int]) -> Iterator[Sequence[int]]:
    return (numbers[start : start + BATCH] for start in range(0, len(numbers), BATCH))


@retry_if_outdated
def erase(numbers: Collection[int], *, by: Actor, reason: str, follow_ups: bool = True) -> Result:
    """Erase one batch of records with their copies, except those that are open. Afterwards, call `purge_deleted`."""
    records = Records(numbers)
    held = records.obstacles
    chosen = records.runs if follow_ups else _with_retried_runs(records)
    runs = {id: run for id, run in chosen.items() if run.number not in held}
    outside = {id: first for id, first in records.calls.items() if first.number not in held}
    standalone = [entry for entry in records.entries if entry.seq not in held]
    if not (count := len(runs) + len(outside) + len(standalone)):
        return Result(0, list(held))

    # Journals are unpacked and entries hashed before the lock. Neither changes once a run has ended.
    made = {id: _calls_made(run) for id, run in runs.items()}
    subjects = subjects_of(outside)
    own = Q(run_id__in=runs) | Q(subject__in=subjects) | Q(seq__in=[entry.seq for entry in standalone])
    entries = Entry.objects.filter(own, action__in=ERASABLE, erased_by=None)
    remains = _remains(entries)
    # The journal is the only proof that it was tampered with, so the erasure must say so in its place.
    endings = Entry.objects.filter(subject__in=[run.subject for run in runs.values()]).order_by()
    altered = {each.run_id for each in endings if each.action == Action.RUN_FINISHED and fault_in_journal(each)}
    fault_point("erase")

    with audited():
        if by != SYSTEM:
            require_admin(by, "erase")
        current = list(entries.values_list("seq", "run_id", "subject"))
        numbers_now = {seq for seq, _, _ in current}
        call_ids = [*outside, *Call.objects.filter(run_id__in=runs).values_list("pk", flat=True)]
        continuing = Run.objects.filter(Q(follows__in=records.runs) | Q(retry_of__in=records.runs), erased_at=None)
        if (
            Run.objects.filter(pk__in=runs, erased_at__isnull=False).exists()
            or Call.objects.filter(pk__in=outside, erased_at__isnull=False).exists()
            or Entry.objects.filter(seq__in=[entry.seq for entry in standalone], erased_by__isnull=False).exists()
            or continuing.exclude(pk__in=records.runs).exists()
        ):
            raise Outdated
        remains |= _remains(entries.filter(seq__in=numbers_now - remains.keys()))  # such as a late report
        by_record: dict[object, list[Remains]] = defaultdict(list)
        for seq, run_id, subject in current:
            by_record[run_id if run_id in runs else subjects.get(subject, seq)].append(remains[seq])

        now, why = timezone.now(), storable(reason.strip())
        for id, run in runs.items():
            key = run.idempotency_key and calls.hashed_key(run.owner_id, run.idempotency_key)
            kept = {"erased_at": now, "erased_calls": made[id], "idempotency_key": key}
            Run.objects.filter(pk=id).update(**RUN_CONTENT, **kept, last_seq=0, secrets="")
            about: dict[str, object] = {"run": str(id), "agent": run.agent, "calls": canonical.digest(made[id])}
            about |= {"altered": True} if id in altered else {}
            log.erase(by_record[id], by, run.subject, of="run", reason=why, **about)
        for call, first in outside.items():
            log.erase(by_record[call], by, f"call:{call}", of="call", reason=why, call=call, tool=first.tool)
        for entry in standalone:
            log.erase(by_record[entry.seq], by, entry.subject, of="entry", reason=why)
        Segment.objects.filter(run__in=runs).delete()
        SlackPost.objects.filter(request__call__in=call_ids).update(digest="")
        calls.erase(call_ids, now)
    return Result(count, list(held))


def _with_retried_runs(records: Records) -> dict[uuid.UUID, Run]:
    """The runs that were asked for, and those that they retry."""
    chosen = [run for run in records.runs.values() if run.number in records.numbers]
    for run in chosen:
        if run.retry_of_id in records.runs:
            chosen.append(records.runs[run.retry_of_id])
    return {run.pk: run for run in chosen}


def _calls_made(run: Run) -> list[dict[str, str]]:
    """A call that could not be read may name a tool that the model made up, and such a name is content."""
    return [
        {
            "id": call.id,
            "tool": "" if call.proposed["arguments"] is None else call.tool,
            "outcome": call.outcome(run_ended=True),
        }
        for call in calls_of(run)
    ]


def _remains(entries: QuerySet[Entry]) -> dict[int, Remains]:
    return {entry.seq: Remains.of(entry, calls.facts_of(entry)) for entry in entries.iterator(100)}
