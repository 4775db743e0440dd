import argparse
import importlib

from benchmarks import report
from benchmarks.lab import lab

parser = argparse.ArgumentParser(prog="make bench")
parser.add_argument("only", nargs="*")
parser.add_argument("--quick", action="store_true")
options = parser.parse_args()
with lab(is_quick=options.quick) as here:
    for name in options.only or ["cost"]:
        module = importlib.import_module(f"benchmarks.measurements.{name}")
        print(report.table(str(module.__doc__), list(module.measure(here))), flush=True)
