"""Rows as Markdown, and their place in the page."""

from collections.abc import Sequence

from benchmarks.figures import Row, Target, number

HEADING = "## Figures\n"
NEXT_HEADING = "\n## "


def table(title: str, rows: Sequence[Row]) -> str:
    columns = list(dict.fromkeys(column for row in rows for column in row.figures))
    lines = [["", *columns], ["---"] * (len(columns) + 1)]
    lines += [[row.what, *(str(row.figures.get(column, "")) for column in columns)] for row in rows]
    if any(row.targets for row in rows):
        verdicts = ["Against the target", "---", *("<br>".join(map(_verdict, row.targets)) for row in rows)]
        lines = [[*cells, verdict] for cells, verdict in zip(lines, verdicts, strict=True)]
    return f"### {title}\n\n" + "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def with_figures(page: str, parts: Sequence[str]) -> str:
    """`page`, with `parts` in place of all that was under its heading for the figures."""
    before, rest = page.split(HEADING)
    return "\n".join([before + HEADING, *parts]) + rest[rest.index(NEXT_HEADING) :]


def _verdict(target: Target) -> str:
    value, limit = number(target.value), number(target.limit)
    if value == limit and not target.is_met:
        value = f"just over {value}"
    reached = f"{value} {target.unit}".strip()
    return f"{reached} (at most {limit}): {'met' if target.is_met else '**missed**'}"
