"""The inbox's lists. Which one is shown, and how it is narrowed, is all in the URL."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from urllib.parse import urlencode

from django.db import models
from django.db.models import Count, Exists, F, OuterRef, Q
from django.http import QueryDict
from django.utils import timezone

from approvals.accounts.models import User
from approvals.calls.access import routed_to, visible_requests
from approvals.calls.glance import NOT_RULED_OUT
from approvals.calls.models import Choice, Decision, Kind, Request, RequestQuerySet, Status
from approvals.calls.quorum import approvals_needed
from approvals.calls.stages import Progress
from approvals.core.search import mentioning
from approvals.core.text import storable

SOON = timedelta(hours=2)
PAGE_SIZE = 50
MAX_GROUPS = 5
MAX_SEARCH = 200
SEARCHED = ("summary", "tool", "agent", "arguments", "task", "context")
SHOWN = (
    "erased_at",
    "kind",
    "status",
    "outcome",
    "summary",
    "agent",
    "revision",
    "open_stage",
    "opened_at",
    "expires_at",
    "closed_at",
)


@dataclass(frozen=True)
class Row:
    request: Request
    decisions: list[Decision]

    @property
    def is_urgent(self) -> bool:
        return self.request.expires_at is not None and self.request.expires_at - timezone.now() < SOON

    @cached_property
    def progress(self) -> Progress | None:
        return Progress.of(self.request)

    @property
    def approvals(self) -> str:
        """The approvals so far, such as "1 of 2". Empty unless the request needs several."""
        wanted = approvals_needed(self.request.current_requirements)
        if wanted < 2 or self.request.kind != Kind.APPROVAL:
            return ""
        given = sum(each.counts and each.revision == self.request.revision for each in self.decisions)
        return f"{min(given, wanted - 1)} of {wanted}"  # it is still open, so at least one is missing

    @property
    def decider(self) -> str:
        is_decided = self.request.status in (Status.APPROVED, Status.DENIED, Status.ANSWERED)
        return self.decisions[-1].by.username if is_decided and self.decisions else ""

    @property
    def was_sent_back(self) -> bool:
        return any(each.action == Choice.REVISE for each in self.decisions)


def _rows_of(requests: RequestQuerySet) -> list[Row]:
    """Builds the rows in three queries, however long the list is."""
    listed, decisions = list(requests.only(*SHOWN).prefetch_related("requirements")), defaultdict(list)
    made = Decision.objects.filter(request__in=listed).select_related("by")
    for decision in made.only("request", "revision", "action", "counts", "by__username"):
        decisions[decision.request_id].append(decision)
    return [Row(request, decisions[request.pk]) for request in listed]


class Tab(models.TextChoices):
    MINE = "mine", "For me"
    OPEN = "open", "All open"
    DECIDED = "decided", "Decided"


def awaiting(user: User) -> RequestQuerySet:
    """What this person can move forward now, the most urgent first."""
    given = Decision.objects.filter(request=OuterRef("pk"), revision=OuterRef("revision"), counts=True)
    approved = Exists(given.filter(Q(by=user) | Q(stand_in__away=user)))
    return _by_urgency(Request.objects.pending().filter(routed_to(user)).exclude(approved).exclude(barred=user))


class Listing:
    def __init__(self, user: User, query: QueryDict) -> None:
        self.user = user
        self.tabs = list(Tab) if user.is_reviewer or user.is_operator else [Tab.OPEN, Tab.DECIDED]
        self.tab = next((tab for tab in self.tabs if tab == query.get("tab")), self.tabs[0])
        self.kinds = Kind.choices
        self.kind = query.get("kind", "") if query.get("kind") in Kind.values else ""
        self.search = storable(query.get("q", "")).strip()[:MAX_SEARCH]
        page = query.get("page", "")
        self.page = max(int(page), 1) if page.isdecimal() and len(page) < 9 else 1

    @property
    def rows(self) -> list[Row]:
        return self._rows_and_one_more[:PAGE_SIZE]

    @property
    def has_more(self) -> bool:
        return len(self._rows_and_one_more) > PAGE_SIZE

    @property
    def approvals(self) -> RequestQuerySet:
        """The approval requests that this person can decide now, within their search."""
        approvals = self._narrowed(awaiting(self.user)).filter(kind=Kind.APPROVAL)
        return approvals.exclude(expires_at__lte=timezone.now())

    @cached_property
    def groups(self) -> list[tuple[str, int]]:
        """The tools with several requests that could be decided together, and how many requests each has."""
        if self.tab != Tab.MINE or len(self.rows) < 2:
            return []
        tools = self.approvals.values("tool").annotate(waiting=Count("pk"), alike=Count("pk", filter=NOT_RULED_OUT))
        return list(tools.filter(alike__gt=1).order_by("-waiting", "tool").values_list("tool", "waiting")[:MAX_GROUPS])

    def after(self, request: Request) -> Request | None:
        """What this person should decide next, within their search. What they skipped comes round again last."""
        others = self._narrowed(awaiting(self.user)).exclude(pk=request.pk).only("pk")
        return others.filter(_less_urgent_than(request)).first() or others.first()

    @cached_property
    def is_first_use(self) -> bool:
        return not visible_requests(self.user).exists()

    @cached_property
    def query(self) -> str:
        """What a link carries to keep this list beside the request that it opens."""
        chosen = {
            "tab": self.tab if self.tab != self.tabs[0] else "",
            "q": self.search,
            "kind": self.kind,
            "page": self.page if self.page > 1 else "",
        }
        query = urlencode({name: value for name, value in chosen.items() if value})
        return query and f"?{query}"

    @cached_property
    def _rows_and_one_more(self) -> list[Row]:
        """One more tells whether there is a next page, where a count would read every request."""
        requests, start = self._narrowed(self._in_tab()), (self.page - 1) * PAGE_SIZE
        if not (rows := _rows_of(requests[start : start + PAGE_SIZE + 1])) and start:
            self.page = 1  # the list has shrunk since they turned to this page
            return _rows_of(requests[: PAGE_SIZE + 1])
        return rows

    def _narrowed(self, requests: RequestQuerySet) -> RequestQuerySet:
        for word in self.search.split():
            requests = requests.filter(mentioning(word, *SEARCHED))
        return requests.filter(kind=self.kind) if self.kind else requests

    def _in_tab(self) -> RequestQuerySet:
        if self.tab == Tab.MINE:
            return awaiting(self.user)
        if self.tab == Tab.OPEN:
            return _by_urgency(visible_requests(self.user).pending())
        return visible_requests(self.user).exclude(status=Status.PENDING).order_by("-closed_at", "-number")


def _by_urgency(requests: RequestQuerySet) -> RequestQuerySet:
    return requests.order_by(F("expires_at").asc(nulls_last=True), "number")


def _less_urgent_than(request: Request) -> Q:
    tied = Q(expires_at=request.expires_at, number__gt=request.number)
    return tied | Q(expires_at__gt=request.expires_at) | Q(expires_at=None) if request.expires_at else tied
