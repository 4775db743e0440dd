"""A change that has been made in memory: its diff, and saving it."""

import hashlib
import os
from collections.abc import Callable
from difflib import unified_diff
from pathlib import Path

from pxr import Usd

from .. import files
from ..files import Refused
from . import stages, text

LONGEST_LINE = 400
"""A mesh's points are one line, of any length."""


class Rehearsal:
    def __init__(self, stage: Usd.Stage, edit: Callable[[Usd.Stage], str]) -> None:
        self._layer = stage.GetRootLayer()
        self._path = Path(self._layer.realPath)
        if not (os.access(self._path, os.W_OK) and os.access(self._path.resolve().parent, os.W_OK)):
            raise Refused(f"{self._path.name} or its folder is read-only, so no change can be saved.")
        used = stages.files_of(stage)
        self._before, errors = self._layer.ExportToString(), len(stage.GetCompositionErrors())
        self.report = edit(stage)
        self._after = self._layer.ExportToString()
        self._files = sorted(used | stages.files_of(stage))  # with any asset that the change brings in
        self.revision = _revision(self._files)
        if self._after == self._before:
            raise Refused("The stage is already like that, so there is nothing to change.")
        if len(stage.GetCompositionErrors()) > errors:
            raise Refused(f"It would break the stage: {str(stage.GetCompositionErrors()[-1])[:300]}")

    def diff(self) -> str:
        """The header names the revision, so a change anywhere in the stage makes this another preview."""
        old, new = self._texts() or (self._before, self._after)
        name = self._path.name
        lines = unified_diff(_lines(old), _lines(new), f"{name} (revision {self.revision})", name, lineterm="")
        return "\n".join(map(_shortened, lines))

    def save(self) -> None:
        with files.replacing(self._path) as draft:
            if texts := self._texts():
                draft.write_bytes(texts[1].encode())
            elif not self._layer.Export(str(draft), args={"format": "usdc"} if draft.suffix == ".usd" else {}):
                raise Refused(f"USD could not write {self._path.name}, so nothing was saved.")
            self.require(self.revision)  # an editor does not take our lock

    def require(self, revision: str) -> None:
        if _revision(self._files) != revision:
            raise Refused("The stage changed just before the save, so nothing was saved. Ask for the change again.")

    def _texts(self) -> tuple[str, str] | None:
        """The file as it is and as it will be, unless it is binary."""
        content = self._path.read_bytes()
        if not content.startswith(b"#usda"):
            return None
        written = content.decode()
        return written, text.rewritten(written, self._before, self._after)


def _revision(paths: list[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


def _lines(content: str) -> list[str]:
    return content.replace("\r\n", "\n").split("\n")


def _shortened(line: str) -> str:
    rest = len(line) - LONGEST_LINE
    return f"{line[:LONGEST_LINE]}… ({rest:,} more characters)" if rest > 0 else line
