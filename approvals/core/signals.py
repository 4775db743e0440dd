"""How a layer tells the layers above it, which it may not import, that something has happened."""

from django.dispatch import Signal

# Sent inside the transaction of the change, with the request, the run or the passkey as the sender.
request_opened = Signal()
request_edited = Signal()
"""With `former_requirements`, those that were being asked, and `changes_stage`."""
stage_opened = Signal()
"""With `is_again`, if the request has gone back to it."""
request_escalated = Signal()
request_closed = Signal()
request_changed = Signal()
"""With every audit entry about a request that has been opened, but for a refusal. The change may be half made."""
run_finished = Signal()
passkey_changed = Signal()
"""It was added or removed. With `by`, the name of whoever did it."""

deadlines_fired = Signal()
"""Sent on every round of a worker's sweeper, outside any transaction."""
rule_saved = Signal()
"""Sent once the rule, its sender, has been committed."""
stand_in_named = Signal()
"""Sent once the stand-in, its sender, has been committed."""
