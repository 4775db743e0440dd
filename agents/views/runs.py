"""The views of the run list and of one run, and the forms that start and steer a run."""

import secrets
import uuid
from dataclasses import asdict
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST, require_safe
from django.views.decorators.vary import vary_on_headers

from agents import access, actions, registry
from agents.models import Run
from agents.patterns.base import Pattern
from agents.views.holds import with_hold
from agents.views.run_list import CancelForm, Filters, Listing, Selection
from agents.views.run_page import RunPage, forget_journal
from approvals.accounts.actor import Actor
from approvals.calls.access import visible_requests
from approvals.core import canonical
from approvals.core.errors import Conflict, Invalid, NotFound
from approvals.views.responses import actor_of, user_of


class TaskForm(forms.Form):
    """`start_run` judges the input; this puts its refusals beside their fields."""

    use_required_attribute = False

    task = forms.CharField(widget=forms.Textarea({"rows": 5}), error_messages={"required": "Write the task first."})
    key = forms.CharField(widget=forms.HiddenInput, initial=secrets.token_hex, required=False)

    def _start(self, agent: str, by: Actor, **more: Any) -> Run | None:
        task = self.cleaned_data["task"].replace("\r\n", "\n")
        # A double click starts one run. Going back and changing the task starts another.
        key = self.cleaned_data["key"] and canonical.digest([self.cleaned_data["key"], agent, task])
        try:
            return actions.start_run(agent, task, by=by, key=key, **more)
        except Invalid as refusal:
            self.add_error(next((name for name in refusal.fields if name in self.fields), None), str(refusal))
        except Conflict as refusal:
            self.add_error(None, str(refusal))
        return None


class StartForm(TaskForm):
    agent = forms.CharField(error_messages={"required": "Choose an agent."})

    @classmethod
    def offering(cls, agent: str, sample: str) -> "StartForm":
        """Filled in with one of an agent's samples, if the two name one."""
        chosen = registry.registered.get(agent) or next(iter(registry.registered.values()), None)
        samples = {str(number): task for number, task in enumerate(chosen.samples if chosen else ())}
        return cls(initial={"agent": chosen and chosen.name, "task": samples.get(sample, "")})

    @property
    def agents(self) -> list[Pattern]:
        return list(registry.registered.values())

    def start(self, by: Actor) -> Run | None:
        return self._start(self.cleaned_data["agent"], by) if self.is_valid() else None


class FollowUpForm(TaskForm):
    task = forms.CharField(widget=forms.Textarea({"rows": 2}), error_messages={"required": "Write the message first."})

    def start(self, earlier: Run, by: Actor) -> Run | None:
        return self._start(earlier.agent, by, follows=earlier.pk) if self.is_valid() else None


class MessageForm(forms.Form):
    text = forms.CharField(
        widget=forms.Textarea({"rows": 2, "dir": "auto"}),
        error_messages={"required": "Write the message first."},
        help_text="Every agent reads it from its next model request on. It decides no request and stops no call. "
        "You then count as having started the run.",
    )

    def send(self, run: Run, by: Actor) -> bool:
        if self.is_valid():
            try:
                actions.send_message(run.pk, self.cleaned_data["text"].replace("\r\n", "\n"), by=by)
            except (Invalid, Conflict) as refusal:
                self.add_error("text", str(refusal))
        return not self.errors


@require_http_methods(["GET", "HEAD", "POST"])
@vary_on_headers("HX-Request")
@never_cache
def runs(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        form = StartForm.offering(request.GET.get("start", ""), request.GET.get("sample", ""))
    elif started := (form := StartForm(request.POST)).start(actor_of(request)):
        return redirect(started)
    template = "runs/list_rows.html" if request.headers.get("HX-Request") else "runs/list.html"
    context = {"form": form, "listing": Listing(request.GET, user_of(request))}
    return render(request, template, context, status=422 if form.errors else 200)


@require_http_methods(["GET", "HEAD", "POST"])
@never_cache
def run(request: HttpRequest, run_id: uuid.UUID) -> HttpResponse:
    """A POST is a message to the run, or the task of a follow-up."""
    shown, is_message = _shown(request, run_id), "text" in request.POST
    message_form = MessageForm(request.POST if is_message else None)
    if is_message and message_form.send(shown, actor_of(request)):
        messages.success(request, "Your message goes into the next model request. Open requests stay open.")
        return redirect(shown)
    # A message that came too late is offered as the follow-up.
    is_follow_up = request.method == "POST" and not is_message
    form = FollowUpForm(request.POST if is_follow_up else None, initial={"task": request.POST.get("text")})
    if form.is_bound and (started := form.start(shown, actor_of(request))):
        return redirect(started)
    if shown.erased_at:
        forget_journal(shown)
        context: dict[str, Any] = {"run": shown, "requests": visible_requests(user_of(request)).filter(run_id=shown.pk)}
        return render(request, "runs/erased.html", context, status=409 if request.method == "POST" else 200)
    context = {"page": _page(request, shown), "run": shown, "form": form, "message_form": message_form}
    return render(request, "runs/run.html", context, status=422 if form.errors or message_form.errors else 200)


@require_safe
@never_cache
def run_update(request: HttpRequest, run_id: uuid.UUID) -> HttpResponse:
    """What a page that shows the run up to event `after` needs in order to equal a fresh load."""
    shown, after = _shown(request, run_id), request.GET.get("after", "0")
    if not (after.isdecimal() and len(after) < 10):
        raise Invalid.field("after", "`after` must be the number of an event.")
    if shown.erased_at:
        raise NotFound("This run has been erased. Load its page again.")
    page = _page(request, shown)
    context = {"page": page, "run": shown, "form": FollowUpForm(), "changed": page.rows.changed_after(int(after))}
    return render(request, "runs/update.html", context)


@require_POST
def cancel(request: HttpRequest, run_id: uuid.UUID) -> HttpResponse:
    try:
        actions.cancel_run(run_id, by=actor_of(request))
    except Conflict as refusal:
        messages.error(request, str(refusal))
    return redirect("run", run_id)


@require_http_methods(["GET", "HEAD", "POST"])
@never_cache
def cancel_many(request: HttpRequest) -> HttpResponse:
    """A GET asks. Each POST cancels a batch of the runs that were asked about, and offers the rest."""
    access.require_starter(actor_of(request), "cancel runs")
    back = Filters(request.GET).url
    if request.method != "POST":
        selection = Selection.of(request.GET, user_of(request))
        context = {"selection": selection, "form": CancelForm(initial={"runs": selection.numbers}), "back": back}
        return render(request, "runs/cancel.html", context)
    progress = CancelForm(request.POST).cancel_some(actor_of(request))
    if progress.runs:
        context = {"progress": progress, "form": CancelForm(initial=asdict(progress)), "back": back}
        return render(request, "runs/cancelling.html", context)
    messages.success(request, progress.report)
    return redirect(back)


@require_POST
def retry(request: HttpRequest, run_id: uuid.UUID) -> HttpResponse:
    try:
        return redirect(actions.retry_run(run_id, by=actor_of(request)))
    except Conflict as refusal:
        # A double click, or a colleague who was quicker: either way, that retry is the one to watch.
        if earlier := Run.objects.filter(retry_of=run_id).first():
            return redirect(earlier)
        messages.error(request, str(refusal))
        return redirect("run", run_id)


def _shown(request: HttpRequest, run_id: uuid.UUID) -> Run:
    return with_hold(Run.objects.all()).get(pk=access.get_run(user_of(request), run_id).pk)


def _page(request: HttpRequest, run: Run) -> RunPage:
    return RunPage(run, user_of(request), request.GET.get("step", ""), as_json=request.GET.get("view") == "json")
