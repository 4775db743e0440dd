"""`python -m agents.examples reset` puts the examples' data back as it was shipped."""

import argparse
import os
from pathlib import Path

from dotenv import load_dotenv

from . import reset

parser = argparse.ArgumentParser(prog="python -m agents.examples", description=reset.__doc__)
parser.add_argument("command", choices=["reset"])
parser.parse_args()

# Django's settings are not loaded here, so find the data folder the way they do.
load_dotenv(".env")
folder = Path(os.environ.get("SAYSO_DATA_DIR") or "data").expanduser().resolve()
if not folder.is_dir():
    parser.error(f"there is no data folder at {folder}. Run this where you run Sayso, or set SAYSO_DATA_DIR.")
os.environ["SAYSO_DATA_DIR"] = str(folder)

reset()
print(f"Reset the examples in {folder}.")
