import argparse
import importlib
import sys
import time
from pathlib import Path

from benchmarks import chart, machine, report
from benchmarks.figures import Row
from benchmarks.lab import ROOT, lab

# `pages` is last, because its loading leaves the disk busy.
MEASUREMENTS = [
    "cost",
    "long_plan",
    "turns",
    "parallel",
    "decision",
    "flood",
    "waiting",
    "crowd",
    "viewers",
    "idle",
    "chain",
    "limit",
    "awkward_input",
    "picture",
    "erasure",
    "pages",
]
PAGE, CHART = ROOT / "docs/benchmarks.md", "benchmarks.svg"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("only", nargs="*", help=f"any of: {', '.join(MEASUREMENTS)}")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to try the benchmark itself")
    options = parser.parse_args()
    if unknown := set(options.only) - set(MEASUREMENTS):
        parser.error(f"No measurement is named {min(unknown)!r}. Choose from: {', '.join(MEASUREMENTS)}.")
    parts, rows = measure(options.only or MEASUREMENTS, options.quick)
    write(parts, rows, ROOT / "benchmarks/results" if options.only or options.quick else PAGE.parent)


def measure(names: list[str], is_quick: bool) -> tuple[list[str], list[Row]]:
    with lab(is_quick=is_quick) as here:
        parts, rows = [machine.describe(here)], []
        print(parts[0], flush=True)
        for name in names:
            module, began = importlib.import_module(f"benchmarks.measurements.{name}"), time.monotonic()
            rows += (measured := list(module.measure(here)))
            parts.append(report.table(str(module.__doc__), measured))
            print(parts[-1], flush=True)
            print(f"({name} took {time.monotonic() - began:.0f} s)\n", file=sys.stderr)
    return parts, rows


def write(parts: list[str], rows: list[Row], folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    if charted := [row for row in rows if row.is_charted]:
        chart.draw(charted, folder / CHART)
        parts = [f"![Sayso, LangGraph and DBOS side by side. The tables below have the figures.]({CHART})\n", *parts]
    (folder / PAGE.name).write_text(report.with_figures(PAGE.read_text(), parts))
    print(f"Written to {(folder / PAGE.name).relative_to(ROOT)}.", file=sys.stderr)


if __name__ == "__main__":
    main()
