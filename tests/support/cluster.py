"""Sayso as it runs in production: web processes and workers on a PostgreSQL and a Redis, all on loopback."""

import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import psycopg

from tests.support.ports import free_port, is_open
from tests.support.provider import Provider
from tests.support.servers import PostgreSQL, Redis
from tests.support.waiting import eventually

BIN = Path(sys.executable).parent
INHERITED = ("PATH", "HOME", "LANG", "TMPDIR", "PYTHONPATH")
"""All that it takes from the developer's environment, which may name a real model, mail server or proxy."""
PASSWORD = "a password for the cluster"
SET_UP = """
import io, sys
from django.core.management import call_command
call_command("migrate", verbosity=0)
for name, roles in {people!r}.items():
    sys.stdin, said = io.StringIO({password!r}), io.StringIO()
    call_command("adduser", name, role=roles, token=True, password_stdin="operator" in roles, stdout=said)
    print(name, said.getvalue().split()[-1])
"""


class Node:
    """One web process or worker. Only its own process is ever signalled, never a group."""

    def __init__(self, cluster, name, command, port):
        self.name, self.port, self.log = name, port, cluster.folder / f"{name}.log"
        self._command = [BIN / command[0], *map(str, command[1:])]
        self._options = {"cwd": cluster.folder, "env": cluster.env | {"PGAPPNAME": name}, "stdin": subprocess.DEVNULL}
        self.start()

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self._command, stdout=log, stderr=log, **self._options)

    def kill(self):
        self.process.kill()
        self.process.wait()

    @property
    def is_alive(self):
        return self.process.poll() is None

    @contextmanager
    def suspended(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)


class Cluster:
    def __init__(self, folder, agents, people, **env):
        """`agents` is the file that registers them, and `people` maps names to roles."""
        self.folder, self._people, self.webs, self.workers = folder, people, [], []
        self.env = {name: os.environ[name] for name in INHERITED if name in os.environ}
        self.env |= {"SAYSO_DATA_DIR": str(folder / "data"), "SAYSO_AGENTS": str(agents), **env}
        self.env["SAYSO_LOG_FORMAT"] = "text"  # which keeps the messages of exceptions

    def __enter__(self):
        with ExitStack() as self._cleanup:
            self.postgresql = self._cleanup.enter_context(PostgreSQL(free_port()))
            self.redis = self._cleanup.enter_context(Redis(free_port()))
            self.model = self._cleanup.enter_context(Provider())
            self.env |= {"SAYSO_DATABASE_URL": self.postgresql.url, "SAYSO_REDIS_URL": self.redis.url}
            self.env |= self.model.environment
            # In one process, because starting Python is most of what each of these commands costs.
            done = self.command("shell", "-v0", "-c", SET_UP.format(people=self._people, password=PASSWORD))
            assert done.returncode == 0, done.stderr
            self.tokens = dict(line.split() for line in done.stdout.splitlines())
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *error):
        self._cleanup.close()

    def command(self, *arguments):
        options = {"env": self.env, "cwd": self.folder, "capture_output": True, "text": True, "timeout": 300}
        return subprocess.run([BIN / "sayso", *arguments], **options)

    def add_web(self, *command):
        """Both `sayso serve` and `daphne` take `--port`, and listen on loopback."""
        port = free_port()
        return self._add(self.webs, f"web-{len(self.webs) + 1}", [*command, "--port", port], port)

    def add_worker(self, *command):
        return self._add(self.workers, f"worker-{len(self.workers) + 1}", command)

    def wait_until_up(self):
        for node in (*self.webs, *self.workers):
            eventually(lambda node=node: not node.is_alive or self.is_up(node), 120)
            assert node.is_alive, node.log.read_text()

    def is_up(self, node):
        if node.port:
            return is_open(node.port)
        return bool(self.sql("SELECT 1 FROM agents_worker WHERE name LIKE %s", f"%:{node.process.pid}"))

    def sql(self, query, *values):
        with psycopg.connect(self.postgresql.url) as connection:
            return connection.execute(query, values or None).fetchall()

    def api(self, web, by, path, body=None, headers=None):
        """The status and the JSON, if any, of a GET, or with a body, of a POST."""
        headers = {"Authorization": f"Bearer {self.tokens[by]}", "Content-Type": "application/json", **(headers or {})}
        method, data = ("GET", None) if body is None else ("POST", json.dumps(body))
        with closing(HTTPConnection("127.0.0.1", web.port, timeout=45)) as connection:
            connection.request(method, f"/api/v1{path}", data, headers)
            response = connection.getresponse()
            is_json = "json" in response.getheader("Content-Type", "")
            return response.status, json.load(response) if is_json else None

    def _add(self, nodes, name, command, port=None):
        nodes.append(node := Node(self, name, command, port))
        self._cleanup.callback(node.kill)
        return node
