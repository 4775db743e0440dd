from contextlib import contextmanager

import pytest
from django.db import connection

from approvals.accounts.actor import SYSTEM
from approvals.audit import chain, triggers
from approvals.audit.models import Action


@pytest.fixture
def write(database):
    """`write(3)` adds three entries to the chain."""

    def write(count=1, action=Action.CALL_ALLOWED, **details):
        with chain.audited():
            for _ in range(count):
                subject = f"call:{chain.next_seq()}"
                entry = chain.record(action, SYSTEM, subject, **{"tool": "budget", "rules": [], **details})
        return entry

    return write


@pytest.fixture
def without_triggers(database):
    """As the owner of the database could."""

    @contextmanager
    def without_triggers():
        triggers.remove(connection)
        try:
            yield
        finally:
            triggers.install(connection)

    return without_triggers
