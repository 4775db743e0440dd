"""Django's PostgreSQL backend, with time-outs that hold through a pooler, and a pool that recovers from a restart."""

import time
from typing import Any

from django.db.backends.postgresql import base
from psycopg import ClientCursor, OperationalError
from psycopg.pq import TransactionStatus

TRUSTED_FOR = 0.1
"""Seconds for which a connection that has just worked is trusted without a check."""

TIME_OUTS = {"idle_in_transaction_session_timeout": "5s", "lock_timeout": "15s"}
"""A frozen process loses its transaction, and so the audit chain's head, before those behind it give up."""


class PoolerCursor(ClientCursor[Any]):
    """For a pooler such as PgBouncer, where each transaction may get another session, shared with other programs.

    The time-outs go in one message with each transaction's first statement, so they also cover a statement that stands
    alone. Only a cursor that binds its values itself can send that, and such a cursor prepares nothing.
    """

    connection: Any

    def execute(self, query: Any, params: Any = None, **options: Any) -> Any:
        if self.connection.info.transaction_status != TransactionStatus.IDLE:
            return super().execute(query, params, **options)
        if not isinstance(query, str):
            query = query.decode() if isinstance(query, bytes) else query.as_string(self)
        time_outs = [f"SET LOCAL {each}" for each in self.connection.time_outs]
        super().execute("; ".join([*time_outs, query]), params, **options)
        for _ in time_outs:
            self.nextset()
        return self


class DatabaseWrapper(base.DatabaseWrapper):
    @property
    def is_behind_pooler(self) -> bool:
        self.ensure_connection()
        return self.connection.cursor_factory is PoolerCursor

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        """Checks a pooled connection. CONN_HEALTH_CHECKS would sleep longer after each dead one, until it timed out."""
        if self.pool and self.pool.closed:
            # The pool would retry until its time-out, and then not say why. A wrong URL should fail at once.
            self.Database.connect(**conn_params).close()
        connection = super().get_new_connection(conn_params)
        if not self.pool or time.monotonic() - getattr(connection, "returned_at", 0) < TRUSTED_FOR:
            return connection
        try:
            self.pool.check_connection(connection)
        except OperationalError:
            self.pool.putconn(connection)
            self.pool.check()  # where one is dead, the others usually are too
            return super().get_new_connection(conn_params)
        return connection

    def _configure_connection(self, connection: Any) -> Any:
        """Once for each new connection. Poolers refuse or ignore time-outs that are sent as start-up options."""
        query = "SELECT pg_backend_pid(), ARRAY(SELECT name FROM pg_settings WHERE source = 'client')"
        process, set_by_the_url = connection.execute(query, prepare=False).fetchone()
        connection.time_outs = [
            f"{name} = '{value}'" for name, value in TIME_OUTS.items() if name not in set_by_the_url
        ]
        # A pooler has no one server process to name when a client connects, so it makes a number up.
        if process != connection.info.backend_pid:
            connection.cursor_factory = PoolerCursor
        else:
            connection.execute("; ".join(f"SET {each}" for each in connection.time_outs), prepare=False)
        return super()._configure_connection(connection)  # type: ignore[misc]

    def chunked_cursor(self) -> Any:
        """A cursor on the server belongs to one session."""
        return self.cursor() if self.is_behind_pooler else super().chunked_cursor()

    def close(self) -> None:
        if self.connection is not None:
            self.connection.returned_at = time.monotonic()
        super().close()
