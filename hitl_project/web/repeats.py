"""Makes every form safe to send twice: a repeat gets the first answer, and its view does not run again.

Django masks the CSRF token afresh for each page that it draws. So the same values with the same token can only be a
double click, a reload or a trip Back, and no form needs a field of its own.
"""

import base64
import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import timedelta
from typing import Any

from cryptography.fernet import Fernet
from django.conf import settings
from django.contrib import messages
from django.db import OperationalError
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.middleware.csrf import CSRF_TOKEN_LENGTH
from django.shortcuts import render
from django.utils import timezone
from django.utils.cache import add_never_cache_headers
from django.utils.crypto import salted_hmac
from django.utils.deprecation import MiddlewareMixin

from approvals.accounts.models import SentForm, User
from approvals.audit import chain
from approvals.audit.models import Entry
from approvals.core.errors import Conflict, Refusal
from approvals.core.transactions import fault_point, release_connection, writing
from approvals.views.responses import SecretPage
from hitl_project.web.errors import refusal_page

EXEMPT_VIEWS = (
    # These quote a digest or a version, and have more to say to a repeat than that it is one.
    "approvals.views.inbox.",
    "approvals.views.rules.",
    # Erasing twice erases once, and not even a digest of the text that was sought may be stored.
    "agents.views.erasure.",
    # A browser drops the first answer to a double click, and with it the session's cookie.
    "approvals.views.accounts.sign_in.SignIn",
)
MAX_WAIT = timedelta(seconds=30)
"""How long a repeat waits for the first answer."""


@dataclass(frozen=True)
class Answer:
    location: str
    said: str = ""
    subject: str = ""
    """The owner of the secret that the page showed, if any. An audit entry about them after `seq` may revoke it."""
    seq: int = 0


class RepeatMiddleware(MiddlewareMixin):
    """It calls the view itself, so it must come last.

    A browser hangs up on the first half of a double click, and Django then drops the view's response before any
    middleware sees it.
    """

    def process_view(
        self, request: HttpRequest, view: Callable[..., HttpResponse], args: Any, kwargs: Any
    ) -> HttpResponse | None:
        named = getattr(view, "view_class", view)
        if request.method != "POST" or getattr(view, "csrf_exempt", False):
            return None
        # A script may send the cookie's value instead, which is the same each time.
        if len(request.POST.get("csrfmiddlewaretoken", "")) != CSRF_TOKEN_LENGTH:
            return None
        if f"{named.__module__}.{named.__name__}".startswith(EXEMPT_VIEWS):
            return None
        try:
            return _once(request, lambda: view(request, *args, **kwargs))
        except Refusal as refusal:
            return refusal_page(request, refusal)

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        """The history, or signing in again, can open the address of a form. Django would show a blank page."""
        if request.method != "GET" or response.status_code != 405 or response.content:
            return response
        explanation = "This address only receives a form. To do it again, go to the page that has its button."
        page = render(request, "error.html", {"heading": "Nothing was changed", "explanation": explanation}, status=405)
        page["Allow"] = response["Allow"]
        return page


def _once(request: HttpRequest, run_view: Callable[[], HttpResponse]) -> HttpResponse:
    # The token is stored nowhere, so only the browser that sent the form can have its answer decrypted.
    form = json.dumps([request.user.pk, request.get_full_path(), sorted(request.POST.lists())])
    key = salted_hmac("sent form", form, algorithm="sha256").hexdigest()
    cipher = Fernet(base64.urlsafe_b64encode(salted_hmac("answer", form, algorithm="sha256").digest()))
    if earlier := _claim_or_wait(key):
        return _repeat(request, earlier, cipher)
    answer, secret_page = None, ""
    try:
        response = run_view()
        answer = _answer_in(request, response)
        if isinstance(response, SecretPage):
            secret_page = cipher.encrypt(response.content).decode()
        fault_point("form answered")
        return response
    finally:
        # If the database is away, the person must still get the response, which may hold the one copy of a secret.
        with suppress(OperationalError), writing():
            if answer:
                SentForm.objects.filter(pk=key).update(
                    answer=cipher.encrypt(json.dumps(asdict(answer)).encode()).decode(), secret_page=secret_page
                )
            else:
                SentForm.objects.filter(pk=key).delete()


def _claim_or_wait(key: str) -> SentForm | None:
    """None if this request is the one to run the view. Otherwise the earlier one, once it has been answered."""
    while True:
        with writing():
            sent, is_first = SentForm.objects.get_or_create(pk=key)
        if is_first:
            # Signing in changes the token, so a form is of no use for longer than a session.
            old = timezone.now() - timedelta(seconds=settings.SESSION_COOKIE_AGE)
            with writing():
                SentForm.objects.filter(sent_at__lt=old).delete()
            return None
        if sent.answer:
            return sent
        if timezone.now() > sent.sent_at + MAX_WAIT:
            raise Conflict("You sent this form before, and it has not finished. Check whether it took effect.")
        release_connection()
        fault_point("form awaited")
        time.sleep(0.1)


def _answer_in(request: HttpRequest, response: HttpResponse) -> Answer | None:
    """None for a refusal, a preview or a download, which may be asked for again."""
    if isinstance(response, SecretPage):
        return Answer(response.back, subject=response.subject, seq=chain.last_seq())
    if not isinstance(response, HttpResponseRedirect):
        return None
    storage: Any = messages.get_messages(request)
    said = list(storage)
    storage.used = False  # reading them would count as showing them
    if any(each.level == messages.ERROR for each in said):
        return None
    return Answer(response.url, " ".join(map(str, said)))


def _repeat(request: HttpRequest, sent: SentForm, cipher: Fernet) -> HttpResponse:
    answer = Answer(**json.loads(cipher.decrypt(sent.answer)))
    notice = "You sent this form before, so it was not carried out again."
    if answer.subject:
        subjects = [answer.subject, *([request.user.subject] if isinstance(request.user, User) else [])]
        has_changed = Entry.objects.filter(seq__gt=answer.seq, subject__in=subjects).exists()
        if sent.secret_page and timezone.now() < sent.sent_at + sent.SECRET_LASTS and not has_changed:
            add_never_cache_headers(page := HttpResponse(cipher.decrypt(sent.secret_page)))
            return page
        notice += " Its secret is no longer shown. If you did not copy it, replace it."
    messages.info(request, f"{notice} The answer then was: {answer.said}" if answer.said else notice)
    return HttpResponseRedirect(answer.location)
