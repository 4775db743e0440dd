"""The three systems side by side."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.layout_engine import ConstrainedLayoutEngine

from benchmarks.figures import Row, number

OURS, THEIRS, INK = "#2457c5", "#aab2bf", "#1c2430"


def draw(rows: Sequence[Row], path: Path) -> None:
    # Without a fixed salt, the ids in the file would change at every run.
    with matplotlib.rc_context({"svg.hashsalt": "sayso", "text.color": INK, "ytick.color": INK}):
        lines = -(-len(rows) // 2)
        canvas = Canvas(figsize=(9, 1.8 * lines + 0.5), layout=ConstrainedLayoutEngine(h_pad=0.12, w_pad=0.15))
        for place, row in enumerate(rows, 1):
            _panel(canvas.add_subplot(lines, 2, place), row)
        canvas.supxlabel("Shorter is better. A bar is the median, and its line spans the repeats.", fontsize=9)
        canvas.savefig(path, metadata={"Date": None, "Creator": None})


def _panel(axes: Axes, row: Row) -> None:
    longest = max(figure.high for figure in row.figures.values())
    for place, (name, figure) in enumerate(row.figures.items()):
        axes.barh(name, figure.median, height=0.62, color=OURS if name == "Sayso" else THEIRS)
        axes.hlines(place, figure.low, figure.high, color=INK, linewidth=1)
        axes.text(figure.high + longest / 50, place, number(figure.median), va="center")
    axes.set_title(row.what, loc="left", fontsize=11, fontweight="bold")
    axes.set(xlim=(0, 1.2 * longest), xticks=[])
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
