"""Which runs the list shows, and in what order."""

from datetime import timedelta
from typing import Any

from django import forms
from django.db import models
from django.db.models import Case, Q, When
from django.db.models.functions import Now

from agents import registry
from agents.models import ENDED, RunQuerySet, RunStatus, WaitingOn, Worker
from approvals.accounts.models import User

FRESH_FAILURE = timedelta(days=1)


class Urgency(models.IntegerChoices):
    ATTENTION = 1, "Needs attention"
    UNDER_WAY = 2, "In progress"
    FINISHED = 3, "Finished"


def by_urgency(runs: RunQuerySet) -> RunQuerySet:
    """Each run gains an `urgency`. Within one, an unknown outcome comes first, and then the newest."""
    unserved = ~Q(status__in=ENDED) & ~Q(agent__in=Worker.objects.agents_served()) & ~Q(leased_until__gt=Now())
    failed = Q(status=RunStatus.FAILED, retry=None, finished_at__gt=Now() - FRESH_FAILURE)
    urgency = Case(
        When(Q(status=RunStatus.WAITING) | unserved | failed, then=Urgency.ATTENTION.value),
        When(status__in=ENDED, then=Urgency.FINISHED.value),
        default=Urgency.UNDER_WAY.value,
    )
    in_doubt = Case(When(waiting_on=WaitingOn.RECOVERY, then=0), default=1)
    return runs.annotate(urgency=urgency).order_by("urgency", in_doubt, "-number").defer("context", "answer")


class Filters(forms.Form):
    q = forms.CharField(label="Search", required=False, max_length=200)
    status = forms.ChoiceField(
        required=False, choices=[("", "Any status"), ("open", "Not finished"), *RunStatus.choices]
    )
    agent = forms.CharField(required=False, max_length=64)
    mine = forms.BooleanField(label="Started by me", required=False)

    def __init__(self, data: Any) -> None:
        super().__init__(data, auto_id="filter-%s")
        # A link may name an agent that is no longer registered. Its runs are still here.
        names = sorted({*registry.registered, self["agent"].value() or ""} - {""})
        self.fields["agent"].widget = forms.Select(choices=[("", "Any agent"), *((name, name) for name in names)])

    def apply(self, runs: RunQuerySet, viewer: User) -> RunQuerySet:
        if not self.is_valid():
            return runs.none()
        wanted = self.cleaned_data
        if wanted["q"]:
            runs = runs.filter(Q(task__icontains=wanted["q"]) | Q(id__istartswith=wanted["q"]))
        if wanted["status"]:
            runs = (
                runs.exclude(status__in=ENDED) if wanted["status"] == "open" else runs.filter(status=wanted["status"])
            )
        if wanted["agent"]:
            runs = runs.filter(agent=wanted["agent"])
        return runs.filter(owner=viewer) if wanted["mine"] else runs
