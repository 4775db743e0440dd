"""Requests of one tool side by side: a column for each value, with totals, and a mark on what stands out."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property, reduce
from statistics import median_low
from typing import Any

from approvals.calls.glance import Glance, why_it_does_not_fit
from approvals.calls.models import Request, RequestQuerySet
from approvals.calls.origins import Place, doubt_about, is_only_in_text, name_of
from approvals.core import canonical
from approvals.core.display.bulk import NotGiven
from approvals.core.display.values import formatted, grouped, is_amount, label, names_an_id, plain, with_not_given
from approvals.core.leaves import Path, dotted, last_key, leaves
from approvals.core.text import clipped
from approvals.policy.limits import EXACT
from approvals.views.inbox.shapes import PATH_SEPARATOR, Shape

MAX_ROWS = 200
MAX_COLUMNS = 40
FEW, MAX_EARLIER = 10, 40
MAX_SIDE_BY_SIDE = 7
SHORT = 11
"""So many characters fit in a third of a card on a phone."""
MAX_DIGITS = 40
"""The most digits on either side of the point. An exact sum with 1E+999999 in it would take a megabyte."""
TIMES_THE_MEDIAN = 5
NEARLY_ALL = 0.9
NOT_SHOWN = ("task", "plan_step", "statement", "program", "rationale", "looked_at")

# What a number is can be told only from the words of its name.
QUANTITIES = {"amount", "budget", "cents", "cost", "count", "credits", "days", "dollars", "eur", "fee", "gbp", "hours"}
QUANTITIES |= {"points", "price", "qty", "quantity", "subtotal", "sum", "total", "units", "usd"}
RATIOS = {"lat", "latitude", "lng", "lon", "longitude", "pct", "percent", "percentage", "rate", "ratio", "score"}
UNITS = {"asset", "ccy", "coin", "cur", "curr", "currency", "denomination", "symbol", "ticker", "token", "unit"}


@dataclass
class Cell:
    value: Any
    html: str
    number: Decimal | None
    origins: Sequence[Place] | None
    """Where else its run has the value. None if that was not judged."""
    marks: list[str] = field(default_factory=list)

    @cached_property
    def places(self) -> set[str]:
        return set(map(name_of, self.origins or ()))


class Row:
    def __init__(self, request: Request, obstacle: str) -> None:
        self.request, self.obstacle = request, obstacle
        """Why it must be opened, if it must."""
        self.marks: list[str] = []
        self.is_shown = not why_it_does_not_fit(request)
        self.cells = dict(self._read()) if self.is_shown else {}

    @property
    def stands_out(self) -> bool:
        return bool(self.marks) or any(cell.marks for cell in self.cells.values())

    @cached_property
    def unit(self) -> str:
        """The currencies and other units that the call or its context names. Only numbers that share them compare."""
        named = {dotted(path): cell.value for path, cell in self.cells.items()}
        units = [named[name] for name in sorted(named) if _names_a_unit(name)]
        units += [value for name, value in json.loads(self.request.context).items() if "currency" in _words(name)]
        return "/".join(dict.fromkeys(plain(unit) for unit in units if unit is not None))

    def _read(self) -> Iterator[tuple[Path, Cell]]:
        request, shape = self.request, Shape.of_request(self.request)
        given = json.loads(request.as_given)
        for path, shown in leaves(with_not_given(shape.readable(request.values), shape.readable(given))):
            value, name = shown.default if isinstance(shown, NotGiven) else shown, last_key(path)
            origins = request.origins.get(dotted(path))
            yield path, Cell(value, formatted(shown, name), _number(value, name, request.summary), origins)


class Column:
    def __init__(self, path: Path, rows: Sequence[Row]) -> None:
        self.path, self.rows = path, rows
        self.key = canonical.digest(path)[:8]
        self.reversed_key = f"-{self.key}"
        self.heading = PATH_SEPARATOR.join(f"#{key + 1}" if isinstance(key, int) else label(key) for key in path)
        self.cells = {row: row.cells[path] for row in rows if path in row.cells}
        self.numbers = {row: cell.number for row, cell in self.cells.items() if cell.number is not None}
        self.judged = [cell.origins for cell in self.cells.values() if cell.origins is not None]

    @property
    def first(self) -> Cell:
        return next(iter(self.cells.values()))

    @cached_property
    def is_same_in_all(self) -> bool:
        alike = sum(cell.html == self.first.html and not cell.marks for cell in self.cells.values())
        return alike == len(self.rows) > 1

    @cached_property
    def is_long(self) -> bool:
        return any(len(plain(cell.value)) > SHORT for cell in self.cells.values())

    @cached_property
    def is_numeric(self) -> bool:
        return len(self.numbers) * 2 > sum(cell.value is not None for cell in self.cells.values())

    @cached_property
    def usual_places(self) -> set[str]:
        counts = Counter(place for cell in self.cells.values() for place in cell.places)
        return {place for place, count in counts.items() if count * 2 > len(self.judged)}

    @property
    def origin(self) -> str:
        """Where its values were found, in general."""
        if self.usual_places:
            is_everywhere = all(self.usual_places <= cell.places for cell in self.cells.values())
            how = "mostly " if not is_everywhere else "only " if all(map(is_only_in_text, self.judged)) else ""
            return f"{how}in {' and '.join(sorted(self.usual_places))}"
        nowhere = sum(not origins for origins in self.judged)
        return f"{nowhere} found nowhere in the run" if nowhere else ""

    def total(self, rows: Iterable[Row]) -> str:
        """The exact sum for each unit. Empty unless it is a quantity, and each of `rows` has a number or nothing."""
        cells = {row: cell for row in rows if (cell := self.cells.get(row)) and cell.value is not None}
        words = _words(last_key(self.path))
        is_named = "amount" in words or not QUANTITIES.isdisjoint(words[-1:])
        # An integer with any other name may be a year, a room or an id.
        has_fractions = any(not isinstance(cell.value, int) for cell in cells.values())
        if not cells.keys() <= self.numbers.keys() or RATIOS.intersection(words) or not (is_named or has_fractions):
            return ""
        sums = ((reduce(EXACT.add, numbers.values()), unit) for unit, numbers in self._by_unit(cells).items())
        return " and ".join(f"{grouped(Decimal(f'{total:f}'))} {clipped(unit, 40)}".strip() for total, unit in sums)

    def mark_outliers(self) -> None:
        if self.is_numeric:
            self._mark_numbers()
        self._mark_rare_values()
        self._mark_origins()

    def mark_against_earlier(self) -> None:
        """Marks outliers in a column that also holds approved requests. A cell that has a mark gets no more."""
        marked = [(cell, list(cell.marks)) for cell in self.cells.values() if cell.marks]
        if self.is_numeric:
            self._mark_numbers()
        self._mark_origins()
        for cell, marks in marked:
            cell.marks = marks

    def sorted(self, rows: Iterable[Row], *, descending: bool) -> list[Row]:
        def key(row: Row) -> tuple[Decimal, str]:
            return self.numbers.get(row, Decimal("Infinity")), plain(self.cells[row].value).casefold()

        ordered = sorted((row for row in rows if row in self.cells), key=key, reverse=descending)
        return ordered + [row for row in rows if row not in self.cells]

    def _mark_numbers(self) -> None:
        for row, cell in self.cells.items():
            if row not in self.numbers and cell.value is not None:
                cell.marks.append("not an ordinary number")
        for numbers in self._by_unit(self.numbers).values():
            sizes = [abs(number) for number in numbers.values() if number]
            are_positive = median_low(numbers.values()) > 0
            for row, number in numbers.items():
                if number < 0 and are_positive:
                    self.cells[row].marks.append("below zero")
                elif len(sizes) > 2 and (times := abs(number) / median_low(sizes)) >= TIMES_THE_MEDIAN:
                    self.cells[row].marks.append(f"{int(times):,} times the median")

    def _mark_rare_values(self) -> None:
        texts = {row: self.cells[row].html if row in self.cells else "" for row in self.rows}
        usual, count = Counter(texts.values()).most_common(1)[0]
        if count < NEARLY_ALL * len(self.rows):
            return
        for row in (row for row, text in texts.items() if text != usual):
            if row not in self.cells:
                row.marks.append(f"lacks {self.heading}")
            elif not self.cells[row].marks:
                self.cells[row].marks.append(f"{count} others {'agree on another value' if usual else 'lack this'}")

    def _mark_origins(self) -> None:
        """Marks a doubtful origin only if most rows have a better one: an agent may well work out every amount."""
        is_found = sum(map(bool, self.judged)) * 2 >= len(self.judged)
        is_sound = sum(not doubt_about(origins) for origins in self.judged) * 2 >= len(self.judged)
        for cell in self.cells.values():
            is_elsewhere = self.usual_places and self.usual_places.isdisjoint(cell.places)
            if cell.origins == [] and is_found:
                cell.marks.append("found nowhere in its run")
            elif cell.origins and (is_elsewhere or (is_sound and is_only_in_text(cell.origins))):
                cell.marks.append(f"found only in {' and '.join(sorted(cell.places))}")

    def _by_unit(self, rows: Iterable[Row]) -> dict[str, dict[Row, Decimal]]:
        groups: dict[str, dict[Row, Decimal]] = defaultdict(dict)
        for row in rows:
            groups[row.unit][row] = self.numbers[row]
        return groups


class Table:
    """The rows and columns of a batch. It takes the same few queries for any number of rows."""

    def __init__(self, requests: RequestQuerySet, approved: RequestQuerySet | None = None) -> None:
        """A few rows are also compared with the requests last `approved`, or those that stood out among forty would
        become what is usual once the rest were cleared."""
        loaded = requests.select_related("call").prefetch_related("requirements")
        listed = list(loaded.defer(*NOT_SHOWN, "call__arguments", "call__given")[:MAX_ROWS])
        self.glance = Glance(listed)
        self.rows = [Row(request, self.glance.why_it_must_be_opened(request)) for request in listed]
        paths: dict[Path, None] = {}
        for row in self.rows:
            if len(paths.keys() | row.cells.keys()) > MAX_COLUMNS:
                row.is_shown, row.cells = False, {}
                row.obstacle = row.obstacle or "has other arguments than the rest"
            paths |= dict.fromkeys(row.cells)
        shown = [row for row in self.rows if row.is_shown]
        self.columns = [Column(path, shown) for path in paths]
        if len({column.heading for column in self.columns}) < len(self.columns):  # or one could pass for another
            for column in self.columns:
                column.heading = PATH_SEPARATOR.join(json.dumps(key, ensure_ascii=False) for key in column.path)
        earlier = (
            [Row(each, "") for each in approved.defer(*NOT_SHOWN)[:MAX_EARLIER]]
            if approved is not None and len(shown) < FEW
            else []
        )
        for column in self.columns:
            column.mark_outliers()
            if earlier:
                Column(column.path, [*shown, *earlier]).mark_against_earlier()
        _mark_whole_rows(shown)

    @cached_property
    def differing(self) -> list[Column]:
        return [column for column in self.columns if not column.is_same_in_all]

    @property
    def same_in_all(self) -> list[Column]:
        return [column for column in self.columns if column.is_same_in_all]

    @property
    def is_wide(self) -> bool:
        return len(self.differing) > MAX_SIDE_BY_SIDE

    @cached_property
    def agents(self) -> list[str]:
        return sorted({row.request.agent for row in self.rows})

    def totals(self, rows: Sequence[Row]) -> list[tuple[str, str]]:
        return [(column.heading, total) for column in self.columns if (total := column.total(rows))]

    def sorted(self, order: str) -> list[Row]:
        """`order` is a column's key, after a minus if it is descending. Without one, what stands out comes first."""
        if column := next((each for each in self.columns if each.key == order.removeprefix("-")), None):
            return column.sorted(self.rows, descending=order.startswith("-"))
        return sorted(self.rows, key=lambda row: (not row.stands_out, bool(row.obstacle)))


def _mark_whole_rows(rows: Sequence[Row]) -> None:
    """What no single cell shows: a rare agent, a call that is there twice, and a mapping in another order."""
    agents = Counter(row.request.agent for row in rows)
    calls: dict[object, Row] = {}
    orders: dict[frozenset[Path], list[Path]] = {}
    repeats = []
    for row in rows:
        if agents[row.request.agent] < NEARLY_ALL * len(rows) <= max(agents.values()):
            row.marks.append("comes from another agent")
        if calls.setdefault(frozenset((path, cell.html) for path, cell in row.cells.items()), row) is not row:
            repeats.append(row)
        nested = sorted((path for path in row.cells if len(path) > 1), key=lambda path: str(path[0]))
        if orders.setdefault(frozenset(nested), nested) != nested:
            row.marks.append("has its fields in another order")
    if len(repeats) * 2 < len(rows):
        for row in repeats:
            row.marks.append("repeats another row")


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def _names_a_unit(name: str) -> bool:
    """Whether a field holds a unit, as `currency_code` and `weight_unit` do, and `unit_price` does not."""
    words = _words(name)
    return not UNITS.isdisjoint(words[-1:]) or ("currency" in words and words[-1] not in QUANTITIES)


def _number(value: Any, name: str, summary: str) -> Decimal | None:
    """The value as a number to compare. None for an id, whose size means nothing."""
    if names_an_id(name) or not (type(value) in (int, float, Decimal) or is_amount(name, value, summary)):
        return None
    number = Decimal(str(value))
    is_usable = number.adjusted() < MAX_DIGITS and int(number.as_tuple().exponent) > -MAX_DIGITS
    return number if is_usable else None
