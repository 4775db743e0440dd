"""Every change to a request. `decide` is for people; the rest is for sources and the sweeper."""

from approvals.actions.deadlines import fire_deadlines
from approvals.actions.deciding import decide
from approvals.actions.filing import NotClaimable, claim, open_request, record_outcome, supersede, withdraw

__all__ = [
    "NotClaimable",
    "claim",
    "decide",
    "fire_deadlines",
    "open_request",
    "record_outcome",
    "supersede",
    "withdraw",
]
