"""A PostgreSQL, a PgBouncer, a Redis and an nginx of the tests' own, on loopback."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.support.ports import is_open
from tests.support.waiting import eventually

DEPLOY = Path(__file__).parents[2] / "deploy"


def program(name, package, *also_in):
    """Its path. Without it the test is skipped."""
    if not (path := shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, also_in)]))):
        pytest.skip(f"{name} is missing. Install it: `apt install {package}` or `brew install {package}`.")
    return Path(path)


def require_usd():
    pytest.importorskip("pxr", reason="usd-core has no wheel for this Python or platform.")


def certificate(folder):
    """The paths of a certificate for 127.0.0.1 alone, which nobody else has signed, and of its key."""
    paths = folder / "fullchain.pem", folder / "privkey.pem"
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", paths[1]]
    names = ["-subj", "/CN=sayso", "-addext", "subjectAltName=IP:127.0.0.1"]
    command = [program("openssl", "openssl"), "req", "-x509", *key, *names, "-out", paths[0]]
    subprocess.run(command, check=True, capture_output=True)
    return paths


class Server:
    """It runs inside its `with`, where it can be stopped and started again on the same port."""

    def __init__(self, port):
        self.port, self.process = port, None

    def __enter__(self):
        with ExitStack() as self._cleanup:
            self.folder = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="sayso-server-")))
            self.log = self.folder / "log"
            self._cleanup.callback(self.stop)
            self.prepare()
            self.start()
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *error):
        self._cleanup.close()

    def prepare(self):
        """Whatever comes before the first start."""

    def is_ready(self):
        return is_open(self.port)

    def launch(self, *command, **options):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(list(map(str, command)), cwd=self.folder, stdout=log, stderr=log, **options)
        eventually(lambda: self.process.poll() is not None or self.is_ready(), 60)
        assert self.process.poll() is None, self.log.read_text()

    def stop(self, how=None):
        if self.process:
            self.process.send_signal(how or self.at_once)
            self.process.wait()


class PostgreSQL(Server):
    at_once = signal.SIGQUIT  # no checkpoint, so the next start recovers as from a crash

    def prepare(self):
        versions = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        self.tools = program("initdb", "postgresql", *versions).resolve().parent
        self.url = f"postgres://sayso@127.0.0.1:{self.port}/postgres"
        self._address, self._owner = ["-h", "127.0.0.1", "-p", str(self.port)], {}
        if os.geteuid() == 0:  # it refuses to run as root
            shutil.chown(self.folder, "nobody")
            self._owner = {"user": "nobody"}
        command = [self.tools / "initdb", "-N", "-A", "trust", "-U", "sayso", "-E", "UTF8", "--lc-messages=C", "data"]
        subprocess.run(command, check=True, capture_output=True, cwd=self.folder, **self._owner)

    def start(self):
        self.launch(self.tools / "postgres", "-F", "-D", "data", "-k", self.folder, *self._address, **self._owner)

    def is_ready(self):
        return subprocess.run([self.tools / "pg_isready", "-q", "-U", "sayso", *self._address]).returncode == 0


class PgBouncer(Server):
    """In transaction mode. It hands its sessions out in turn, so that whatever relies on keeping one fails soon."""

    at_once = signal.SIGKILL

    def __init__(self, port, postgresql_port, **settings):
        super().__init__(port)
        self.url = f"postgres://sayso@127.0.0.1:{port}/postgres"
        self._postgresql_port, self._settings = postgresql_port, settings

    def prepare(self):
        self.folder.chmod(0o755)  # started as root, it must become nobody
        (self.folder / "users").write_text('"sayso" ""\n')
        settings = {"listen_addr": "127.0.0.1", "listen_port": self.port, "unix_socket_dir": ""}
        settings |= {"auth_type": "trust", "auth_file": "users", "pool_mode": "transaction", "server_round_robin": 1}
        settings |= ({"user": "nobody"} if os.geteuid() == 0 else {}) | self._settings
        lines = ["[databases]", f"* = host=127.0.0.1 port={self._postgresql_port}", "[pgbouncer]"]
        lines += [f"{name} = {value}" for name, value in settings.items()]
        (self.folder / "pgbouncer.ini").write_text("\n".join(lines))

    def start(self):
        self.launch(program("pgbouncer", "pgbouncer", "/usr/sbin"), "pgbouncer.ini")


class Redis(Server):
    """It keeps nothing on disk, so it always starts empty."""

    at_once = signal.SIGKILL

    def prepare(self):
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def start(self):
        self.launch(program("redis-server", "redis"), "--bind", "127.0.0.1", "--port", self.port, "--save", "")


class SecureRedis(Redis):
    """It speaks only TLS. `url` does not say to trust its `certificate`."""

    def prepare(self):
        self.url = f"rediss://127.0.0.1:{self.port}/0"
        self.certificate, self._key = certificate(self.folder)

    def start(self):
        tls = ["--tls-port", self.port, "--tls-cert-file", self.certificate, "--tls-key-file", self._key]
        plain = ["--bind", "127.0.0.1", "--port", 0, "--save", ""]
        self.launch(program("redis-server", "redis"), *plain, *tls, "--tls-auth-clients", "no")


class Nginx(Server):
    """deploy/nginx.conf, with another address and other paths, and a certificate that nobody has signed."""

    at_once = signal.SIGTERM

    def __init__(self, port, upstream_ports):
        super().__init__(port)
        self.url, self._upstream_ports = f"https://127.0.0.1:{port}", upstream_ports

    def prepare(self):
        self.folder.chmod(0o755)  # started as root, its workers become nobody
        (files := self.folder / "sayso").mkdir()
        (files / "servers.conf").write_text("".join(f"server 127.0.0.1:{port};\n" for port in self._upstream_ports))
        certificate(files)
        shipped = (DEPLOY / "nginx.conf").read_text()
        assert re.findall(r"(?m)^\s*listen (\S+)", shipped) == ["443"], "Each address must be moved to loopback."
        site = shipped.replace("listen 443", f"listen 127.0.0.1:{self.port}").replace("/var/log/nginx", ".")
        spools = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        main = f"daemon off; pid pid; events {{}} http {{ access_log off; {spools}\n{site}}}"
        (self.folder / "nginx.conf").write_text(main)

    def start(self):
        self.launch(program("nginx", "nginx", "/usr/sbin"), "-p", self.folder, "-c", "nginx.conf", "-e", "stderr")


@contextmanager
def postgresql(port):
    with PostgreSQL(port) as server:
        yield server.url


@contextmanager
def redis(port):
    with Redis(port) as server:
        yield server.url
