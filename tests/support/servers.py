"""A PostgreSQL and a Redis of the tests' own, on loopback."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.ports import is_open
from tests.support.waiting import eventually


def program(name, package, *also_in):
    """Its path. Without it the test is skipped."""
    if not (path := shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, also_in)]))):
        pytest.skip(f"{name} is missing. Install it: `apt install {package}` or `brew install {package}`.")
    return Path(path)


@contextmanager
def postgresql(port):
    versions = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    tools = program("initdb", "postgresql", *versions).resolve().parent
    with tempfile.TemporaryDirectory(prefix="sayso-pg-") as data:
        quiet = {"cwd": data, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if os.geteuid() == 0:  # it refuses to run as root
            shutil.chown(data, "nobody")
            quiet["user"] = "nobody"
        subprocess.run([tools / "initdb", "-N", "-A", "trust", "-U", "sayso", "-E", "UTF8", data], check=True, **quiet)
        address = ["-h", "127.0.0.1", "-p", str(port)]
        with subprocess.Popen([tools / "postgres", "-F", "-D", data, "-k", data, *address], **quiet) as server:
            try:
                eventually(lambda: subprocess.run([tools / "pg_isready", "-q", *address]).returncode == 0)
                yield f"postgres://sayso@127.0.0.1:{port}/postgres"
            finally:
                server.send_signal(signal.SIGQUIT)


@contextmanager
def redis(port):
    command = [program("redis-server", "redis"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=tempfile.gettempdir()) as server:
        try:
            eventually(lambda: is_open(port))
            yield f"redis://127.0.0.1:{port}/0"
        finally:
            server.kill()
