"""Checks a run's journal against the digest that the audit chain recorded when the run ended, or was erased."""

from agents.engine import store
from agents.engine.events import JournalDigest
from agents.models import Run
from approvals.audit.hashes import Fault
from approvals.audit.models import Action, Entry
from approvals.core import canonical


def fault_in_journal(entry: Entry) -> Fault | None:
    if entry.action == Action.CONTENT_ERASED and entry.run_id:
        if entry.data.get("altered"):
            return Fault(entry.seq, f"erased run {entry.run_id}, whose journal had been changed since it ended")
        erased = Run.objects.filter(pk=entry.run_id, erased_at__isnull=False, segments=None)
        if canonical.digest(erased.values_list("erased_calls", flat=True).first()) != entry.data.get("calls"):
            return Fault(entry.seq, f"erased run {entry.run_id}, whose calls have been changed since")
    if entry.action != Action.RUN_FINISHED or not entry.run_id or entry.erased_by_id:
        return None
    if str(JournalDigest(store.read(entry.run_id))) == entry.data.get("journal"):
        return None
    if Entry.objects.filter(pk=entry.pk, erased_by__isnull=False).exists():  # since it was read
        return None
    return Fault(entry.seq, f"ended run {entry.run_id}, whose journal has been changed since")
