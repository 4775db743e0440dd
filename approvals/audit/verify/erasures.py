"""Checks that a later erasure names each erased entry of a file, and repeats what is left of it. Needs no Django."""

import struct
from collections import defaultdict

from approvals.audit.formats import ERASABLE, ERASURE, Erased, Record, repeated_in
from approvals.audit.hashes import Fault
from approvals.core import canonical

CANNOT_BE_ERASED = "is erased, and no entry of its kind may be"
UNNAMED = "is erased, and no later erasure names it"
NOT_AS_REPEATED = "is not as its erasure recorded it"

_AWAITED = struct.Struct("q32s")
"""An entry's number, and a digest of what is left of it. Millions may lie between an entry and its erasure."""
_BLOCK = 1024


class Erasures:
    """Tracks the erasures in a file. Pass it each entry in order, after checking the entry's hash."""

    def __init__(self) -> None:
        self.erased = 0
        self.latest = 0
        """The number of the last erasure that an entry relies on."""
        self._awaited: dict[int, bytearray] = defaultdict(bytearray)
        self._is_erased: dict[int, bytearray] = defaultdict(lambda: bytearray(_BLOCK))
        """A byte for each entry, where a set of numbers would take sixty."""

    def fault_in(self, line: Record | Erased) -> Fault | None:
        if isinstance(line, Erased):
            if line.action not in ERASABLE:
                return Fault(line.seq, CANNOT_BE_ERASED)
            self.erased, self.latest = self.erased + 1, max(self.latest, line.erased_by)
            self._is_erased[line.seq // _BLOCK][line.seq % _BLOCK] = True
            self._awaited[line.erased_by] += _AWAITED.pack(line.seq, bytes.fromhex(canonical.digest(line.details)))
        elif line.action == ERASURE:
            repeated = repeated_in(line.details)
            for seq, digest in _AWAITED.iter_unpack(self._awaited.pop(line.seq, b"")):
                if seq not in repeated:
                    return Fault(seq, UNNAMED)
                if canonical.digest(repeated.pop(seq)) != digest.hex():
                    return Fault(seq, NOT_AS_REPEATED)
            # The others may be absent, or have been exported before they were erased. None may cite another erasure.
            for seq in repeated:
                if (block := self._is_erased.get(seq // _BLOCK)) and block[seq % _BLOCK]:
                    return Fault(seq, NOT_AS_REPEATED)
        return None

    def fault_at_end(self) -> Fault | None:
        unnamed = [_AWAITED.unpack_from(awaited)[0] for awaited in self._awaited.values()]
        return Fault(min(unnamed), UNNAMED) if unnamed else None
