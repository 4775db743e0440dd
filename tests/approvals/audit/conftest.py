import re
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from django.core.management import CommandError, call_command
from django.db import connection

from approvals.accounts.actor import SYSTEM
from approvals.audit import chain, triggers
from approvals.audit.models import Action


@pytest.fixture
def write(database):
    """`write(3)` adds three entries to the chain."""

    def write(count=1, action=Action.CALL_ALLOWED, **details):
        with chain.audited():
            for _ in range(count):
                subject = f"call:{chain.next_seq()}"
                entry = chain.record(action, SYSTEM, subject, **{"tool": "budget", "rules": [], **details})
        return entry

    return write


@pytest.fixture
def without_triggers(database):
    """As the owner of the database could."""

    @contextmanager
    def without_triggers():
        triggers.remove(connection)
        try:
            yield
        finally:
            triggers.install(connection)

    return without_triggers


@pytest.fixture
def audit(database, capsysbinary, tmp_path):
    """`audit("verify", file=text, checkpoint=text)` gives what the command prints, or "Exit 1: " and why."""

    def audit(*arguments, **files):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
            arguments += (str(tmp_path / name),) if name == "file" else (f"--{name}={tmp_path / name}",)
        try:
            call_command("audit", *map(str, arguments))
        except CommandError as error:
            return f"Exit {error.returncode}: {error}"
        return capsysbinary.readouterr().out.decode()

    return audit


@pytest.fixture(scope="session")
def theirs():
    """The verifier in the manual, which stands for one that an auditor wrote."""
    manual = (Path(__file__).parents[3] / "docs" / "audit-format.md").read_text()
    code = re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1]
    assert set(re.findall(r"^\s*(?:from|import) (\w+)", code, re.MULTILINE)) == {"hashlib", "json", "cryptography"}
    exec(code, names := {})
    return SimpleNamespace(**names)
