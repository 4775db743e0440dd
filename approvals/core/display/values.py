"""JSON values, formatted here because JavaScript would round their numbers."""

import json
import re
from decimal import Decimal
from typing import Any

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from approvals.core.display.bulk import MAX_PARTS, Bulk, Noted, NotGiven, folded, parts
from approvals.core.display.hidden import has_hidden, spelled
from approvals.core.display.markup import visible

LONG = 200
SHORT = 24
MAX_IN_LINE = 16
MAX_COLUMNS = 4
NAME_END = 40
"""Only this many characters at the end of a name are read for its kind, because a key can be as long as a call."""
_WORDS = {"null": "No value", "true": "Yes", "false": "No", '""': "Empty", "[]": "Empty list", "{}": "Empty object"}
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_LIKE_A_NUMBER = re.compile(r"-?[0-9]+(,[0-9]{3})*(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_ID_NAME = re.compile(
    r"(?:^|[\W_]|(?<=[a-z])(?=[A-Z]))(?i:(?:[gpu]?id|number|code)s?|no|nr|pk|key|ref|reference|serial|sku|pin|zip|"
    r"postcode|phone|port|version|timestamp)$|^(?i:account|customer|invoice|issue|order|ticket|user)$"
)


def with_not_given(values: Any, given: Any) -> Any:
    """`values`, with a mark on each field that `given` lacks."""
    if values == given:
        return values
    if isinstance(values, dict) and isinstance(given, dict):
        return {
            key: with_not_given(item, given[key]) if key in given else NotGiven(item) for key, item in values.items()
        }
    if isinstance(values, list) and isinstance(given, list):
        return [with_not_given(*pair) for pair in zip(values, given, strict=True)]
    return values


def is_reordered(old: dict[str, Any], new: dict[str, Any]) -> bool:
    return [key for key in old if key in new] != [key for key in new if key in old]


def label(name: str) -> str:
    words = name.replace("_", " ").strip() or name
    return words[:1].upper() + words[1:]


def grouped(number: int | float | Decimal | str, name: str = "") -> str:
    """Every digit, with separators. Four digits get one only in a decimal: an integer may be a year or a port.

    An integer with the `name` of an id gets none, so that it can be compared and copied.
    """
    text, least = str(number), 1000 if isinstance(number, Decimal) else 10_000
    if isinstance(number, int) and names_an_id(name):
        return text
    return f"{Decimal(text):,f}" if _DECIMAL.fullmatch(text) and abs(Decimal(text)) >= least else text


def names_an_id(name: str) -> bool:
    return bool(_ID_NAME.search(name[-NAME_END:]))


def dollars(cost: str | None) -> str:
    """Formats a cost to the cent, or to two significant digits if that is finer, so that it never reads as zero."""
    if not cost:
        return "unknown"
    amount = Decimal(cost)
    return f"${amount:,.{max(2, 1 - amount.adjusted()) if amount else 2}f}"


def plain(value: Any, name: str = "") -> str:
    """The value as one line of text, for use in a sentence."""
    if isinstance(value, str):
        return value
    if _is_number(value):
        return grouped(value, name)
    return json.dumps(value, ensure_ascii=False, default=str)


def in_words(value: Any, name: str = "") -> str:
    """`plain`, with words for JSON's keywords and empty brackets, and quotes round text that needs them."""
    if _needs_quotes(value):
        return json.dumps(value, ensure_ascii=False)
    return _WORDS.get(json.dumps(value, default=str)) or plain(value, name)


def formatted(value: Any, name: str = "") -> SafeString:
    """The whole value: an object as names and values, a list as a line, a table or numbered items."""
    return _formatted(folded(value), name)


def _formatted(value: Any, name: str) -> SafeString:
    if isinstance(value, Bulk):
        unit = "items" if isinstance(value.value, list) else "fields" if isinstance(value.value, dict) else "characters"
        note = f"{len(value.value):,} {unit}. All of them follow, as JSON."
        return format_html('<small class="length">{}</small>{}', note, _code_block(_compact_json(value.value)))
    if isinstance(value, Noted):
        return format_html("{}{}", _formatted(value.value, name), value.note)
    if isinstance(value, NotGiven):
        default = "" if value.default is None else format_html(" {}", _formatted(value.default, name))
        return format_html('<i class="keyword">Not given{}</i>{}', ", defaults to" if default else "", default)
    if isinstance(value, dict) and value:
        rows = ((visible(key), _formatted(item, str(key))) for key, item in value.items())
        return format_html('<dl class="value">{}</dl>', format_html_join("", "<dt>{}</dt><dd>{}</dd>", rows))
    if isinstance(value, list) and value:
        return _table(value) if _is_table(value) else _items(value, name)
    if _needs_quotes(value):
        return format_html('<code class="literal">{}</code>', visible(in_words(value)))
    if isinstance(value, str) and value:
        length = format_html('<small class="length">{} characters</small>', f"{len(value):,}")
        return format_html('<span class="text">{}</span>{}', visible(value), length if len(value) > LONG else "")
    if _is_number(value):
        return format_html('<span class="number">{}</span>', grouped(value, name))
    return format_html('<i class="keyword">{}</i>', visible(in_words(value)))


def indented(value: Any) -> str:
    """JSON in which hidden characters are JSON's own escapes, so that they show in a text box too."""
    if parts(value) > MAX_PARTS:
        return _compact_json(value)
    return _escaped(json.dumps(value, indent=2, ensure_ascii=False, default=str))


def as_json(value: Any) -> SafeString:
    return _code_block(indented(value))


def _code_block(text: str) -> SafeString:
    return format_html('<pre class="code" dir="ltr">{}</pre>', text)


def _compact_json(value: Any) -> str:
    """JSON with a line for each record of a list. Indentation could make it thirty times as long, so it has none."""
    text = json.dumps(value, separators=(",\r", ": "), ensure_ascii=False, default=_as_data)
    return _escaped(text.replace("},\r{", "},\n{").replace("\r", " "))  # JSON has escaped any other \r


def _as_data(value: Any) -> Any:
    if isinstance(value, NotGiven):
        return {"not given, defaults to": value.default}
    return value.value if isinstance(value, Bulk | Noted) else str(value)


def _escaped(text: str) -> str:
    return spelled(text, lambda character: json.dumps(character)[1:-1])


def _items(values: list[Any], name: str) -> SafeString:
    """On one line each item has a box of its own: commas could be part of a number or a text."""
    in_line = len(values) <= MAX_IN_LINE and all(map(_is_short, values))
    items = format_html_join("", "<li>{}</li>", ((_formatted(item, name),) for item in values))
    return format_html('<ol class="{}">{}</ol>', "in-line" if in_line else "value", items)


def _table(rows: list[dict[str, Any]]) -> SafeString:
    kinds = {name: "numeric" if all(_is_number(_without_note(row[name])) for row in rows) else "" for name in rows[0]}
    head = format_html_join("", '<th scope="col" class="{}">{}</th>', ((kinds[name], visible(name)) for name in kinds))
    cells = (((kinds[name], _formatted(item, name)) for name, item in row.items()) for row in rows)
    body = ((format_html_join("", '<td class="{}">{}</td>', row),) for row in cells)
    table = '<table class="records"><thead><tr>{}</tr></thead><tbody>{}</tbody></table>'
    return format_html(table, head, format_html_join("", "<tr>{}</tr>", body))


def _is_table(rows: list[Any]) -> bool:
    if len(rows) < 2 or not all(isinstance(row, dict) and list(row) == list(rows[0]) for row in rows):
        return False
    has_names = 0 < len(rows[0]) <= MAX_COLUMNS and all(name.strip() for name in rows[0])
    return has_names and all(_is_short(_without_note(item)) for row in rows for item in row.values())


def _without_note(value: Any) -> Any:
    return value.value if isinstance(value, Noted) else value


def _is_short(value: Any) -> bool:
    if isinstance(value, NotGiven):
        return _is_short(value.default)
    if isinstance(value, dict | list | Bulk | Noted):
        return False
    return len(text := str(value)) <= SHORT and text.isprintable() and not has_hidden(text)


def _needs_quotes(value: Any) -> bool:
    """Whether a text would pass for a keyword, a number, or the same text without the space at its ends."""
    if not isinstance(value, str):
        return False
    is_prose = len(value) > LONG or "\n" in value.strip()
    is_lookalike = value in _WORDS.values() or bool(_LIKE_A_NUMBER.fullmatch(value))
    return is_lookalike or value.isspace() or (value != value.strip() and not is_prose)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


# Records hold both amounts and order numbers as strings of digits, and only amounts get separators.
_AMOUNT_NAME = re.compile(
    r"(?:^|[_.])(?:amount|balance|budget|cost|fee|price|remaining|total)(?:_left)?$", re.IGNORECASE
)


def names_an_amount(name: str) -> bool:
    return bool(_AMOUNT_NAME.search(name[-NAME_END:]))


def is_numeral(value: Any) -> bool:
    return isinstance(value, str) and bool(_DECIMAL.fullmatch(value))


def is_amount(name: str, value: Any, summary: str) -> bool:
    """Whether a numeral has a fraction or the name of an amount, or the tool's own summary gives it separators."""
    if not is_numeral(value):
        return False
    separated = f"{Decimal(value):,f}"
    return "." in value or names_an_amount(name) or (separated != value and separated in summary)


def with_amounts(value: Any, summary: str, name: str = "") -> Any:
    """The value with each amount in it turned into a Decimal."""
    if isinstance(value, dict):
        return {key: with_amounts(item, summary, key) for key, item in value.items()}
    if isinstance(value, list) and parts(value) <= MAX_PARTS:  # a larger one is shown as JSON
        return [with_amounts(item, summary, name) for item in value]
    return Decimal(value) if is_amount(name, value, summary) else value
