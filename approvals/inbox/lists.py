"""The inbox's lists. Which one is shown, and how it is narrowed, is all in the URL."""

from functools import cached_property, reduce
from operator import or_
from urllib.parse import urlencode

from django.core.paginator import Page, Paginator
from django.db import models
from django.db.models import Exists, F, OuterRef, Q
from django.http import QueryDict

from approvals.access import routed_to, visible_requests
from approvals.accounts.models import User
from approvals.models import Decision, Kind, Request, RequestQuerySet, Status
from approvals.text import storable

PAGE_SIZE = 50
MAX_SEARCH = 200
SEARCHED = ("summary", "tool", "agent", "arguments", "task", "context")
SHOWN = ("kind", "status", "outcome", "summary", "agent", "opened_at", "expires_at", "closed_at")


class Tab(models.TextChoices):
    MINE = "mine", "For me"
    OPEN = "open", "All open"
    DECIDED = "decided", "Decided"


def awaiting(user: User) -> RequestQuerySet:
    """What this person can move forward now, the most urgent first."""
    given = Decision.objects.filter(request=OuterRef("pk"), revision=OuterRef("revision"), counts=True)
    approved = Exists(given.filter(Q(by=user) | Q(stand_in__away=user)))
    # Matched as text, since SQLite cannot look inside a JSON list. Both databases write it this way.
    barred = Q(starters__icontains=f'"{user.username}"', demanded__icontains='"allow_starter": false')
    return _by_urgency(Request.objects.pending().filter(routed_to(user)).exclude(approved).exclude(barred))


class Listing:
    def __init__(self, user: User, query: QueryDict) -> None:
        self.user = user
        self.tabs = list(Tab) if user.is_reviewer or user.is_operator else [Tab.OPEN, Tab.DECIDED]
        self.tab = next((tab for tab in self.tabs if tab == query.get("tab")), self.tabs[0])
        self.kinds = Kind.choices
        self.kind = query.get("kind", "") if query.get("kind") in Kind.values else ""
        self.search = storable(query.get("q", "")).strip()[:MAX_SEARCH]
        page = query.get("page", "")
        self._page_number = int(page) if page.isdecimal() and len(page) < 9 else 1

    @cached_property
    def page(self) -> "Page[Request]":
        requests = self._in_tab().filter(kind=self.kind) if self.kind else self._in_tab()
        for word in self.search.split():
            requests = requests.filter(reduce(or_, (Q(**{f"{field}__icontains": word}) for field in SEARCHED)))
        return Paginator(requests.only(*SHOWN), PAGE_SIZE).get_page(max(self._page_number, 1))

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
            "page": self._page_number if self._page_number > 1 else "",
        }
        query = urlencode({name: value for name, value in chosen.items() if value})
        return query and f"?{query}"

    def _in_tab(self) -> RequestQuerySet:
        if self.tab == Tab.MINE:
            return awaiting(self.user)
        if self.tab == Tab.OPEN:
            return _by_urgency(visible_requests(self.user).pending())
        return visible_requests(self.user).exclude(status=Status.PENDING).order_by("-closed_at", "-number")


def _by_urgency(requests: RequestQuerySet) -> RequestQuerySet:
    return requests.order_by(F("expires_at").asc(nulls_last=True), "number")
