"""Every change to a request. `decide` is for people; the rest is for sources and the sweeper."""

from approvals.actions.deadlines import fire_deadlines
from approvals.actions.deciding import decide
from approvals.actions.filing import (
    NotClaimable,
    claim,
    lapse,
    open_request,
    record_finding,
    record_outcome,
    settle_by_rule,
    supersede,
    withdraw,
)
from approvals.actions.pausing import pause, resume

__all__ = [
    "NotClaimable",
    "claim",
    "decide",
    "fire_deadlines",
    "lapse",
    "open_request",
    "pause",
    "record_finding",
    "record_outcome",
    "resume",
    "settle_by_rule",
    "supersede",
    "withdraw",
]
