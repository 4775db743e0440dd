"""Plain SQL for the statements that every run and every decision sends. All else uses the ORM.

Building a query costs the ORM several times what running it does, and most of these run under the audit lock. Here a
statement is put together as text. Fields convert the values both ways, as they do for the ORM. No `save` or `pre_save`
method is called, no signal is sent, and no default ordering applies.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar

from django.db import connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Expression, Field, Model
from django.db.models.sql import Query

M = TypeVar("M", bound=Model)


class Statement(NamedTuple):
    sql: str
    values: Sequence[Any] = ()


def select(model: type[M], **equal: Any) -> list[M]:
    """Like `filter(**equal)`, in no order."""
    return where(model, *_equal(model, equal))


def find(model: type[M], pk: Any) -> M | None:
    return next(iter(select(model, **{model._meta.pk.name: pk})), None)


def get(model: type[M], pk: Any, *, lock: bool = False) -> M:
    """The lock lets other transactions add rows that point at this one."""
    condition, values = _equal(model, {model._meta.pk.name: pk})
    if not (found := where(model, condition + (for_update() if lock else ""), values)):
        raise model.DoesNotExist(f"There is no {model._meta.verbose_name} {pk}.")  # type: ignore[attr-defined]
    return found[0]


def where(model: type[M], condition: str, values: Sequence[Any] = ()) -> list[M]:
    """`condition` is the SQL that follows WHERE. Whatever comes from outside belongs in `values`."""
    sql, names, conversions = _reading(model)
    database, found = _database(), []
    for row in map(list, fetch(Statement(f"{sql} WHERE {condition}", values))):
        for place, column, convert in conversions:
            row[place] = convert(row[place], column, database)
        found.append(model.from_db(database.alias, names, row))
    return found


def fetch(statement: Statement) -> list[Any]:
    """Tuples, as the database's driver gives them."""
    with _database().cursor() as cursor:
        cursor.execute(*statement)
        return list(cursor.fetchall())


def insertion(row: Model) -> Statement:
    """Of a row that has its primary key. The row counts as stored from now on, so pass the statement to `write`."""
    values = _assigned(type(row), {field.attname: getattr(row, field.attname) for field in row._meta.concrete_fields})
    columns, places = ", ".join(values), ", ".join(each.sql for each in values.values())
    row._state.adding, row._state.db = False, "default"
    return Statement(f"INSERT INTO {row._meta.db_table} ({columns}) VALUES ({places})", _all(values))


def change(model: type[Model], changes: Mapping[str, Any], **equal: Any) -> Statement:
    """Like `filter(**equal).update(**changes)`."""
    assigned, (condition, values) = _assigned(model, changes), _equal(model, equal)
    columns = ", ".join(f"{column} = {each.sql}" for column, each in assigned.items())
    return Statement(f"UPDATE {model._meta.db_table} SET {columns} WHERE {condition}", [*_all(assigned), *values])


def save(row: Model, *fields: str) -> None:
    """Like `row.save(update_fields=fields)`."""
    if not write(change(type(row), {name: getattr(row, name) for name in fields}, **{row._meta.pk.name: row.pk})):
        raise row.DoesNotExist(f"{row!r} is not stored.")  # type: ignore[attr-defined]


def write(*statements: Statement) -> int:
    """Returns how many rows the last one changed. None may depend on another, since PostgreSQL gets them as one."""
    database = _database()
    if len(statements) > 1 and database.vendor == "postgresql":
        first = ", ".join(f"step{place} AS ({each.sql})" for place, each in enumerate(statements[:-1]))
        values = [value for each in statements for value in each.values]
        statements = (Statement(f"WITH {first} {statements[-1].sql}", values),)
    with transaction.mark_for_rollback_on_error(), database.cursor() as cursor:
        for statement in statements:
            cursor.execute(*statement)
        return int(cursor.rowcount)


def compiled(expression: Expression) -> Statement:
    """One that names no column, such as `Now()`."""
    query = Query(None)
    return Statement(*query.get_compiler(connection=_database()).compile(expression.resolve_expression(query)))


def for_update(*, skip_locked: bool = False) -> str:
    """SQLite has no such clause: a writer there has the whole database."""
    if _database().vendor == "sqlite":
        return ""
    if _database().get_autocommit():
        raise transaction.TransactionManagementError("Outside a transaction, a lock would end with its statement.")
    return " FOR NO KEY UPDATE SKIP LOCKED" if skip_locked else " FOR NO KEY UPDATE"


def stored(model: type[Model], name: str, value: Any) -> Any:
    """As the column of that field holds it."""
    return _field(model, name).get_db_prep_save(value, _database())


def _database() -> BaseDatabaseWrapper:
    return connections["default"]  # `django.db.connection` would look this up again for each attribute


@cache
def _field(model: type[Model], name: str) -> "Field[Any, Any]":
    return next(field for field in model._meta.concrete_fields if name in (field.name, field.attname))


@cache
def _reading(model: type[Model]) -> tuple[str, list[str], list[tuple[int, Any, Any]]]:
    """The start of a SELECT, the fields that it gives, and the conversions that their values need."""
    fields, table, database = model._meta.concrete_fields, model._meta.db_table, _database()
    columns = [field.get_col(table) for field in fields]
    conversions = [
        (place, column, convert)
        for place, column in enumerate(columns)
        for convert in [*database.ops.get_db_converters(column), *column.get_db_converters(database)]
    ]
    quoted = ", ".join(f'"{field.column}"' for field in fields)
    return f"SELECT {quoted} FROM {table}", [field.attname for field in fields], conversions


def _equal(model: type[Model], equal: Mapping[str, Any]) -> Statement:
    columns = {_field(model, name).column: value for name, value in equal.items()}
    tests = (f'"{column}" IS NULL' if value is None else f'"{column}" = %s' for column, value in columns.items())
    values = [stored(model, name, value) for name, value in equal.items() if value is not None]
    return Statement(" AND ".join(tests), values)


def _assigned(model: type[Model], changes: Mapping[str, Any]) -> dict[str, Statement]:
    database, assigned = _database(), {}
    for name, value in changes.items():
        field = _field(model, name)
        if isinstance(value, Expression):
            assigned[f'"{field.column}"'] = compiled(value)
        else:
            assigned[f'"{field.column}"'] = Statement("%s", [field.get_db_prep_save(value, database)])
    return assigned


def _all(assigned: Mapping[str, Statement]) -> list[Any]:
    return [value for each in assigned.values() for value in each.values]
