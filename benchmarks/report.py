"""Rows as Markdown."""

from collections.abc import Sequence

from benchmarks.figures import Row, Target, number


def table(title: str, rows: Sequence[Row]) -> str:
    columns = list(dict.fromkeys(column for row in rows for column in row.figures))
    lines = [["", *columns, "Against the target"], ["---"] * (len(columns) + 2)]
    for row in rows:
        figures = [str(row.figures.get(column, "")) for column in columns]
        lines.append([row.what, *figures, "<br>".join(map(_verdict, row.targets))])
    return f"### {title}\n\n" + "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def _verdict(target: Target) -> str:
    reached = f"{number(target.value)} {target.unit}".strip()
    return f"{reached} (at most {number(target.limit)}): {'met' if target.is_met else '**missed**'}"
