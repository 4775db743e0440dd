"""Sayso as its own processes, reached only from outside."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import urllib.error
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.ports import free_port, is_open
from tests.support.waiting import eventually

SAYSO = Path(sys.executable).with_name("sayso")


class Installation:
    def __init__(self, folder, empty_database=None):
        self.folder, self.port, self._processes, self._empty_database = folder, free_port(), [], empty_database
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(("SAYSO_", "DJANGO_"))}
        self.env |= {"SAYSO_DATA_DIR": str(folder / "data"), "SAYSO_LEASE_SECONDS": "2"}

    def command(self, *arguments, stdin="", check=True, **env):
        options = {"env": self.env | env, "cwd": self.folder, "capture_output": True, "text": True, "timeout": 120}
        done = subprocess.run([SAYSO, *map(str, arguments)], input=stdin, **options)
        assert not (check and done.returncode), done.stderr
        return done

    def skip_migrating(self):
        """Gives a new installation on SQLite the database that its migrations would take seconds to make."""
        database = Path(self.env["SAYSO_DATA_DIR"], "sayso.sqlite3")
        if self._empty_database and not database.exists() and "SAYSO_DATABASE_URL" not in self.env:
            database.parent.mkdir(mode=0o700, exist_ok=True)
            shutil.copy(self._empty_database, database)

    def token(self, name, *roles):
        return self.command("adduser", name, *(f"--role={role}" for role in roles), "--token").stdout.split()[-1]

    def spawn(self, *arguments):
        """`process.log` is the file that has all of its output."""
        log = self.folder / f"{len(self._processes)}.log"
        with log.open("w") as output:
            options = {"env": self.env, "cwd": self.folder, "stdout": output, "stderr": output}
            self._processes.append(process := subprocess.Popen([SAYSO, *map(str, arguments)], **options))
        process.log = log
        return process

    def serve(self, *flags, from_nothing=False):
        if not from_nothing:
            self.skip_migrating()
        self.server = self.spawn("serve", "--port", self.port, *flags)
        eventually(lambda: is_open(self.port) or self.server.poll() is not None, 60)
        assert self.server.poll() is None, self.server.log.read_text()

    def link(self):
        """The first one that `serve` prints."""
        return eventually(lambda: re.search(r"http://\S+/(sign-in|set-up)/\S+", self.server.log.read_text()))[0]

    def kill(self, process=None):
        process = process or self.server
        process.send_signal(signal.SIGKILL)
        process.wait()

    def api(self, token, path, body=None):
        """The status and the JSON of a GET, or with a body, of a POST."""
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"{self.url}/api/v1{path}", data, {"Authorization": f"Bearer {token}"})
        try:
            response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=30)
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            return response.status, json.load(response)

    def close(self):
        for process in self._processes:
            with suppress(ProcessLookupError):
                self.kill(process)


@pytest.fixture
def installation(tmp_path, _migrated):
    installation = Installation(tmp_path, _migrated)
    yield installation
    installation.close()
