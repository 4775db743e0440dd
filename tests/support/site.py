"""Daphne in a thread of the test's process, on its database. It has no worker: the test advances runs."""

import threading

import pytest

from tests.support.ports import free_port, is_open
from tests.support.waiting import eventually


@pytest.fixture(scope="session")
def _daphne():
    from daphne.server import Server  # importing it installs Twisted's reactor

    from hitl_project.asgi import application

    port = free_port()
    server = Server(application, [f"tcp:port={port}:interface=127.0.0.1"], signal_handlers=False)
    threading.Thread(target=server.run, name="daphne", daemon=True).start()
    eventually(lambda: is_open(port))
    return f"http://127.0.0.1:{port}"


@pytest.fixture
def site(_daphne, database, settings):
    """Its address."""
    settings.SAYSO_URL, settings.CSRF_TRUSTED_ORIGINS = _daphne, [_daphne]
    return _daphne
