"""Reads and verifies exported logs, evidence and checkpoints, a line at a time. Needs no Django."""

import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, count
from typing import Any, NoReturn, TypeVar

from pydantic import ValidationError

from approvals.audit import hashes, signatures
from approvals.audit.formats import Checkpoint, Erased, Link, Record, Statement, StrictModel
from approvals.audit.hashes import START, Fault, Position, Unverified
from approvals.audit.verify import reports
from approvals.audit.verify.erasures import Erasures
from approvals.audit.verify.passkeys import Signatures, SignedRequests
from approvals.audit.verify.reports import Report

MAX_LINE = 64_000_000
MAX_CHECKPOINT = 10_000
S = TypeVar("S", bound=StrictModel)


@dataclass(frozen=True)
class Line:
    number: int
    text: str

    def fields(self) -> dict[str, Any]:
        """The line's JSON object. Raises ValueError if it is malformed, or could be read in two ways."""
        if len(self.text) > MAX_LINE:
            raise ValueError(f"it is longer than {MAX_LINE:,} characters")
        try:
            fields = json.loads(self.text, object_pairs_hook=_without_repeats)
        except (json.JSONDecodeError, RecursionError):
            raise ValueError("it is not one whole JSON object") from None
        if not isinstance(fields, dict):
            raise ValueError("it is not a JSON object")
        return fields


def _read_lines(file: io.BufferedReader) -> Iterator[Line]:
    """The file's lines that are not blank. Only CR and LF end a line."""
    with _as_text(file, "file") as text:
        for number in count(1):
            if not (found := text.readline(MAX_LINE + 1)):
                return
            if not found.isspace() or len(found) > MAX_LINE:
                yield Line(number, found)


def validated(fields: dict[str, Any], model: type[S]) -> S:
    """The fields as an instance of `model`. Raises ValueError, with the reason."""
    version = fields.get("version")
    if isinstance(version, int) and version > hashes.ERASED_VERSION:
        raise ValueError(f"it is in format {version}, which needs a newer Sayso")
    if version == hashes.ERASED_VERSION and model is not Erased:
        raise ValueError(f"it is in format {version}, which is only for erased entries")
    try:
        return model.model_validate(fields)
    except ValidationError as invalid:
        first = invalid.errors()[0]
        problem = {"missing": "is missing", "extra_forbidden": "does not belong"}.get(first["type"], "is malformed")
        raise ValueError(f"the field {'.'.join(map(str, first['loc']))[:60]!a} {problem}") from None


def read_checkpoint(file: io.BufferedReader) -> Checkpoint:
    """Reads the whole file as one object, because an editor may have spread it over several lines."""
    try:
        with _as_text(file, "checkpoint") as text:
            return validated(Line(1, text.read(MAX_CHECKPOINT)).fields(), Checkpoint)
    except ValueError as reason:
        raise Unverified(f"That is not a checkpoint: {reason}. Use the file as Sayso gave it.") from None


def read_public_key(text: str) -> str:
    key = "".join(text.split()).lower()
    if not re.fullmatch("[0-9a-f]{64}", key):
        raise Unverified("A public key is 64 hex digits. Copy it from the Evidence page, or from `sayso audit key`.")
    return key


@contextmanager
def _as_text(file: io.BufferedReader, name: str) -> Iterator[io.TextIOWrapper]:
    try:
        with io.TextIOWrapper(file, json.detect_encoding(file.peek(4))) as text:
            yield text
    except UnicodeDecodeError:
        raise Unverified(
            f"The {name} is neither UTF-8 nor UTF-16, or was cut short inside a character. Use it as Sayso gave it."
        ) from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError("it repeats a key")
    return fields


def verify_file(file: io.BufferedReader, checkpoint: Checkpoint | None, key: Callable[[], str]) -> Report:
    """Verifies a log or evidence. `key` returns the public key to trust, and is called only if something is signed."""
    if checkpoint:
        signatures.require_signed(checkpoint, key())
    lines = _read_lines(file)
    if not (first := next(lines, None)):
        raise Unverified("The file is empty, so it shows nothing. Export it again.")
    erasures, statement = Erasures(), _statement_in(first)
    passkeys = SignedRequests() if statement else Signatures()
    if statement:
        signatures.require_signed(statement, key())
        _walk_evidence(lines, statement, checkpoint, erasures, passkeys)
        if checkpoint:
            _require_linked(statement, checkpoint)
        report = reports.of_evidence(statement, checkpoint)
    else:
        report = reports.of_log(_walk_log(chain([first], lines), checkpoint, erasures, passkeys), checkpoint)
    if fault := erasures.fault_at_end():
        raise Unverified(str(fault))
    return reports.with_erasures(passkeys.add_to(report), erasures.erased, erasures.latest, checkpoint)


def require_agreement(position: Position | None, checkpoint: Checkpoint | None) -> None:
    if position and checkpoint and position.seq == checkpoint.seq and position.hash != checkpoint.hash:
        _fail(position.seq, "is not the one in the checkpoint. It or an earlier one was changed and hashed again")


def require_length(length: int, checkpoint: Checkpoint | None, advice: str = "") -> None:
    if checkpoint and length < checkpoint.seq:
        _fail(length + 1, f"is missing. The checkpoint shows that the log reached entry {checkpoint.seq:,}{advice}")


def _walk_log(lines: Iterable[Line], checkpoint: Checkpoint | None, erasures: Erasures, passkeys: Signatures) -> int:
    reached = START
    for line in lines:
        with _reporting_unreadable(line, reached.seq + 1):
            reached = _check_link(found := _entry(line.fields()), reached.seq + 1, reached, erasures)
        require_agreement(reached, checkpoint)
        if isinstance(found, Record):
            passkeys.read(found)
    advice = ". The file may be older than the checkpoint, or else its end was cut off. Verify a newer export"
    require_length(reached.seq, checkpoint, advice)
    return reached.seq


def _walk_evidence(
    lines: Iterable[Line], statement: Statement, checkpoint: Checkpoint | None, erasures: Erasures, passkeys: Signatures
) -> None:
    listed = {entry.seq: entry.hash for entry in statement.entries}
    due, reached = _expected_numbers(statement), START
    for line in lines:
        if (seq := next(due, None)) is None:
            raise Unverified(f"Line {line.number:,} was added after the evidence was signed.")
        with _reporting_unreadable(line, seq):
            reached = _check_link(found := _record_or_link(line, seq, in_full=seq in listed), seq, reached, erasures)
        if listed.get(seq, reached.hash) != reached.hash:
            _fail(seq, "is not the one that was signed")
        if statement.linked_to and statement.linked_to.seq == seq and statement.linked_to.hash != reached.hash:
            _fail(seq, "is not where the links should lead. One of them was changed")
        require_agreement(reached, checkpoint)
        if isinstance(found, Record):
            passkeys.read(found)
    if (seq := next(due, None)) is not None:
        _fail(seq, "is missing")


def _expected_numbers(statement: Statement) -> Iterator[int]:
    """Every number from the first entry to where the links end, and then those of the remaining entries."""
    end = statement.linked_to.seq if statement.linked_to else 0
    yield from range(statement.entries[0].seq, end + 1)
    yield from (entry.seq for entry in statement.entries if entry.seq > end)


def _entry(fields: dict[str, Any]) -> Record | Erased:
    return validated(fields, Erased) if "details_digest" in fields else validated(fields, Record)


def _record_or_link(line: Line, seq: int, *, in_full: bool) -> Record | Erased | Link:
    fields = line.fields()
    found = validated(fields, Link) if "body" in fields else _entry(fields)
    if found.seq == seq and in_full == isinstance(found, Link):
        _fail(seq, "was replaced by a bare link" if in_full else "is not one that was signed")
    return found


def _check_link(found: Record | Erased | Link, seq: int, before: Position, erasures: Erasures) -> Position:
    if found.seq != seq:
        _fail(seq, f"is missing or out of order. Entry {found.seq:,} is in its place")
    if isinstance(found, Link):
        return Position(seq, hashes.link_hash(found.version, before.hash, seq, found.body))
    if found.hash != found.computed_hash():
        _fail(seq, "was changed after it was written")
    if before.seq == seq - 1 and found.previous != before.hash:
        _fail(seq, "does not follow from the entry before it")
    if fault := erasures.fault_in(found):
        raise Unverified(str(fault))
    return Position(seq, found.hash)


def _require_linked(statement: Statement, checkpoint: Checkpoint) -> None:
    """Fails if the evidence cannot be compared with the checkpoint, since passing would imply that it was."""
    if checkpoint.seq < statement.entries[0].seq:
        raise Unverified("The checkpoint is older than these entries, so it says nothing of them. Use a later one.")
    if not statement.linked_to or checkpoint.seq > statement.linked_to.seq:
        raise Unverified(
            f"The evidence is intact, but has no links to entry {checkpoint.seq:,}, so it cannot be compared with "
            "this checkpoint. Export the evidence again, and give it the checkpoint."
        )


def _statement_in(first: Line) -> Statement | None:
    with _reporting_unreadable(first, 1):
        fields = first.fields()
    if fields.get("type") == "checkpoint":
        raise Unverified("That file is a checkpoint. Give it as the checkpoint, to check a log against it.")
    try:
        return validated(fields, Statement) if "type" in fields else None
    except ValueError as reason:
        raise Unverified(f"The signed statement on line {first.number:,} cannot be read: {reason}.") from None


@contextmanager
def _reporting_unreadable(line: Line, seq: int) -> Iterator[None]:
    try:
        yield
    except (ValueError, RecursionError) as reason:
        _fail(seq, f"cannot be read from line {line.number:,}: {reason}")


def _fail(seq: int, problem: str) -> NoReturn:
    raise Unverified(str(Fault(seq, problem))) from None
