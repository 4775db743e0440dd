"""When the database fails under a worker. What has ended is kept, so that a restart of it opens no recovery."""

import time

from django.db import Error as DatabaseError
from django.db import connection

from agents.engine import execution, lease, waking
from agents.engine.entries import Address, Entry, Type
from agents.engine.filing import Filing
from agents.engine.journal import Journal
from agents.engine.lease import Lease
from agents.patterns.context import Proposal
from approvals.audit.chain import audited

PATIENCE = 120
PAUSE = 0.25


def outlast(held: Lease, unwritten: list[Entry]) -> None:
    """Wait for the database, write `unwritten`, and put the run back in the queue. Else its lease runs out."""
    deadline = time.monotonic() + PATIENCE
    while True:
        connection.close()
        try:
            return _hand_back(Journal(held), unwritten)
        except DatabaseError:
            if time.monotonic() > deadline:
                raise
            time.sleep(PAUSE)


def _hand_back(journal: Journal, unwritten: list[Entry]) -> None:
    with audited():
        journal.lock()
        # A commit can go through although its answer is lost.
        stored = {(entry.type, entry.address, entry.at) for entry in journal.stored}
        for entry in unwritten:
            if (entry.type, entry.address, entry.at) not in stored:
                journal.unwritten.append(entry)
                if entry.type == Type.TOOL_FINISHED:
                    execution.audit_finish(Filing(journal, entry.address, Proposal(entry.data["tool"], "")))
        with journal.committing(even_if_cancelled=True) as changes:
            journal.add(Type.RUN_INTERRUPTED, Address())  # counted, so that an error that always recurs fails the run
            changes |= lease.released(journal.run) | waking.queued(journal.run)
