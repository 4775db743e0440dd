"""The fixtures are in tests/support, one file for each subject."""

import gc
import os
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.settings import ON_POSTGRESQL

pytest_plugins = [
    "tests.support.database",
    "tests.support.people",
    "tests.support.runs",
    "tests.support.rules",
    "tests.support.mail",
    "tests.support.slack",
    "tests.support.site",
    "tests.support.browser",
    "tests.support.installation",
]


collect_ignore = [] if sys.version_info < (3, 15) else ["agents/examples/chat_usd"]  # usd-core has no wheel for it

DATABASE_IS_INCIDENTAL = (
    *(f"tests/agents/{part}/" for part in ("examples", "llm", "patterns", "tools")),
    *(f"tests/{part}/" for part in ("browser", "docs", "benchmarks")),
    *(f"tests/agents/test_{name}.py" for name in ("testing", "terminal")),
    *(f"tests/agents/engine/test_{name}.py" for name in ("mcp_tools", "time_outs")),
    *(f"tests/agents/views/test_{name}.py" for name in ("run_page", "rows")),
    *(f"tests/approvals/audit/test_{name}.py" for name in ("sentences", "passkey_evidence")),
    *(f"tests/approvals/views/accounts/test_{name}.py" for name in ("identity_providers", "password_reset")),
    *(f"tests/approvals/views/inbox/test_{start}" for start in ("editing_", "any_schema", "what_", "large_")),
    "tests/approvals/notifications/test_messages.py",
    "tests/approvals/views/rules/test_limits_and_stages.py",
)
"""These check words, forms or another program, and other tests send the same queries."""
IN_FULL = ("tests/approvals/calls/test_races.py", "tests/approvals/calls/test_locks.py", "tests/releases/")
AWKWARD = ("\\x00", "\\ud")
"""In a case's name: characters that only PostgreSQL refuses."""
SLOW = tuple(f"tests/{part}/" for part in ("cluster", "chaos", "shipping", "browser", "processes", "releases"))


def pytest_configure(config):
    config.addinivalue_line("markers", "postgresql: needs row locks, so it runs only in the pass on PostgreSQL")
    os.environ["PYTHONPATH"] = str(Path(__file__).parent / "support/children")


def pytest_itemcollected(item):
    """The tests of a file that share a browser go to one process, which starts it once."""
    if "browser" in item.fixturenames and not item.get_closest_marker("xdist_group"):
        item.add_marker(pytest.mark.xdist_group(item.path.stem))


def pytest_collection_modifyitems(config, items):
    """The second pass, on PostgreSQL, repeats what depends on the database and needs no browser.

    Of a test's many cases it takes every sixth, since they differ in their values and not in their queries.
    """
    cases = Counter()

    def is_sampled(item):
        cases[test := item.nodeid.partition("[")[0]] += 1
        return cases[test] % 6 == 1 or test.startswith(IN_FULL) or any(each in item.name for each in AWKWARD)

    def belongs(item):
        if not ON_POSTGRESQL:
            return not item.get_closest_marker("postgresql")
        uses_it = "database" in item.fixturenames and "browser" not in item.fixturenames
        if item.get_closest_marker("postgresql"):
            return uses_it
        return uses_it and not item.nodeid.startswith(DATABASE_IS_INCIDENTAL) and is_sampled(item)

    chosen = {item: belongs(item) for item in items}
    config.hook.pytest_deselected(items=[item for item in items if not chosen[item]])
    # The slow ones go first, so that no process is left with one of them at the end.
    items[:] = sorted(filter(chosen.get, items), key=lambda item: not item.nodeid.startswith(SLOW))


def pytest_collection_finish():
    """Or the collector would go through every module and test again and again."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"In CI a skipped test is a failure: {report.longrepr}"
    return report
