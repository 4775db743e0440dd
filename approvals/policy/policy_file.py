"""The policy file's format: rules as TOML, one `[[rule]]` table each, with the API's fields."""

import json
import os
import tomllib
from collections.abc import Iterable
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any

import tomli_w

from approvals.core import canonical
from approvals.core.display import hidden
from approvals.core.errors import Invalid, TooLarge
from approvals.core.text import clipped
from approvals.policy.actions import MAX_RULES
from approvals.policy.conditions import ORDERINGS
from approvals.policy.drafts import RuleDraft
from approvals.policy.models import Rule

MAX_BYTES = 5_000_000
NULL = {"null": True}
"""TOML has no null. No condition compares with a table, so this one can mean nothing else."""
NO_RULES = "# There are no rules. Replace the next line with [[rule]] tables.\nrule = []\n"

Table = dict[str, Any]


def dumps(rules: Iterable[Rule]) -> str:
    # One by one, or the library would write short rules as inline tables. It names a nested table by its whole path,
    # so the rule is given as [rule], and that first line is replaced.
    tables = (tomli_w.dumps({"rule": {"id": str(rule.key), **table_of(rule)}}) for rule in rules)
    text = "\n".join("[[rule]]" + table.removeprefix("[rule]") for table in tables)
    # What a terminal would obey, or a reader of a diff would not see, can only be inside a string.
    return hidden.spelled(text, lambda character: f"\\U{ord(character):08X}") or NO_RULES


def table_of(rule: Rule) -> Table:
    """The rule as a TOML table, without the fields that hold their defaults."""
    conditions = [
        {"field": each.field, "op": each.op, "value": _to_toml(each.value)} for each in rule.read_conditions()
    ]
    limits = [
        {key: each[key] for key in ("sum", "max", "window", "by") if each[key] not in (None, [])}
        for each in json.loads(rule.limits)
    ]
    values = rule.definition | {"effect": str(rule.effect), "conditions": conditions, "limits": limits}
    return {name: values[name] for name, field in RuleDraft.model_fields.items() if values[name] != field.default}


def read(path: str | os.PathLike[str]) -> list[Table]:
    """Each rule as the API would be sent it, not yet validated."""
    try:
        with Path(path).open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Invalid(f"{path} cannot be read: {error.strerror}.") from None
    if len(raw) > MAX_BYTES:
        raise TooLarge(f"{path} has more than {MAX_BYTES:,} bytes. Check that it is the policy file.")
    try:
        document = tomllib.loads(raw.decode("utf-8-sig"), parse_float=_parse_float)
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise Invalid(f"Line {line} of {path} is not UTF-8. Save the file as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise Invalid(f"{path} is not valid TOML: {clipped(str(error), 300)}.{_syntax_hint(raw, str(error))}") from None
    except (ValueError, ArithmeticError, RecursionError):
        raise Invalid(f"{path} has a number that is too long, or brackets nested too deep. Simplify it.") from None

    if unknown := [key for key in document if key != "rule"]:
        raise Invalid(f"{path} has the key {clipped(unknown[0], 100)!r} outside any rule. Start each with [[rule]].")
    if "rule" not in document:  # such as what a failed export leaves, which --prune would take at its word
        raise Invalid(f"{path} has no [[rule]]. If there should be no rules at all, write: rule = []")
    tables = document["rule"]
    if not (isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
        raise Invalid(f"In {path}, start each rule with [[rule]], in double brackets.")
    if len(tables) > MAX_RULES:
        raise TooLarge(f"{path} has {len(tables):,} rules. Keep at most {MAX_RULES:,}.")
    for table in tables:
        for condition in table["conditions"] if isinstance(table.get("conditions"), list) else ():
            if isinstance(condition, dict) and "value" in condition:
                value, op = condition["value"], str(condition.get("op"))
                condition["value"] = (
                    [_from_toml(each, op) for each in value] if type(value) is list else _from_toml(value, op)
                )
    return tables


def _parse_float(text: str) -> Any:
    """Reads a number as the API does. `nan` and `inf` are left for the draft to refuse, by rule and field."""
    number = Decimal(text)
    return canonical.loads(f"{number:e}") if number.is_finite() else number


def _to_toml(value: Any) -> Any:
    return [_to_toml(each) for each in value] if isinstance(value, list) else NULL if value is None else value


def _from_toml(value: Any, op: str) -> Any:
    if isinstance(value, datetime | time) and op not in ORDERINGS:
        return value  # refused later: it would be compared as text, and its spelling is lost by now
    if isinstance(value, date):
        return value.isoformat()
    return None if value == NULL and value["null"] is True else value


def _syntax_hint(raw: bytes, error: str) -> str:
    """What an editor or a paste may have done to the line that TOML complains of."""
    number = error.rpartition("(at line ")[2].partition(",")[0]
    line = raw.decode("utf-8-sig").split("\n")[int(number) - 1 if number.isdigit() else -1].removesuffix("\r")
    if "\0" in line:
        return " Save the file as UTF-8."
    if "\r" in line:
        return " Save the file with LF or CRLF line endings."
    if set(line) & set("“”\N{LEFT SINGLE QUOTATION MARK}\N{RIGHT SINGLE QUOTATION MARK}"):
        return f' Put text in straight quotes ("). The line is: {clipped(line, 200)}'
    return f" The line is: {clipped(line, 200)}" if line.strip() else ""
