"""Django's PostgreSQL backend, with a pool that recovers at once from a restart of the server."""

import time
from typing import Any

from django.db.backends.postgresql import base
from psycopg import OperationalError

FRESH = 0.1
"""Seconds for which a connection that has just worked is trusted without a check."""


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        """In place of CONN_HEALTH_CHECKS, which sleeps ever longer after each dead connection, until it times out."""
        connection = super().get_new_connection(conn_params)
        if not self.pool or time.monotonic() - getattr(connection, "returned_at", 0) < FRESH:
            return connection
        try:
            self.pool.check_connection(connection)
        except OperationalError:
            self.pool.putconn(connection)
            self.pool.check()  # where one is dead, the others usually are too
            return super().get_new_connection(conn_params)
        return connection

    def close(self) -> None:
        if self.connection is not None:
            self.connection.returned_at = time.monotonic()
        super().close()
