"""Exports the audit log, signs checkpoints, verifies the database and changes the keys."""

import json
from collections.abc import Iterator
from functools import partial

from django.db.models import Count, Max
from django.http import QueryDict

from approvals.accounts.access import require_admin
from approvals.accounts.actor import Actor
from approvals.audit import access, chain, export, formats, keys, signatures
from approvals.audit.chain import audited
from approvals.audit.filters import EntryFilter
from approvals.audit.formats import Checkpoint, Record
from approvals.audit.hashes import Fault, Unverified
from approvals.audit.models import Action, Entry
from approvals.audit.verify import database, files, reports
from approvals.audit.verify.passkeys import Signatures
from approvals.audit.verify.reports import Report
from approvals.core.errors import Invalid
from approvals.core.text import storable


def export_log(*, by: Actor) -> Iterator[bytes]:
    """The whole log, ending with the entry that records this export."""
    return export.whole_log(record_export("log", by).seq)


def export_csv(query: QueryDict, *, by: Actor) -> Iterator[bytes]:
    access.require_exporter(by)
    filters = EntryFilter(query, Entry.objects.all())
    if not filters.is_valid():
        raise Invalid("A filter cannot be read. Correct it on the audit page, and download again.")
    used = {field.name: storable(field.data) for field in filters.form if field.data}
    own = record_export("csv", by, filters=used)
    return export.csv_chunks(filters.qs.filter(seq__lt=own.seq))


@audited()
def sign_checkpoint(*, by: Actor) -> bytes:
    """Signs the head from before its own entry, so the checkpoint also fits an export made just before it."""
    by, head = access.require_exporter(by), chain.head()
    signed = keys.sign("checkpoint", head)
    chain.record(Action.CHECKPOINT_SIGNED, by, f"checkpoint:{head.seq}", **signed)
    return formats.line(signed)


def verify_database(checkpoint: Checkpoint | None, key: str) -> Report:
    if checkpoint:
        signatures.require_signed(checkpoint, key)
    passkeys = Signatures()
    result = database.verify(also=[*database.registered, partial(_fault_in_signature, passkeys)])
    if checkpoint and (checkpoint.seq <= result.reached.seq or not result.fault):
        require_in_database(checkpoint, result.length)
    if result.fault:
        raise Unverified(str(result.fault))
    if not result.length:
        raise Unverified("The log is empty, so it shows nothing. Check SAYSO_DATA_DIR and SAYSO_DATABASE_URL.")
    report = reports.of_log(result.length, checkpoint)
    report.established.append("The columns that filters use, and the journals of ended runs, match their entries.")
    erased = Entry.objects.aggregate(count=Count("erased_by"), latest=Max("erased_by", default=0))
    return reports.with_erasures(passkeys.add_to(report), erased["count"], erased["latest"], checkpoint)


def _fault_in_signature(passkeys: Signatures, entry: Entry) -> Fault | None:
    """Checks the entry in its exported form, so that the database passes only if its export would."""
    if entry.action not in passkeys.ACTIONS or entry.erased_by_id:
        return None
    try:
        record = files.validated(json.loads(export.entry_line(entry)), Record)
    except ValueError as reason:
        return Fault(entry.seq, f"cannot be read: {reason}")
    passkeys.read(record)
    return None


@audited()
def adopt_keys(*, by: Actor) -> list[str]:
    """Make this host's keys the installation's. Returns the names of those that changed."""
    require_admin(by, "change the keys")
    old, new = keys.on_record(), keys.of_this_host()
    if changed := keys.differing():
        new.save()
        public_keys = {"old_public_key": old.public_key, "public_key": new.public_key}
        chain.record(Action.KEYS_CHANGED, by, keys.SUBJECT, changed=changed, **public_keys)
    return changed


@audited()
def record_export(form: str, by: Actor, **details: object) -> Entry:
    """Called before an export's first byte is sent, so that no export goes unrecorded."""
    by = access.require_exporter(by)
    return chain.record(Action.AUDIT_EXPORTED, by, f"export:{chain.next_seq()}", form=form, **details)


def require_in_database(checkpoint: Checkpoint, length: int) -> None:
    files.require_length(length, checkpoint)
    files.require_agreement(database.position_at(checkpoint.seq), checkpoint)
