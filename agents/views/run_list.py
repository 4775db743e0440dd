"""Which runs the list shows, and cancelling many. Only the current ones are sorted; the rest come by an index."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self
from urllib.parse import urlencode

from django import forms
from django.core.paginator import Paginator
from django.db.models import Count, Q
from django.http import QueryDict
from django.template.defaultfilters import pluralize
from django.urls import reverse

from agents import access, actions, registry
from agents.models import UNFINISHED, Run, RunQuerySet, RunStatus
from agents.views.holds import MOST_PRESSING_FIRST, Hold, current, hold_of, is_current, with_hold
from agents.views.status import RunSummary, summaries
from approvals.accounts.actor import Actor
from approvals.accounts.models import User
from approvals.calls.pauses import Pause
from approvals.core.errors import Invalid
from approvals.core.search import mentioning

PAGE_SIZE = 50
MAX_LISTED = 10_000
"""Counting further would be the slowest part of the page. Older runs are reached by a filter."""
CANCELLABLE = UNFINISHED & Q(cancelled_by="")


class Filters(forms.Form):
    q = forms.CharField(label="Search", required=False, max_length=200)
    status = forms.ChoiceField(
        required=False, choices=[("", "Any status"), ("open", "Not finished"), *RunStatus.choices]
    )
    agent = forms.CharField(required=False, max_length=64)
    mine = forms.BooleanField(label="Started by me", required=False)
    standing = forms.ChoiceField(required=False, choices=Hold.choices, widget=forms.HiddenInput)

    def __init__(self, data: QueryDict) -> None:
        super().__init__(data, auto_id="filter-%s")
        # A link may name an agent that is no longer registered. Its runs are still here.
        names = sorted({*registry.registered, self["agent"].value() or ""} - {""})
        self.fields["agent"].widget = forms.Select(choices=[("", "Any agent"), *((name, name) for name in names)])

    @property
    def chosen(self) -> dict[str, str]:
        return {name: self.data[name] for name in self.fields if self.data.get(name)}

    @property
    def url(self) -> str:
        return f"{reverse('runs')}?{urlencode(self.chosen)}".removesuffix("?")

    def matching(self, viewer: User) -> RunQuerySet:
        runs = self.of_any_standing(viewer)
        return current(runs).filter(Q(hold=hold)) if (hold := self.cleaned_data.get("standing")) else runs

    def of_any_standing(self, viewer: User) -> RunQuerySet:
        if not self.is_valid():
            return Run.objects.none()
        runs, wanted = access.visible_runs(viewer), self.cleaned_data
        if wanted["q"]:
            in_task = Q(*(mentioning(word, "task") for word in wanted["q"].split()))
            runs = runs.filter(in_task | Q(id__istartswith=wanted["q"]))
        if wanted["status"]:
            runs = runs.filter(UNFINISHED if wanted["status"] == "open" else Q(status=wanted["status"]))
        if wanted["agent"]:
            runs = runs.filter(agent=wanted["agent"])
        return runs.filter(owner=viewer) if wanted["mine"] else runs


@dataclass(frozen=True)
class RunRow:
    run: Run
    group: str
    standing: RunSummary


class Listing:
    def __init__(self, query: QueryDict, viewer: User) -> None:
        self.filters, self._viewer = Filters(query), viewer
        self._runs = self.filters.of_any_standing(viewer).defer("context", "answer")
        self._current = current(self._runs)
        counted = dict(self._current.order_by().values_list("hold").annotate(Count("pk")))  # type: ignore[misc]
        self.counts: dict[Hold, int] = {hold: counted.get(hold, 0) for hold in Hold}
        self._only = self.filters.cleaned_data.get("standing")
        self._ranked = self._current.filter(Q(hold=self._only) if self._only else Q())
        total = self.counts[self._only] if self._only else self._runs.order_by()[: MAX_LISTED + 1].count()
        self.is_cut_short = total > MAX_LISTED
        self.page = Paginator(range(min(total, MAX_LISTED)), PAGE_SIZE).get_page(query.get("page"))

    @cached_property
    def rows(self) -> list[RunRow]:
        start = (self.page.number - 1) * PAGE_SIZE
        runs = list(self._ranked.order_by(MOST_PRESSING_FIRST, "-number")[start : start + PAGE_SIZE])
        groups = [hold_of(run).group for run in runs]
        if not self._only:
            skipped = max(start - sum(self.counts.values()), 0)
            runs += self._runs.exclude(is_current()).order_by("-number")[skipped : skipped + PAGE_SIZE - len(runs)]
        groups += ["Finished"] * (len(runs) - len(groups))
        return [RunRow(*row) for row in zip(runs, groups, summaries(runs, self._viewer), strict=True)]

    @cached_property
    def cancellable(self) -> int:
        """How many of the runs that match the viewer can cancel."""
        return self._ranked.filter(CANCELLABLE).count() if self._viewer.can_start_runs else 0

    @property
    def pauses(self) -> list[Pause]:
        return list(Pause.objects.select_related("account")) if self._viewer.reads_all_runs else []


BATCH = 100
"""Runs for each request, so that none outlasts a proxy's patience."""
EXAMPLES = 8


@dataclass(frozen=True)
class Selection:
    """The runs to cancel. The confirmation carries their numbers, so a run that matches only later is left alone."""

    numbers: list[int]
    examples: list[tuple[Run, RunSummary]]
    in_doubt: int

    @classmethod
    def of(cls, query: QueryDict, viewer: User) -> Self:
        """The runs that are ticked or, with `all`, that match the list's filters."""
        if "all" in query:
            runs = Filters(query).matching(viewer)
        else:
            runs = access.visible_runs(viewer).filter(number__in=_numbers(query.getlist("run")))
        runs = with_hold(runs.filter(CANCELLABLE)).order_by("-number")
        examples = list(runs[:EXAMPLES])
        return cls(
            list(runs.values_list("number", flat=True)),
            list(zip(examples, summaries(examples, viewer), strict=True)),
            runs.filter(Q(hold=Hold.UNKNOWN)).count(),
        )

    @property
    def unlisted(self) -> int:
        return max(len(self.numbers) - len(self.examples), 0)


@dataclass(frozen=True)
class Progress:
    runs: list[int]
    """Those that are left."""
    cancelled: int
    too_late: int

    @property
    def total(self) -> int:
        return len(self.runs) + self.cancelled + self.too_late

    @property
    def report(self) -> str:
        too_late = f" {self.too_late:,} had already ended." if self.too_late else ""
        return f"Cancelled {self.cancelled:,} run{pluralize(self.cancelled)}.{too_late}"


class NumbersField(forms.Field):
    """In one value, since a request may have only a thousand fields."""

    widget = forms.HiddenInput

    def prepare_value(self, value: list[int]) -> str:
        return " ".join(map(str, value))

    def to_python(self, value: Any) -> list[int]:
        return _numbers((value or "").split())


class CancelForm(forms.Form):
    runs = NumbersField()
    cancelled = forms.IntegerField(widget=forms.HiddenInput, initial=0, min_value=0)
    too_late = forms.IntegerField(widget=forms.HiddenInput, initial=0, min_value=0)

    def cancel_some(self, by: Actor) -> Progress:
        if not self.is_valid():
            raise Invalid("That is not a confirmation. Choose the runs on the Runs page again.")
        before = Progress(**self.cleaned_data)
        batch = access.visible_runs(by.current_user()).filter(number__in=before.runs[:BATCH])
        ids = list(batch.values_list("pk", flat=True))
        cancelled = actions.cancel_runs(ids, by=by)
        return Progress(before.runs[BATCH:], before.cancelled + cancelled, before.too_late + len(ids) - cancelled)


def _numbers(words: list[str]) -> list[int]:
    if not all(word.isdecimal() and len(word) < 19 for word in words):
        raise Invalid("Those are not the numbers of runs. Choose the runs on the Runs page again.")
    return [int(word) for word in words]
