import os
import tempfile
import threading
import uuid
from decimal import Decimal
from pathlib import Path

import pytest

from sayso_client import Sayso
from support.proxy import Proxy
from support.server import Person, Server
from support.waiting import meanwhile

# Before any library is imported: no trace leaves the machine, and no proxy stands before the tests' own servers.
os.environ |= {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "LANGSMITH_TRACING_V2": "false",
    "OTEL_SDK_DISABLED": "true",
    "PYDANTIC_AI_NO_BANNER": "1",
    "no_proxy": "127.0.0.1",
}


SERVER, SIGNING_IN = pytest.StashKey(), pytest.StashKey()


def pytest_sessionstart(session):
    """Sayso starts while the libraries are being imported, which takes as long."""
    folder = tempfile.TemporaryDirectory(prefix="sayso-client-")
    session.config.add_cleanup(folder.cleanup)
    server = session.config.stash[SERVER] = Server(Path(folder.name))
    server.start()
    session.config.add_cleanup(server.kill)
    session.config.stash[SIGNING_IN] = meanwhile(Person, server)


@pytest.fixture(scope="session")
def server(pytestconfig, signed_in):
    return pytestconfig.stash[SERVER]


@pytest.fixture(scope="session")
def signed_in(pytestconfig):
    return pytestconfig.stash[SIGNING_IN]()


@pytest.fixture(scope="session")
def token(signed_in):
    return signed_in.add_service("agent")["secret"]


@pytest.fixture
def person(signed_in):
    yield signed_in
    signed_in.clear()


@pytest.fixture
def sayso(server, token, person):
    return Sayso(server.url, token)


@pytest.fixture
def proxy(server):
    with Proxy(server.url) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        yield proxy
        proxy.shutdown()


@pytest.fixture
def key():
    return uuid.uuid4().hex


@pytest.fixture
def paid():
    return []


@pytest.fixture
def refund(paid):
    def refund(order: str, amount: Decimal) -> str:
        """Send money back to the customer."""
        if amount <= 0:
            raise ValueError("Nothing to refund.")
        paid.append(amount)
        return f"Refunded {amount} on {order}."

    return refund
