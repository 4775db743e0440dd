"""Django's PostgreSQL backend, with a pool that recovers at once from a restart of the server."""

from typing import Any

from django.db.backends.postgresql import base
from psycopg import OperationalError


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        """In place of CONN_HEALTH_CHECKS, which sleeps ever longer after each dead connection, until it times out."""
        connection = super().get_new_connection(conn_params)
        if not self.pool:
            return connection
        try:
            self.pool.check_connection(connection)
        except OperationalError:
            self.pool.putconn(connection)
            self.pool.check()  # where one is dead, the others usually are too
            return super().get_new_connection(conn_params)
        return connection
