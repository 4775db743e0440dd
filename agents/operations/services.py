"""Whether the database and Redis answer. Neither check waits long."""

from contextlib import suppress
from enum import StrEnum

import psycopg
import redis
from django.conf import settings
from django.db import Error, connection
from psycopg_pool import ConnectionPool

PATIENCE = 2


class Health(StrEnum):
    UP = "up"
    DOWN = "down"
    UNUSED = "unused"


def database_health() -> Health:
    try:
        if pool := getattr(connection, "pool", None):  # Django would wait for it ten times as long
            _ask(pool)
        else:
            with connection.cursor() as cursor:
                cursor.execute("SELECT 1 FROM django_migrations LIMIT 1")
    except (Error, psycopg.Error):
        return Health.DOWN
    return Health.UP


def _ask(pool: ConnectionPool) -> None:
    pool.open()
    with pool.connection(timeout=PATIENCE) as borrowed, suppress(psycopg.OperationalError):
        pool.check_connection(borrowed)
        return
    pool.check()  # those from before a restart are dead, which says nothing of the server now
    with pool.connection(timeout=PATIENCE) as borrowed:
        pool.check_connection(borrowed)


def redis_health() -> Health:
    if not settings.SAYSO_REDIS_URL:
        return Health.UNUSED
    limits = {"socket_connect_timeout": PATIENCE / 2, "socket_timeout": PATIENCE / 2}
    try:
        with redis.Redis.from_url(settings.SAYSO_REDIS_URL, **limits) as client:
            client.ping()
    except redis.RedisError:
        return Health.DOWN
    return Health.UP
