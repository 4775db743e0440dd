"""How a layer tells the layers above it, which it may not import, that something has happened."""

from django.dispatch import Signal

# Sent inside the transaction of the change, with the request, the run or the passkey as the sender.
request_opened = Signal()
request_edited = Signal()
"""Sent with `former_requirements`, those that were being asked, and `changes_stage`."""
stage_opened = Signal()
"""Sent with `is_again`, which is true if the request has gone back to the stage."""
request_escalated = Signal()
request_closed = Signal()
request_changed = Signal()
"""Sent with every audit entry about an opened request, except a refusal. The change may be only half made."""
run_finished = Signal()
passkey_changed = Signal()
"""Sent when a passkey is added or removed, with `by`, the name of whoever did it."""

deadlines_fired = Signal()
"""Sent on every round of a worker's sweeper, outside any transaction."""
rule_saved = Signal()
"""Sent once the rule, its sender, has been committed."""
stand_in_named = Signal()
"""Sent once the stand-in, its sender, has been committed."""
