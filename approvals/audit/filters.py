"""The filters and the text search of the audit log."""

import json
import re
from datetime import UTC, date, datetime, time
from functools import reduce
from operator import or_
from typing import Any

import django_filters
from django import forms
from django.db.models import F, Max, Min, Q, QuerySet, Value
from django.db.models.functions import Lower

from approvals.accounts.models import User
from approvals.audit.models import MAX_SEQ, Action, Entry

Entries = QuerySet[Entry]
DECISIONS = {
    "approve": "Decision: approved",
    "edit": "Decision: edited",
    "deny": "Decision: denied",
    "revise": "Decision: sent back",
}
LABELS = {action.value: action.label.capitalize() for action in Action} | DECISIONS
ACTIONS = sorted(LABELS.items(), key=lambda choice: choice[1])


class RunField(forms.UUIDField):
    default_error_messages = {"invalid": "Paste the whole id of a run, or its address."}

    def to_python(self, value: Any) -> Any:
        address = re.search(r"/runs/([0-9a-f-]{36})", value or "")
        return super().to_python(address[1] if address else value)


class RunFilter(django_filters.Filter):  # type: ignore[misc]
    field_class = RunField


class CursorFilter(django_filters.Filter):  # type: ignore[misc]
    field_class = forms.IntegerField


def _people() -> list[tuple[str, str]]:
    return [(name, name) for name in User.objects.values_list("username", flat=True)]


def _day_filter(label: str, method: str) -> Any:
    return django_filters.DateFilter(label=label, method=method, widget=forms.DateInput({"type": "date"}))


def _seq_at_edge(end: type[Min | Max], period: Q) -> int:
    """The first or last entry number in a period. The log is paged by number, so this bounds the scan.

    Adding zero keeps the database on the index of times, where it would otherwise walk the numbers.
    """
    found = Entry.objects.filter(period).aggregate(seq=end(F("seq") + 0))["seq"]
    return int(found or (0 if end is Max else MAX_SEQ))


class PeriodForm(forms.Form):
    def clean(self) -> None:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        if since and until and since > until:
            self.add_error("since", "From is after To. Swap them, or clear one.")


class EntryFilter(django_filters.FilterSet):  # type: ignore[misc]
    q = django_filters.CharFilter(
        label="Search",
        method="matching",
        max_length=200,
        widget=forms.SearchInput({"placeholder": "Order number, or any text"}),
    )
    person = django_filters.ChoiceFilter("actor", label="Person", choices=_people, empty_label="Anyone")
    action = django_filters.ChoiceFilter(label="Action", method="of_action", choices=ACTIONS, empty_label="Any")
    tool = django_filters.CharFilter(label="Tool", method="of_tool", max_length=200)
    run = RunFilter("run_id", label="Run")
    since = _day_filter("From (UTC)", "from_day")
    until = _day_filter("To (UTC)", "to_day")
    before = CursorFilter("seq", "lt", min_value=1, max_value=MAX_SEQ, widget=forms.HiddenInput)

    class Meta:
        form = PeriodForm

    @property
    def is_narrowed(self) -> bool:
        return any(field.data for field in self.form.visible_fields())

    @property
    def fields_to_narrow_by(self) -> list[forms.BoundField]:
        return [field for field in self.form.visible_fields() if field.name != "q"]

    @property
    def is_narrowed_by_field(self) -> bool:
        return any(field.data for field in self.fields_to_narrow_by)

    def matching(self, entries: Entries, name: str, text: str) -> Entries:
        return search(entries, text)

    def of_action(self, entries: Entries, name: str, action: str) -> Entries:
        if action in DECISIONS:
            # The details are canonical, and quotes inside values are escaped, so this matches only the key itself.
            return entries.filter(action=Action.DECISION_MADE, details__contains=f'"choice":"{action}"')
        return entries.filter(action=action)

    def of_tool(self, entries: Entries, name: str, tool: str) -> Entries:
        return entries.alias(in_lower_case=Lower("tool")).filter(in_lower_case=Lower(Value(tool)))

    def from_day(self, entries: Entries, name: str, day: date) -> Entries:
        period = Q(at__gte=datetime.combine(day, time.min, UTC))
        return entries.filter(period, seq__gte=_seq_at_edge(Min, period))

    def to_day(self, entries: Entries, name: str, day: date) -> Entries:
        period = Q(at__lte=datetime.combine(day, time.max, UTC))
        return entries.filter(period, seq__lte=_seq_at_edge(Max, period))


_GROUPED_NUMBER = re.compile(r"\$?[0-9]{1,3}(,[0-9]{3})+(\.[0-9]+)?")


def search(entries: QuerySet[Entry], text: str) -> QuerySet[Entry]:
    """Entries that contain the text, with the others of their subject, such as the result of a matching call."""
    matches = Entry.objects.filter(reduce(or_, map(_contains, _spellings(text))))
    return entries.filter(subject__in=matches.values("subject"))


def _spellings(text: str) -> set[str]:
    # A reason is escaped once and an argument twice. A tool may also have returned JSON that it wrote in ASCII.
    inner = {text, _escaped(text), json.dumps(text)[1:-1]}
    if _GROUPED_NUMBER.fullmatch(text):
        inner.add(text.lstrip("$").replace(",", ""))
    return set(map(_escaped, inner))


def _escaped(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def _contains(text: str) -> Q:
    """SQLite's LIKE ignores case only in ASCII. Its regular expressions always can, but are slower."""
    return Q(details__icontains=text) if text.isascii() else Q(details__iregex=re.escape(text))
