"""`make chaos`. docs/guarantees.md describes the method."""

import shutil
import signal
import sys
import tempfile
from argparse import ArgumentParser
from pathlib import Path

import pytest

from tests.chaos import storm
from tests.chaos.faults import KINDS
from tests.chaos.sabotage import SAFEGUARDS

parser = ArgumentParser(prog="python -m tests.chaos", description="Many runs on a cluster, under faults.")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--runs", type=int, default=1000)
parser.add_argument("--without", choices=SAFEGUARDS, default="", help="take a safeguard out, to see what it holds")
options = parser.parse_args()
if options.runs < len(KINDS):
    parser.error(f"--runs must be at least {len(KINDS)}, so that each kind of fault has a run to hit.")

signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a time limit, too, stops what was started
folder = Path(tempfile.mkdtemp(prefix="sayso-chaos-"))
lacking = f", without {options.without}" if options.without else ""
print(f"Seed {options.seed}, {options.runs:,} runs{lacking}. Logs are in {folder}, and stay if it fails.\n", flush=True)
try:
    report = storm.run(folder, options.seed, options.runs, options.without)
except pytest.skip.Exception as missing_program:
    sys.exit(missing_program.msg)
print(report)
if not report.is_clean:
    sys.exit(1)
shutil.rmtree(folder)
