"""Reports what a successful verification has proved, and what it has not. Needs no Django."""

from dataclasses import dataclass, field

from approvals.audit.formats import Checkpoint, Signed, Statement


@dataclass
class Report:
    established: list[str] = field(default_factory=list)
    not_established: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        parts = {"Established:": self.established, "Not established:": self.not_established}
        return "\n".join("\n- ".join([heading, *points]) for heading, points in parts.items())


def of_log(length: int, checkpoint: Checkpoint | None) -> Report:
    report = Report([f"The chain is unbroken from its start to entry {length:,}. Each entry matches its hash."])
    if not checkpoint:
        report.not_established.append(
            "That this is the original log. Without a checkpoint, a log that was cut short, "
            "or changed and hashed again, looks the same."
        )
        return report
    report.established.append(
        f"Up to entry {checkpoint.seq:,}, nothing was changed, removed or reordered since {_signing(checkpoint)}."
    )
    report.not_established.append(
        f"Anything after entry {checkpoint.seq:,}, where the checkpoint ends. "
        "Later entries could have been cut off, or changed and hashed again."
    )
    return report


def of_evidence(statement: Statement, checkpoint: Checkpoint | None) -> Report:
    count = len(statement.entries)
    report = Report(
        [f"For request {statement.request}, the file holds every entry ({count:,}) listed in {_signing(statement)}."],
        [
            f"Anything that happened after {_time(statement)}.",
            "That whoever holds the signing key left no entry off the list. Only the whole log shows that.",
        ],
    )
    if statement.open:
        report.not_established.append("How it ended. The request was still open: a decision or a result was to come.")
    if not checkpoint:
        report.not_established.append("That the log was not rewritten before the export. That takes a checkpoint.")
        return report
    covered = sum(entry.seq <= checkpoint.seq for entry in statement.entries)
    report.established.append(f"{covered:,} of the {count:,} entries are unchanged since {_signing(checkpoint)}.")
    if covered < count:
        report.not_established.append(
            f"That the entries after entry {checkpoint.seq:,}, where the checkpoint ends, "
            "were not rewritten before the export."
        )
    return report


def with_erasures(report: Report, erased: int, latest: int, checkpoint: Checkpoint | None) -> Report:
    """`erased` is how many entries are erased, and `latest` the number of the last erasure of any of them."""
    if erased:
        report.established.append(f"Each erased entry ({erased:,}) is named by a later erasure, and agrees with it.")
        report.not_established.append("What the erased entries held, beyond what their erasures repeat.")
    if checkpoint and latest > checkpoint.seq:
        report.established.append("Erasure is the one exception to what is said here of changes since the checkpoint.")
        report.not_established.append(
            f"That the erasures after the checkpoint, up to entry {latest:,}, repeat each run, tool, choice and "
            "outcome truly. For the entries that they erased, the checkpoint vouches only for the time, action, actor "
            "and subject. A later checkpoint shows that the erasures have not changed since."
        )
    return report


def _signing(signed: Signed) -> str:
    name = "checkpoint" if isinstance(signed, Checkpoint) else "statement"
    return f"the {name} signed at {_time(signed)} with the key {signed.key}"


def _time(signed: Signed) -> str:
    return f"{signed.at[:10]} {signed.at[11:19]} UTC"
