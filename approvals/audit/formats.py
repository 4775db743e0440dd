"""The lines of exports, evidence and checkpoints, as docs/audit-format.md promises them. Needs no Django."""

import json
import re
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from approvals.audit import hashes
from approvals.audit.hashes import Position
from approvals.core import canonical

Hex = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Number = Annotated[int, Field(ge=0, lt=2**63)]
Time = Annotated[str, Field(pattern=r"^[0-9]{4}-[0-9-]{5}T[0-9:]{8}\.[0-9]{6}Z$")]

ERASURE = "content.erased"
ERASABLE = frozenset(
    {
        *("run.started", "run.message", "run.cancelled", "run.finished"),
        *("request.opened", "request.escalated", "request.stage_opened"),
        *("request.expired", "request.withdrawn", "request.superseded"),
        *("thread.asked", "thread.answered", "thread.unanswered"),
        *("decision.made", "decision.refused", "approval.uncounted"),
        *("call.claimed", "call.counted", "call.finished", "call.allowed", "call.blocked"),
        *("agent.paused", "audit.exported"),
    }
)
"""The triggers hold this list too, so a change to it needs a migration that installs them again."""

# JSON may leave these as they are, but some readers end a line at them, and terminals obey or hide them.
_UNSAFE = re.compile("[\x80-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff]")


class StrictModel(BaseModel):
    """Refuses unknown fields, because no hash would cover them."""

    model_config = ConfigDict(strict=True, extra="forbid", frozen=True)


class Who(StrictModel):
    name: str
    roles: list[str]
    via: str


class Shown(StrictModel):
    """The fields that every entry has, whether or not it is erased."""

    version: int
    seq: int
    at: Time
    action: str
    actor: Who
    subject: str
    details: dict[str, Any]
    previous: Hex
    hash: Hex

    def _hash_with(self, version: int, details_digest: str) -> str:
        body = hashes.body_digest(self.at, self.action, self.actor.model_dump(), self.subject, details_digest)
        return hashes.link_hash(version, self.previous, self.seq, body)


class Record(Shown):
    """An entry in full."""

    # The salt and the details are hashed as one text. A fixed length keeps the border between them in place.
    salt: Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]

    def computed_hash(self) -> str:
        return self._hash_with(self.version, hashes.details_digest(self.salt, canonical.dumps(self.details)))


class Erased(Shown):
    """An erased entry. Its hash does not cover the `details` that are left. The erasure that repeats them does."""

    version: Annotated[int, Field(ge=hashes.ERASED_VERSION)]
    details_digest: Hex
    erased_by: Number

    def computed_hash(self) -> str:
        return self._hash_with(hashes.VERSION, self.details_digest)


def repeated_in(erasure: dict[str, Any]) -> dict[int, Any]:
    """What an erasure's details keep of each entry that it names, by number. Empty if they are malformed."""
    try:
        return {each["seq"]: each["details"] for each in erasure["entries"] if _is_number(each["seq"])}
    except (KeyError, TypeError):
        return {}


def _is_number(value: object) -> bool:
    return type(value) is int and 0 < value < 2**63


class Link(StrictModel):
    """Replaces, in evidence, an entry about something else. It has only what is needed to compute the chain."""

    version: int
    seq: int
    body: Hex


class Place(StrictModel):
    seq: Number
    hash: Hex

    @property
    def position(self) -> Position:
        return Position(self.seq, self.hash)


class Signed(Place):
    """A signed record of where the chain ended at one time."""

    version: int
    at: Time
    key: Hex
    signature: Annotated[str, Field(pattern=r"^[0-9a-f]{128}$")]


class Checkpoint(Signed):
    type: Literal["checkpoint"]


class Statement(Signed):
    """The first line of evidence. It lists the entries, so none can be dropped or passed off as a link."""

    type: Literal["evidence"]
    request: Annotated[str, Field(pattern=r"^[0-9a-f-]{36}$")]
    open: bool
    entries: Annotated[list[Place], Field(min_length=1)]
    linked_to: Place | None


def line(fields: dict[str, Any]) -> bytes:
    text = json.dumps(fields, separators=(",", ":"), ensure_ascii=False)
    return f"{_UNSAFE.sub(lambda found: json.dumps(found[0])[1:-1], text)}\n".encode()
