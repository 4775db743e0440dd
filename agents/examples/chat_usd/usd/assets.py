"""The asset folder: searching it, and making sure that an asset leads nowhere outside it."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from pxr import Sdf, Tf, UsdUtils

from .. import files
from ..files import Refused
from ..results import Asset, Matches
from . import stages

SUFFIXES = (*files.LAYER_SUFFIXES, ".usdz")
MOST_FILES = 5_000
FILLER = {"a", "an", "and", "asset", "assets", "for", "in", "of", "on", "some", "the", "to", "usd", "with"}


def search(query: str) -> Matches:
    """The five assets whose path, documentation and keywords best match any of the query's words."""
    # Quoted, so that no word is taken for search syntax.
    words = " OR ".join(f'"{word}"' for word in _words(query).split() if word not in FILLER)
    with files.locked(), closing(sqlite3.connect(":memory:")) as db:
        folder = files.asset_folder()
        paths = sorted(path for path in folder.rglob("*") if _is_asset(path, folder))
        db.execute("CREATE VIRTUAL TABLE assets USING fts5(path UNINDEXED, doc, name, keywords, tokenize=porter)")
        searched = db.executemany("INSERT INTO assets VALUES (?, ?, ?, ?)", _entries(paths, folder)).rowcount
        best = "SELECT path, doc FROM assets WHERE assets MATCH ? ORDER BY bm25(assets, 0, 1, 5, 2) LIMIT 5"
        rows = db.execute(best, [words]) if words else db.execute("SELECT path, doc FROM assets LIMIT 5")
        return Matches([Asset(*row) for row in rows], searched, len(paths) - searched)


def layer_of(asset: str) -> Sdf.Layer:
    folder = files.asset_folder()
    if Path(asset).is_absolute() or ".." in Path(asset).parts or not _is_asset(folder / asset, folder):
        raise Refused(f"The asset folder has no asset {asset}. Use a path exactly as the search gives it.")
    with stages.explained(f"The asset {asset} cannot be read"):
        _stay_inside(str(folder / asset), folder, set())
        return Sdf.Layer.FindOrOpen(str(folder / asset))


def _is_asset(path: Path, folder: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and path.is_file() and path.resolve().is_relative_to(folder.resolve())


def _entries(paths: list[Path], folder: Path) -> Iterator[tuple[str, str, str, str]]:
    for path in paths[:MOST_FILES]:
        with suppress(Tf.ErrorException):  # one broken file must not end the search
            layer, name = Sdf.Layer.OpenAsAnonymous(str(path), metadataOnly=True), path.relative_to(folder)
            title = _words(f"{name.with_suffix('')} {layer.defaultPrim}")
            keywords = str(layer.customLayerData.get("keywords", ""))
            yield name.as_posix(), " ".join(layer.documentation.split())[:300], title, keywords


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z0-9])", " ", text))).lower()


def _stay_inside(identifier: str, folder: Path, seen: set[Path]) -> None:
    """Follow sublayers, references, payloads and textures, looking at each path before its file is opened."""
    seen.add(Path(identifier).resolve())
    layer = Sdf.Layer.FindOrOpen(identifier)
    for written in (path for kind in UsdUtils.ExtractExternalReferences(identifier) for path in kind):
        target = layer.ComputeAbsolutePath(written)
        file = stages.file_of(target)
        # A bare name that leads to no file, such as OmniPBR.mdl, is for a renderer to look up.
        is_name = written == Path(written).name and not file.is_absolute() and not file.exists()
        # What an address or an expression leads to cannot be known here.
        if re.search(r"`|^\w\w+:", written) or not (is_name or file.resolve().is_relative_to(folder.resolve())):
            raise Refused(f"{Path(identifier).name} uses {written}, which is outside the asset folder.")
        if Path(target.rstrip("]")).suffix.lower() in SUFFIXES and file.exists() and Path(target).resolve() not in seen:
            _stay_inside(target, folder, seen)
