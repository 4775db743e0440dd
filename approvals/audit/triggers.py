"""The database's own refusal to change history. SQLite drops triggers when a migration rebuilds their table.

The one change that it allows is an erasure: once, of an entry that can be erased, to just what a later erasure repeats.
"""

from django.db.backends.base.base import BaseDatabaseWrapper

from approvals.audit.formats import ERASABLE, ERASURE

REFUSAL = "Audit entries cannot be changed or deleted"
CHANGED_BY_ERASURE = {"details", "salt", "details_digest", "erased_by"}


def install(connection: BaseDatabaseWrapper) -> None:
    allowed = _is_erasure(connection)
    refuse = f"BEGIN SELECT RAISE(ABORT, '{REFUSAL}'); END"
    statements = {
        "sqlite": [
            f"CREATE TRIGGER audit_no_update BEFORE UPDATE ON audit_entry WHEN ({allowed}) IS NOT 1 {refuse}",
            f"CREATE TRIGGER audit_no_delete BEFORE DELETE ON audit_entry {refuse}",
        ],
        "postgresql": [
            "CREATE FUNCTION audit_refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN"
            f" IF TG_OP = 'UPDATE' THEN IF {allowed} THEN RETURN NEW; END IF; END IF;"
            f" RAISE integrity_constraint_violation USING MESSAGE = '{REFUSAL}'; END $$",
            "CREATE TRIGGER audit_no_update BEFORE UPDATE ON audit_entry FOR EACH ROW EXECUTE FUNCTION audit_refuse()",
            "CREATE TRIGGER audit_no_delete BEFORE DELETE OR TRUNCATE ON audit_entry"
            " FOR EACH STATEMENT EXECUTE FUNCTION audit_refuse()",
        ],
    }
    _execute(connection, statements[connection.vendor])


def remove(connection: BaseDatabaseWrapper) -> None:
    statements = {
        "sqlite": ["DROP TRIGGER audit_no_update", "DROP TRIGGER audit_no_delete"],
        "postgresql": ["DROP FUNCTION audit_refuse CASCADE"],
    }
    _execute(connection, statements[connection.vendor])


def _is_erasure(connection: BaseDatabaseWrapper) -> str:
    """An SQL condition on OLD and NEW that is true only if the update is a valid erasure."""
    with connection.cursor() as cursor:
        columns = {column.name for column in connection.introspection.get_table_description(cursor, "audit_entry")}
    if not columns >= CHANGED_BY_ERASURE:  # an earlier migration is installing the triggers
        return "1 = 0"
    equals, find = ("IS", "instr") if connection.vendor == "sqlite" else ("IS NOT DISTINCT FROM", "strpos")
    # The erasure's details are canonical, and quotes inside values are escaped, so this matches only its list.
    repeated = """'{"details":' || NEW.details || ',"seq":' || NEW.seq || '}'"""
    conditions = [
        *(f'NEW."{column}" {equals} OLD."{column}"' for column in sorted(columns - CHANGED_BY_ERASURE)),
        f"OLD.action IN ({', '.join(map(repr, sorted(ERASABLE)))})",
        "OLD.erased_by IS NULL AND NEW.erased_by > OLD.seq AND NEW.salt = '' AND length(NEW.details_digest) = 64",
        "EXISTS (SELECT 1 FROM audit_entry AS erasure WHERE erasure.seq = NEW.erased_by"
        f" AND erasure.action = '{ERASURE}' AND {find}(erasure.details, {repeated}) > 0)",
    ]
    if connection.vendor == "postgresql":  # SQLite has no SHA-256, so there only verification finds a wrong digest
        conditions.append("NEW.details_digest = encode(sha256(convert_to(OLD.salt || OLD.details, 'UTF8')), 'hex')")
    return " AND ".join(conditions)


def _execute(connection: BaseDatabaseWrapper, statements: list[str]) -> None:
    with connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)
