import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "guarantees.md").read_text()
NAMED = re.compile(r"`(tests/[\w/]+\.py)::(\w+)`")


def test_each_guarantee_states_its_assumptions_and_names_a_test():
    promises = re.findall(r"(?ms)^### \d+\. .*?(?=^##)", PAGE)
    assert len(promises) == 17
    assert [promise for promise in promises if not ("Assumes" in promise and NAMED.search(promise))] == []


def test_every_named_test_exists():
    missing = [name for file, name in NAMED.findall(PAGE) if f"\ndef {name}(" not in (ROOT / file).read_text()]
    assert missing == []
