"""The admin's page for erasing. Each step is a POST that carries all of its state, so the text is kept nowhere."""

import time
from typing import Any

from django import forms
from django.db import connection
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods

from agents.erasure import actions
from agents.erasure.records import Records
from agents.erasure.search import Search, by_id
from agents.views.run_list import NumbersField
from approvals.accounts.access import require_admin
from approvals.accounts.actor import Actor
from approvals.audit.erasure import purge_deleted
from approvals.core import mentions
from approvals.core.mentions import Phrase
from approvals.views.accounts.forms import ActionForm
from approvals.views.responses import actor_of

SECONDS = 2.0
"""Of work in each request, so that progress shows and no proxy loses patience."""
PAGE_SIZE = 100
MAX_FOUND = 100_000
"""Their numbers must fit in a form."""


class ErasureForm(ActionForm):
    text = forms.CharField(required=False)
    reason = forms.CharField(required=False)
    found = NumbersField(required=False)
    lasting = NumbersField(required=False)
    left_alone = NumbersField(required=False)
    reached = forms.IntegerField(required=False, min_value=0, max_value=2**62)
    erased = forms.IntegerField(required=False, min_value=0)
    skip = forms.IntegerField(required=False, min_value=0)
    is_cut_short = forms.BooleanField(required=False)


@require_http_methods(["GET", "HEAD", "POST"])
@sensitive_post_parameters()
@never_cache
def erase(request: HttpRequest) -> HttpResponse:
    require_admin(by := actor_of(request), "erase")
    form = ErasureForm(request.POST if request.method == "POST" else None)
    state: dict[str, Any] = {"step": "ask"}
    if not form.is_bound and "run" in request.GET:
        state = {"step": "list", "found": by_id(request.GET["run"]).numbers}
    elif form.is_valid():
        state = {**form.cleaned_data, "step": "ask"}
        with form.showing_refusals():
            _take_step(request.POST.get("step", "list"), state, by)

    shown = sorted(state["left_alone"], reverse=True) if state["step"] == "done" else state.get("found", [])
    skip = state.get("skip") or 0
    numbers = shown[skip : skip + PAGE_SIZE] if state["step"] in ("list", "done") else []
    context = {
        "form": form,
        "state": state,
        "records": Records(numbers).listed(numbers),
        "earlier": str(max(skip - PAGE_SIZE, 0)) if skip else "",
        "later": skip + PAGE_SIZE if skip + PAGE_SIZE < len(shown) else 0,
        "limits": {"text": mentions.MAX_LENGTH, "reason": actions.MAX_REASON},
        "is_sqlite": connection.vendor == "sqlite",
    }
    return render(request, "audit/erase.html", context, status=422 if form.errors else 200)


def _take_step(step: str, state: dict[str, Any], by: Actor) -> None:
    """Moves `state` on. After a refusal, its `step` is the one to show again."""
    deadline = time.monotonic() + SECONDS
    phrase = Phrase(state["text"]) if state["text"] or step == "search" else None
    state["step"] = "list"
    if phrase and step == "search":
        search = Search(state["reached"] or 0, state["found"], state["lasting"])
        while (has_more := search.advance(phrase)) and time.monotonic() < deadline and len(search.found) < MAX_FOUND:
            pass
        state |= {"found": search.numbers, "lasting": search.lasting, "reached": search.reached}
        if has_more and len(search.found) < MAX_FOUND:
            state |= {"step": "search", "percent": search.percent}
        else:
            state["is_cut_short"] = has_more
    elif step == "erase":
        if state["found"]:
            actions.check_reason(state["reason"], phrase)
        state["erased"] = state["erased"] or 0
        for batch in actions.in_batches(state["found"]):
            result = actions.erase(batch, by=by, reason=state["reason"])
            state["found"] = state["found"][len(batch) :]
            state["erased"] += result.erased
            state["left_alone"] = list({*state["left_alone"], *result.left_alone})
            if time.monotonic() >= deadline:
                state |= {
                    "step": "erase",
                    "percent": 100 * state["erased"] // (state["erased"] + len(state["found"]) or 1),
                }
                return
        purge_deleted()
        state["step"] = "done"
