"""The audit pages, and the downloads. Those take POST, because each export writes an audit entry."""

import uuid
from collections.abc import AsyncIterator, Iterator

from asgiref.sync import sync_to_async
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_http_methods, require_POST, require_safe
from django.views.decorators.vary import vary_on_headers

from approvals.audit import access, actions, keys
from approvals.audit.filters import EntryFilter
from approvals.audit.hashes import Unverified
from approvals.audit.models import Entry
from approvals.audit.verify import database
from approvals.core.transactions import release_connection
from approvals.evidence import export_evidence
from approvals.views.audit.detail import EntryDetail
from approvals.views.audit.forms import CheckForm, checkpoint_in
from approvals.views.audit.overview import PERIODS, Overview, daily_chart
from approvals.views.responses import actor_of

PAGE = 50
TYPES = {"jsonl": "application/jsonl", "json": "application/json", "csv": "text/csv"}


@require_safe
@vary_on_headers("HX-Request")
def log(request: HttpRequest) -> HttpResponse:
    access.require_auditor(request.user)
    filters = EntryFilter(request.GET, Entry.objects.order_by("-seq").prefetch_related("erased_by"))
    # A filter that cannot be read lists nothing. Ignoring it would pass off other entries as its matches.
    found = list(filters.qs[: PAGE + 1]) if filters.is_valid() else []
    context = {
        "filters": filters,
        "entries": found[:PAGE],
        "older": found[PAGE - 1].seq if len(found) > PAGE else None,
        "progress": database.current(),
    }
    return render(request, "audit/entries.html" if "HX-Request" in request.headers else "audit/log.html", context)


@require_safe
def entry(request: HttpRequest, seq: int) -> HttpResponse:
    found = access.get_entry(request.user, seq)
    return render(request, "audit/entry.html", {"entry": found, "detail": EntryDetail(found)})


@require_safe
def overview(request: HttpRequest) -> HttpResponse:
    access.require_auditor(request.user)
    figures = Overview(next((days for days in PERIODS if str(days) == request.GET.get("days")), 30))
    context = {"overview": figures, "chart": daily_chart(figures.days), "periods": PERIODS}
    return render(request, "audit/overview.html", context)


@require_POST
def verify(request: HttpRequest) -> HttpResponse:
    access.require_auditor(request.user)
    checked = database.verify_more() if "rest" in request.POST else database.verify_again()
    if not checked.result.fault:
        messages.success(request, f"No fault was found up to entry {checked.result.reached.seq:,}.")
    return redirect("audit")


@require_http_methods(["GET", "HEAD", "POST"])
def evidence(request: HttpRequest) -> HttpResponse:
    access.require_auditor(request.user)
    form = CheckForm(request.POST, request.FILES) if request.method == "POST" else CheckForm()
    context = {"form": form, "public_key": keys.public_key(), "replacements": keys.replacements()}
    try:
        context["report"] = form.check() if form.is_valid() else None
    except Unverified as fault:
        context["fault"] = fault
    return render(request, "audit/evidence.html", context)


@require_POST
def download_log(request: HttpRequest) -> StreamingHttpResponse:
    return _download(actions.export_log(by=actor_of(request)), "audit", "jsonl")


@require_POST
def download_csv(request: HttpRequest) -> HttpResponseBase:
    """The page posts its filters as they are typed, applied or not. They may also be in the address."""
    access.require_auditor(request.user)
    query = request.GET.copy()
    query.update(typed := {name: request.POST[name] for name in EntryFilter.base_filters if request.POST.get(name)})
    if typed and not EntryFilter(query, Entry.objects.none()).is_valid():
        return redirect(reverse("audit", query=query))  # which says what is wrong, beside the field
    return _download(actions.export_csv(query, by=actor_of(request)), "audit", "csv")


@require_POST
def download_checkpoint(request: HttpRequest) -> StreamingHttpResponse:
    return _download(iter([actions.sign_checkpoint(by=actor_of(request))]), "checkpoint", "json")


@require_POST
def download_evidence(request: HttpRequest, request_id: uuid.UUID) -> StreamingHttpResponse:
    chunks = export_evidence(request_id, checkpoint_in(request.FILES.get("checkpoint")), by=actor_of(request))
    return _download(chunks, f"evidence-{request_id}", "jsonl")


def _download(chunks: Iterator[bytes], name: str, extension: str) -> StreamingHttpResponse:
    filename = f"sayso-{name}-{timezone.now():%Y%m%d-%H%M%S}.{extension}"
    headers = {
        "Content-Type": f"{TYPES[extension]}; charset=utf-8",
        "Content-Disposition": content_disposition_header(as_attachment=True, filename=filename),
        "Cache-Control": "no-store",
    }
    return StreamingHttpResponse(_one_by_one(chunks), headers=headers)


async def _one_by_one(chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
    """Under ASGI, Django reads a plain iterator to its end before it sends anything."""
    while (chunk := await _next_chunk(chunks)) is not None:
        yield chunk


@sync_to_async
def _next_chunk(chunks: Iterator[bytes]) -> bytes | None:
    try:
        return next(chunks, None)
    finally:
        release_connection()
