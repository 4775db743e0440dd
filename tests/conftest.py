"""The fixtures are in tests/support, one file for each subject."""

import os

import pytest

from tests.settings import ON_POSTGRESQL

pytest_plugins = [
    "tests.support.database",
    "tests.support.people",
    "tests.support.runs",
    "tests.support.rules",
    "tests.support.mail",
    "tests.support.site",
    "tests.support.browser",
    "tests.support.installation",
]


def pytest_configure(config):
    config.addinivalue_line("markers", "postgresql: needs row locks, so it runs only in the pass on PostgreSQL")


def pytest_collection_modifyitems(config, items):
    """The second pass, on PostgreSQL, takes what uses the database without a browser. The first takes the rest."""

    def belongs(item):
        if not ON_POSTGRESQL:
            return not item.get_closest_marker("postgresql")
        return "database" in item.fixturenames and "browser" not in item.fixturenames

    config.hook.pytest_deselected(items=[item for item in items if not belongs(item)])
    items[:] = filter(belongs, items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"In CI a skipped test is a failure: {report.longrepr}"
    return report
