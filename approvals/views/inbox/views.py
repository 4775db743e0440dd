"""The inbox, and the page on which one request is read and decided."""

import logging
import uuid
from dataclasses import replace
from functools import cache
from typing import Any

from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.decorators import method_decorator
from django.views import View
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from django_htmx.http import HttpResponseClientRefresh

from approvals.accounts.models import User
from approvals.calls import access
from approvals.calls.decisions import needs_passkey
from approvals.calls.models import Choice, Kind, Request
from approvals.core import assertions
from approvals.core.errors import Forbidden, NotFound, Refusal
from approvals.views.accounts.passkeys import Prompt
from approvals.views.inbox.detail import Detail, Phase, RequestStatus
from approvals.views.inbox.editor import Editor, Mode
from approvals.views.inbox.forms import DecisionForm, mode_of
from approvals.views.inbox.lists import Listing
from approvals.views.inbox.side_forms import SIDE_FORMS
from approvals.views.responses import user_of

logger = logging.getLogger(__name__)


class Unconfirmed(Refusal):
    status = 500


@require_safe
@never_cache
def inbox(request: HttpRequest) -> HttpResponse:
    return render(request, "inbox/inbox.html", {"listing": Listing(_reader(request), request.GET)})


@require_safe
@never_cache
def rows(request: HttpRequest) -> HttpResponse:
    context = {"listing": Listing(_reader(request), request.GET), "selected": request.GET.get("selected")}
    return render(request, "inbox/rows.html", context)


@require_safe
@never_cache
def count(request: HttpRequest) -> HttpResponse:
    return render(request, "inbox/count.html")


@require_safe
@never_cache
def live(request: HttpRequest, request_id: uuid.UUID) -> HttpResponse:
    """The parts of an open page that may change under its reader. The digest in its form is never one of them."""
    try:
        item = access.get_request(_reader(request), request_id)
    except NotFound:
        return render(request, "inbox/moved.html")
    if item.erased_at:  # only a page from before the erasure has a digest
        return HttpResponseClientRefresh() if request.GET.get("seen") else HttpResponse(status=204)
    context = _request_context(item, request, seen=request.GET.get("seen", ""))
    return render(request, "inbox/live.html", context | {"mode": mode_of(request.GET.get("mode"))})


@require_safe
@never_cache
def image(request: HttpRequest, request_id: uuid.UUID, sha256: str) -> HttpResponse:
    return HttpResponse(access.get_image(_reader(request), request_id, sha256), content_type="image/png")


@method_decorator(never_cache, name="dispatch")
class RequestPage(View):
    def get(self, request: HttpRequest, request_id: uuid.UUID) -> HttpResponse:
        item = access.get_request(_reader(request), request_id)
        context, mode = _request_context(item, request), mode_of(request.GET.get("edit"))
        if mode and item.kind == Kind.APPROVAL and context["standing"].can_edit and not context["side"]:
            context |= _editor_context(Editor(item, Mode.FIELDS if mode == Mode.REVIEW else mode), context, request)
        return render(request, "inbox/request.html", context)

    def post(self, request: HttpRequest, request_id: uuid.UUID) -> HttpResponse:
        user = _reader(request)
        item = access.get_request(user, request_id)
        submission, refusal = DecisionForm(item, user, request.POST), None
        try:
            if submission.submit():
                # Back to the same request, not on to the next: the second half of a double click must find no button.
                place = "#end-of-thread" if submission.action == Choice.ASK else ""
                return redirect(item.get_absolute_url() + Listing(user, request.GET).query + place)
        except Refusal as error:
            refusal = error
        except DatabaseError:
            # Such as a lock that was not had in time. An error page would take what they typed with it.
            logger.exception("A decision on request %s met a database error.", item.pk)
            refusal = Unconfirmed("The page shows how the request stands now. If it is still open, send it again.")
        if refusal:
            item.refresh_from_db()
        # A side form or an edit comes back ready to send again. An approval of an older version does not.
        is_approval = not (submission.editor or any(form.action == submission.action for form in SIDE_FORMS))
        context = _request_context(item, request, seen=submission.digest if is_approval else "")
        context |= {"typed": submission, "refusal": refusal}
        if submission.editor:
            context |= _editor_context(submission.editor, context, request)
        return render(request, "inbox/request.html", context, status=refusal.status if refusal else 200)


def _reader(request: HttpRequest) -> User:
    user = user_of(request)
    if not (user.is_reviewer or user.reads_all_runs):
        raise Forbidden("The inbox is for reviewers, operators and auditors. Ask an admin for a role.")
    return user


def _request_context(item: Request, request: HttpRequest, seen: str = "") -> dict[str, Any]:
    user = _reader(request)
    listing, standing = Listing(user, request.GET), RequestStatus(item, user, seen)
    forms = [replace(form, query=_query(listing, f"{form.action}=yes")) for form in SIDE_FORMS]
    # What was posted comes first, so that its words return in their own form and never as an approval's note.
    posted = (form for form in forms if form.action == request.POST.get("action") and item.kind != Kind.RECOVERY)
    named = (form for form in forms if form.action in request.GET and form.action in item.choices)
    return {
        "item": item,
        "selected": str(item.pk),
        "detail": Detail(item),
        "standing": standing,
        "listing": listing,
        "side": next(posted, None) or next(named, None),
        "side_forms": cache(lambda: [form for form in forms if standing.offers(form.action)]),
        "form_query": listing.query,
        "denial_query": _query(listing, "deny=yes"),
        "next_request": cache(lambda: listing.after(item)),
        "prompt": cache(lambda: _approval_prompt(standing, request)),
    }


def _approval_prompt(standing: RequestStatus, request: HttpRequest) -> Prompt | None:
    item, approver = standing.request, standing.approver
    if item.kind == Kind.APPROVAL and standing.phase == Phase.OPEN and approver and needs_passkey(item, approver):
        return _prompt(request, item, Choice.APPROVE, item.digest)
    return None


def _prompt(request: HttpRequest, item: Request, choice: Choice, approved: str) -> Prompt:
    user = _reader(request)
    return Prompt(request, assertions.of_decision(choice, user.username, str(item.pk), item.digest, approved), user)


def _editor_context(editor: Editor, context: dict[str, Any], request: HttpRequest) -> dict[str, Any]:
    if context["standing"].phase == Phase.CLOSED:
        return {"mode": editor.mode}  # their values must not stand above someone else's decision
    prompt = None
    if editor.mode == Mode.REVIEW and editor.forecast and editor.forecast.needs_passkey:
        prompt = _prompt(request, editor.request, Choice.EDIT, editor.forecast.digest)
    query = _query(context["listing"], f"edit={editor.mode}")
    return {"editor": editor, "mode": editor.mode, "form_query": query, "prompt": prompt}


def _query(listing: Listing, state: str) -> str:
    """A form's address names its state, so that signing in again leads back to that form."""
    return f"{listing.query}&{state}" if listing.query else f"?{state}"
