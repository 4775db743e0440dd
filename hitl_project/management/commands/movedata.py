"""`sayso movedata`: copies SQLite into PostgreSQL in one transaction.

The two can never be served at the same time, or an approved call could run once in each.
"""

from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.core.management.base import CommandError
from django.db import DatabaseError, connection, connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.migrations.executor import MigrationExecutor
from django.db.models import Field, Model
from django.db.utils import ConnectionHandler

from agents.models import Worker
from approvals.audit import keys
from approvals.audit.models import Head, Keys
from approvals.audit.verify.database import registered, verify
from approvals.core.commands import SaysoCommand
from approvals.core.errors import Conflict, Invalid

SOURCE = "source"
BATCH = 100
MADE_BY_MIGRATE = ("auth", "contenttypes")
"""Apps whose rows are the same in every installation, and which nothing of ours refers to."""
IN_USE = "The SQLite database is in use. Stop Sayso and whatever else has it open, wait 15 seconds, and try again."


def _moved_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.moved")


def move(path: Path) -> int:
    """Returns the length of the audit chain, as verified in PostgreSQL."""
    _require_empty()  # before migrating what may be another installation's database
    with _open_exclusively(path) as source:
        call_command("migrate", interactive=False, verbosity=0)
        _require_same_version(source)
        with transaction.atomic():
            _lock_target()
            _require_empty()
            for model in _models():
                _copy(model)
            _continue_sequences(source)
            length = _verify()
            path.rename(_moved_path(path))
    return length


def _models() -> list[type[Model]]:
    every = apps.get_models(include_auto_created=True)
    return [model for model in every if model._meta.app_label not in MADE_BY_MIGRATE and model is not Worker]


def _table(model: type[Model]) -> str:
    return connection.ops.quote_name(model._meta.db_table)


def _require_empty() -> None:
    existing = connection.introspection.table_names()
    for model in _models():
        if model not in (Head, Keys) and model._meta.db_table in existing and model._base_manager.exists():
            raise Conflict(f"The PostgreSQL database already has rows in {_table(model)}. Move into a new database.")


@contextmanager
def _open_exclusively(path: Path) -> Iterator[BaseDatabaseWrapper]:
    config = {"ENGINE": "django.db.backends.sqlite3", "NAME": path, "OPTIONS": {"timeout": 1}}
    source = connections[SOURCE] = ConnectionHandler({"default": {}, SOURCE: config})[SOURCE]
    try:
        _lock_source(source)
        yield source
    finally:
        source.close()


def _lock_source(source: BaseDatabaseWrapper) -> None:
    try:
        # A site closes its connections whenever it is idle, so the lock alone would not notice one.
        if Worker.objects.using(SOURCE).alive().exists():
            raise Conflict(IN_USE)
        with source.cursor() as cursor:
            # Leaving WAL mode folds the log into the file, which is then whole under any name.
            for statement in ("PRAGMA locking_mode=EXCLUSIVE", "PRAGMA journal_mode=DELETE", "BEGIN EXCLUSIVE"):
                cursor.execute(statement)
    except DatabaseError as error:
        if "locked" in str(error):
            raise Conflict(IN_USE) from None
        raise Invalid(f"{source.settings_dict['NAME']} cannot be used as Sayso's database: {error}.") from None


def _require_same_version(source: BaseDatabaseWrapper) -> None:
    executor = MigrationExecutor(source)
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        raise Conflict("The SQLite database is not up to date. Run `sayso migrate` without SAYSO_DATABASE_URL first.")
    if unknown := sorted(_columns(source) - _columns(connection)):
        raise Conflict(f"This version of Sayso would leave {unknown[0]} behind. Use the version that last served it.")


def _columns(database: BaseDatabaseWrapper) -> set[str]:
    with database.cursor() as cursor:
        return {
            f"{table}.{column.name}"
            for table in database.introspection.table_names(cursor)
            for column in database.introspection.get_table_description(cursor, table)
        }


def _lock_target() -> None:
    with connection.cursor() as cursor:
        cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        cursor.execute(f"LOCK TABLE {', '.join(map(_table, _models()))} IN EXCLUSIVE MODE")
    for model in (Head, Keys):
        model.objects.all().delete()


def _copy(model: type[Model]) -> None:
    """Copies one table with COPY. Saving would stamp `auto_now` fields, and Django's serialisers drop microseconds."""
    fields = [field for field in model._meta.get_fields() if isinstance(field, Field) and field.column]
    fields = [field for field in fields if not field.many_to_many]
    rows = model._base_manager.using(SOURCE).order_by().values_list(*(field.attname for field in fields))
    columns = ", ".join(connection.ops.quote_name(str(field.column)) for field in fields)
    try:
        with (
            connection.wrap_database_errors,
            connection.cursor() as cursor,
            cursor.copy(f"COPY {_table(model)} ({columns}) FROM STDIN") as copy,
        ):
            for row in rows.iterator(BATCH):
                copy.write_row([f.get_db_prep_save(value, connection) for f, value in zip(fields, row, strict=True)])
    except DatabaseError as error:
        raise Invalid(f"Nothing was moved, because {_table(model)} cannot be copied: {error}") from None


def _continue_sequences(source: BaseDatabaseWrapper) -> None:
    """Sets each sequence from SQLite's counter, and not the highest id, so that a deleted row's id is not reused."""
    with source.cursor() as cursor:
        counters = dict(cursor.execute("SELECT name, seq FROM sqlite_sequence").fetchall())
    with connection.cursor() as cursor:
        for model in _models():
            if (key := model._meta.auto_field) and (last := counters.get(model._meta.db_table)):
                cursor.execute("SELECT setval(pg_get_serial_sequence(%s, %s), %s)", [_table(model), key.column, last])


def _verify() -> int:
    connection.check_constraints()
    if names := keys.differing():
        raise Conflict(f"Nothing was moved. Give this command the {' and '.join(names)} that the database ran with.")
    result = verify(also=registered)
    if result.fault:
        raise Invalid(f"Nothing was moved, because the audit log does not verify. {result.fault}")
    return result.length


class Command(SaysoCommand):
    help = "Move everything from SQLite into the new PostgreSQL database that SAYSO_DATABASE_URL names."

    def add_arguments(self, parser: ArgumentParser) -> None:
        default = settings.SAYSO_DATA_DIR / "sayso.sqlite3"
        parser.add_argument("file", nargs="?", type=Path, default=default, help="by default, the data folder's")

    def handle(self, *args: Any, **options: Any) -> None:
        path = options["file"].resolve()
        if connection.vendor != "postgresql":
            raise CommandError("Set SAYSO_DATABASE_URL to the PostgreSQL database to move into.")
        if not path.is_file():
            raise CommandError(f"There is no {path}. Set SAYSO_DATA_DIR, or name the SQLite file.")
        if _moved_path(path).exists():
            raise CommandError(f"{_moved_path(path)} is left from an earlier move. Put it elsewhere first.")
        length = move(path)
        self.stdout.write(f"Moved. The audit log verifies in PostgreSQL, with {length:,} entries.")
        self.stdout.write(f"The SQLite file is now {_moved_path(path)}. Never serve it: its calls would run again.")
