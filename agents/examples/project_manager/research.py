"""Full-text search of `notes/`, where a file is a topic and each heading starts a note."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Literal, get_args

Topic = Literal["budgets", "teams", "technology"]

FILLER = re.compile(
    r"a|about|an|and|are|at|be|by|can|do|does|find|for|from|has|have|how|i|in|is|it|its|look|many|me|much|of|on|or|our|"
    r"out|research|s|should|tell|that|the|to|up|we|what|when|where|which|who|why|with|you"
)


@dataclass(frozen=True)
class Note:
    topic: str
    title: str
    text: str


def search(query: str, topic: Topic | None = None) -> list[Note]:
    """The three notes that best match any of the query's words. A word in the title counts fivefold."""
    # Quoted, so that no word is taken for search syntax.
    words = {f'"{word}"' for word in re.findall(r"\w+", query.lower()) if not FILLER.fullmatch(word)}
    if not words:
        return []
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE VIRTUAL TABLE notes USING fts5(topic, title, text, tokenize=porter)")
        db.executemany("INSERT INTO notes VALUES (?, ?, ?)", map(astuple, _notes(topic)))
        best = "SELECT * FROM notes WHERE notes MATCH ? ORDER BY bm25(notes, 1, 5, 1) LIMIT 3"
        return [Note(*row) for row in db.execute(best, [" OR ".join(sorted(words))])]


def _notes(topic: Topic | None) -> Iterator[Note]:
    for name in [topic] if topic else get_args(Topic):
        page = (Path(__file__).parent / "notes" / f"{name}.md").read_text(encoding="utf-8")
        for note in page.split("\n## ")[1:]:
            title, _, text = note.partition("\n")
            yield Note(name, title, " ".join(text.split()))
