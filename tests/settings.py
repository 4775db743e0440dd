"""The product's settings, with nothing taken from the developer's environment or `.env`."""

import atexit
import contextlib
import os
import shutil
import tempfile

from tests.support.ports import free_port

for name in [name for name in os.environ if name.startswith(("SAYSO_", "OPENAI_", "ARK_", "MODEL_TYPE", "EMAIL_"))]:
    del os.environ[name]
os.environ["SAYSO_DATA_DIR"] = tempfile.mkdtemp(prefix="sayso-tests-")
atexit.register(shutil.rmtree, os.environ["SAYSO_DATA_DIR"], ignore_errors=True)

BEHIND_PGBOUNCER = os.environ.get("TEST_DATABASE") == "pgbouncer"
ON_POSTGRESQL = BEHIND_PGBOUNCER or os.environ.get("TEST_DATABASE") == "postgresql"
if ON_POSTGRESQL:
    os.environ["SAYSO_DATABASE_URL"] = f"postgres://sayso@127.0.0.1:{free_port()}/postgres"

with contextlib.chdir(os.environ["SAYSO_DATA_DIR"]):
    from hitl_project.settings import *  # noqa: F403
    from hitl_project.settings import DATABASES

if not ON_POSTGRESQL:
    # No test cuts the power, so none needs to wait for the disk.
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"
SAYSO_IS_SCRATCH = True
WHITENOISE_AUTOREFRESH = True  # or each test client would index the static files anew
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
