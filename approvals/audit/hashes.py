"""The audit chain's hashes, positions and faults. Needs no Django."""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from approvals.core import canonical
from approvals.core.errors import Invalid

VERSION = 1
ERASED_VERSION = 2
"""The format version of an erased entry's line in a file. Its hash is still that of version 1."""
GENESIS = "0" * 64


def timestamp(at: datetime) -> str:
    return at.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def details_digest(salt: str, details: str) -> str:
    """The salt makes it unguessable, so evidence can include it safely, and so can an erased entry."""
    return hashlib.sha256((salt + details).encode()).hexdigest()


def body_digest(at: str, action: str, actor: dict[str, Any], subject: str, details_digest: str) -> str:
    return canonical.digest([at, action, actor, subject, details_digest])


def link_hash(version: int, previous: str, seq: int, body: str) -> str:
    return canonical.digest([version, previous, seq, body])


@dataclass(frozen=True)
class Position:
    """An entry's number and hash. The hash covers every earlier entry too."""

    seq: int = 0
    hash: str = GENESIS


START = Position()


@dataclass(frozen=True)
class Fault:
    seq: int
    problem: str

    def __str__(self) -> str:
        return f"Entry {self.seq:,} {self.problem}."


class Unverified(Invalid):
    """A file or the database is not what it should be. The message names the first thing that is wrong."""

    code = "unverified"
