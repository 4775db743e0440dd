"""The pages that decide many requests at once: the table, its denial, and the result.

The address holds the selection, as the numbers of the requests. It never says "all", so no reload can add to it. A
number stands for one digest there, because a request that has been edited cannot be selected.
"""

import logging
import re
import uuid
from collections import Counter
from collections.abc import Iterable
from datetime import timedelta
from functools import cached_property
from operator import attrgetter
from typing import Any
from urllib.parse import urlencode

from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.utils.decorators import method_decorator
from django.views import View
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from approvals.accounts.models import User
from approvals.calls.access import visible_requests
from approvals.calls.batches import MAX_BATCH, batch_items, decide_batch
from approvals.calls.models import Choice, Request, Status
from approvals.core import canonical
from approvals.core.errors import Conflict, Forbidden, Invalid, Refusal
from approvals.core.text import storable
from approvals.views.inbox.lists import Listing
from approvals.views.inbox.table import MAX_ROWS, Row, Table
from approvals.views.inbox.views import Unconfirmed
from approvals.views.parsers import with_newlines
from approvals.views.responses import actor_of, user_of

logger = logging.getLogger(__name__)

PICK = re.compile(r"([0-9]{1,18}):([0-9a-f]{64})")


class Selection:
    """One tool's requests for one person, as the address sorts and selects them."""

    def __init__(self, user: User, query: QueryDict) -> None:
        self.user, self.listing = user, Listing(user, query)
        self.tool, self.order = storable(query.get("tool", "")), query.get("sort", "")[:9]
        self.numbers = _numbers(query.get("picked", ""))
        self.is_denying = "deny" in query
        self.requests = self.listing.approvals.filter(tool=self.tool)

    @cached_property
    def table(self) -> Table:
        approved = visible_requests(self.user).filter(tool=self.tool, status=Status.APPROVED)
        today = approved.filter(closed_at__gt=timezone.now() - timedelta(days=1))
        return Table(self.requests, today.order_by("-closed_at", "-number"))

    @cached_property
    def rows(self) -> list[Row]:
        return self.table.sorted(self.order)

    @cached_property
    def picked(self) -> list[Row]:
        return [row for row in self.rows if row.request.number in self.numbers and not row.obstacle]

    @cached_property
    def ordinary(self) -> list[int]:
        """What "Select all" selects."""
        return [row.request.number for row in self.rows if not (row.obstacle or row.stands_out)][:MAX_BATCH]

    @cached_property
    def dropped(self) -> list[Request]:
        """The requests that were selected, and no longer can be."""
        numbers = self.numbers - {row.request.number for row in self.picked}
        return list(visible_requests(self.user).filter(number__in=numbers).only("summary", "tool", "erased_at"))

    @cached_property
    def denied(self) -> list[Request]:
        """Calls like these that were denied in the same runs."""
        denied = visible_requests(self.user).filter(pk__in=[each.pk for each in self.table.glance.denied])
        return list(denied.only("summary", "tool", "erased_at"))

    @property
    def url(self) -> str:
        return self.address(deny="yes" if self.is_denying else "")

    def address(self, name: str = "batch", **changes: str) -> str:
        state = {"tool": self.tool, "q": self.listing.search, "sort": self.order, "picked": _joined(self.numbers)}
        return f"{reverse(name)}?{urlencode({key: value for key, value in (state | changes).items() if value})}"


@method_decorator(never_cache, name="dispatch")
class BatchPage(View):
    def get(self, request: HttpRequest) -> HttpResponse:
        return _page(request, Selection(_reviewer(request), request.GET))

    def post(self, request: HttpRequest) -> HttpResponse:
        selection, form = Selection(_reviewer(request), request.GET), request.POST
        digests = {int(pick[1]): pick[2] for pick in map(PICK.fullmatch, form.getlist("pick")) if pick}
        selection.numbers = _numbers(form["select"]) if "select" in form else set(digests)
        selection.order = form.get("sort", selection.order)[:9]
        reason = with_newlines(form.get("reason", ""))
        try:
            if "deny" in form and not digests:
                raise Invalid("Select at least one request.")
            if "action" not in form:  # a button that only changes what the page shows
                place = f"#sort-{selection.order.removeprefix('-')}" if "sort" in form else ""
                return redirect(selection.address(deny=form.get("deny", "")) + place)
            if form.get("reader") != str(selection.user.pk):
                raise Conflict(f"You are now signed in as {selection.user}. Read the table again, then decide.")
            if selection.is_denying != (form["action"] == Choice.DENY):
                raise Invalid("That is not what this form does. Read the page again, then decide.")
            # The same form gives the same id, which is how a second click is known for one.
            sent = canonical.digest([form.get("nonce"), selection.user.pk, form["action"], sorted(digests.items())])
            batch = str(uuid.UUID(sent[:32], version=4))
            decide_batch(batch, digests, by=actor_of(request), action=form["action"], reason=reason)
        except Refusal as refusal:
            return _page(request, selection, refusal, reason)
        except DatabaseError:
            logger.exception("A batch of decisions met a database error.")
            failure = Unconfirmed("The server failed while saving. Those still shown here are not decided. Try again.")
            return _page(request, selection, failure, reason)
        return redirect(selection.address("batch_result", batch=batch))


@require_safe
@never_cache
def live(request: HttpRequest) -> HttpResponse:
    """The line under the table. It holds no row and no control of the form, so no update can change a selection."""
    selection, drawn = Selection(_reviewer(request), request.GET), _numbers(request.GET.get("drawn", ""))
    waiting = set(selection.requests.values_list("number", flat=True)[:MAX_ROWS])
    table = Table(selection.requests.filter(number__in=selection.numbers))
    picked = [row for row in table.rows if not row.obstacle]
    context = {
        "selection": selection,
        "count": len(selection.numbers),
        "totals": table.totals(picked),
        "left_out": len(selection.numbers) - len(picked),
        "gone": _joined(drawn - waiting),
        "arrived": 0 if selection.is_denying else len(waiting - drawn),
        "most": MAX_BATCH,
    }
    return render(request, "inbox/batch/standing.html", context)


@require_safe
@never_cache
def result(request: HttpRequest) -> HttpResponse:
    selection = Selection(_reviewer(request), request.GET)
    found = sorted(
        batch_items(request.GET.get("batch", ""), selection.numbers, selection.user), key=attrgetter("is_left_out")
    )
    approved = {item.request.run_id: item.request.number for item in found if item.words == "approved"}
    undecided = Request.objects.pending().filter(run_id__in=approved).values_list("run_id", "number")
    context = {
        "selection": selection,
        "counts": list(Counter(item.words for item in found).items()),
        "decided": [item for item in found if not item.is_left_out],
        "left_out": [item for item in found if item.is_left_out],
        "unseen": len(selection.numbers) - len(found),
        "is_held_up": any(number < approved[run] for run, number in undecided),
        "remaining": selection.requests.count(),
        "table_url": selection.address(picked=""),
    }
    return render(request, "inbox/batch/result.html", context)


def _page(request: HttpRequest, selection: Selection, refusal: Refusal | None = None, reason: str = "") -> HttpResponse:
    table, picked = selection.table, selection.picked
    rows = picked if selection.is_denying else selection.rows
    context: dict[str, Any] = {
        "selection": selection,
        "table": table,
        "lines": [(row, [(each, row.cells.get(each.path)) for each in table.differing]) for row in rows],
        "waiting": selection.requests.count(),
        "outliers": sum(row.stands_out for row in rows),
        "drawn": _joined(row.request.number for row in rows),
        "count": len(picked),
        "totals": table.totals(picked),
        "most": MAX_BATCH,
        "nonce": uuid.uuid4().hex,
        "refusal": refusal,
        "reason": reason,
    }
    return render(request, "inbox/batch/table.html", context, status=refusal.status if refusal else 200)


def _reviewer(request: HttpRequest) -> User:
    if not (user := user_of(request)).is_reviewer:
        raise Forbidden("Only a reviewer can decide requests. Ask an admin for the role.")
    return user


def _numbers(text: str) -> set[int]:
    return {int(each) for each in text.split(".")[:MAX_ROWS] if re.fullmatch(r"[0-9]{1,18}", each)}


def _joined(numbers: Iterable[int]) -> str:
    return ".".join(map(str, sorted(numbers)))
