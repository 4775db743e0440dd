from pathlib import Path

import pytest


@pytest.fixture
def installation(installation):
    """With the agents and keys of the recorded databases."""
    installation.env |= {
        "SAYSO_AGENTS": str(Path(__file__).with_name("company.py")),
        "SAYSO_SECRET_KEY": "the secret key of the recorded databases",
        "SAYSO_SIGNING_KEY": "the signing key of the recorded databases",
    }
    return installation
