"""Pages and forms for notification preferences, destinations and the delivery log."""

from functools import partial
from typing import Any

import django_filters
from django import forms
from django.conf import settings
from django.contrib import messages
from django.db.models import Count, Max
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from approvals.accounts.access import require_admin
from approvals.accounts.models import Team, User
from approvals.audit.filters import CursorFilter
from approvals.core.errors import Forbidden, Invalid, NotFound
from approvals.notifications import actions
from approvals.notifications.channels import slack
from approvals.notifications.models import WEBHOOK_EVENTS, Channel, Delivery, Destination, Event, Preference, State
from approvals.notifications.outbox import Receiver
from approvals.views.responses import SecretPage, actor_of, user_of

MAX_ID = 2**63 - 1
PAGE = 50


class SecretInput(forms.TextInput):
    """Never sends a secret back to the browser. A password field would have browsers offer to save it."""

    def __init__(self) -> None:
        super().__init__({"autocomplete": "off", "spellcheck": "false"})

    def format_value(self, value: Any) -> None:
        return None


def _audiences() -> list[tuple[str, Any]]:
    teams = [(f"team:{team.pk}", team.name) for team in Team.objects.all()]
    people = [(f"person:{each.pk}", each.username) for each in User.objects.filter(is_active=True, is_service=False)]
    return [("all", "Everyone: every request"), ("Teams", teams), ("People", people)]


class DestinationForm(forms.Form):
    heading: str
    label = forms.CharField(
        label="Name", max_length=100, help_text="Shown here, in the delivery log and in the audit log."
    )

    def details(self) -> dict[str, Any]:
        """The cleaned data as keyword arguments for `add_destination`."""
        return dict(self.cleaned_data)


class ChatForm(DestinationForm):
    heading = "Add a chat"
    address = forms.CharField(
        widget=SecretInput,
        help_text="A Slack incoming webhook, or an Apprise URL such as mmosts://host/token. It is never shown again.",
    )
    audience = forms.ChoiceField(
        label="For",
        choices=_audiences,
        help_text="A team or a person hears of the requests that they may decide. A person also hears of their runs.",
    )

    def details(self) -> dict[str, Any]:
        details = super().details()
        kind, _, pk = details.pop("audience").partition(":")
        model = {"team": Team, "person": User}.get(kind)
        return details | ({kind: model._default_manager.get(pk=pk)} if model else {})


class MailboxForm(ChatForm):
    heading = "Add a mailbox"
    address = forms.CharField(
        widget=forms.EmailInput, help_text="A shared address. People are mailed at their own without this."
    )


class SlackForm(ChatForm):
    heading = "Add a Slack channel"
    address = forms.CharField(
        label="Channel",
        help_text="Its id, such as C0123ABCD, from the foot of its details in Slack. Invite the app to it first. "
        "A member's id sends direct messages.",
    )
    sends_values = forms.BooleanField(
        label="Send the values of each call",
        required=False,
        help_text="Slack then keeps them, and everyone in the channel can read them, whatever their role here. "
        "Without them a message has a link, and no Approve or Deny.",
    )


class WebhookForm(DestinationForm):
    heading = "Add a webhook"
    address = forms.CharField(
        widget=SecretInput, help_text="Starts with https:// or http://. Only its host is shown again."
    )
    events = forms.MultipleChoiceField(
        choices=[(event.value, event.value) for event in WEBHOOK_EVENTS],
        initial=[event.value for event in WEBHOOK_EVENTS],
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": "Choose at least one event."},
    )


FORMS: dict[str, type[DestinationForm]] = {
    Channel.CHAT: ChatForm,
    Channel.EMAIL: MailboxForm,
    Channel.WEBHOOK: WebhookForm,
    Channel.SLACK: SlackForm,
}


def _in_use(kind: type[Channel | Event]) -> list[tuple[str, Any]]:
    return [each for each in kind.choices if settings.SAYSO_SLACK or each[0] not in (Channel.SLACK, Event.CHANGED)]


class DeliveryFilter(django_filters.FilterSet):  # type: ignore[misc]
    state = django_filters.ChoiceFilter(label="Status", choices=State.choices, empty_label="Any")
    event = django_filters.ChoiceFilter(label="Event", choices=partial(_in_use, Event), empty_label="Any")
    channel = django_filters.ChoiceFilter(label="Channel", choices=partial(_in_use, Channel), empty_label="Any")
    destination = django_filters.ModelChoiceFilter(
        label="Destination", queryset=Destination.objects.all(), empty_label="Any"
    )
    person = django_filters.ModelChoiceFilter(
        label="Person", queryset=User.objects.filter(is_service=False), empty_label="Anyone"
    )
    before = CursorFilter("id", "lt", min_value=1, max_value=MAX_ID, widget=forms.HiddenInput)


@require_http_methods(["GET", "HEAD", "POST"])
def choices(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        actions.choose(requests="requests" in request.POST, runs="runs" in request.POST, by=actor_of(request))
        messages.success(request, "Your choices are saved.")
        return redirect("notifications")
    person = user_of(request)
    return _page(
        request,
        "choices",
        preference=Preference.objects.filter(person=person).first() or Preference(),
        places=Destination.objects.in_use().filter(person=person),
        test=Delivery.objects.filter(receiver=Receiver(person=person).key, event=Event.TEST).last(),
    )


@require_POST
def test_email(request: HttpRequest) -> HttpResponse:
    actions.send_test_email(by=actor_of(request))
    return redirect("notifications")


@require_safe
def destinations(request: HttpRequest) -> HttpResponse:
    require_admin(actor_of(request), "manage destinations")
    in_use = Destination.objects.in_use()
    last_ids = in_use.annotate(last_id=Max("deliveries")).values("last_id")
    latest = {each.destination_id: each for each in Delivery.objects.filter(pk__in=last_ids)}
    # A delivery has a note once an attempt has failed.
    failing = (
        Delivery.objects.filter(state__in=[State.WAITING, State.FAILED]).exclude(note="").exclude(event=Event.TEST)
    )
    behind = dict(failing.order_by().values_list("destination").annotate(Count("pk")))
    rows = [(each, latest.get(each.pk), behind.get(each.pk)) for each in in_use.select_related("team", "person")]
    return _page(request, "destinations", rows=rows)


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def add(request: HttpRequest, channel: str) -> HttpResponse:
    require_admin(actor_of(request), "add a destination")
    if channel not in FORMS:
        raise NotFound("There is no such kind of destination. Add a chat, a mailbox or a webhook.")
    if channel == Channel.SLACK and not settings.SAYSO_SLACK:
        raise NotFound(slack.NOT_SET_UP)
    form = FORMS[channel](request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            added = actions.add_destination(channel=Channel(channel), by=actor_of(request), **form.details())
        except Invalid as invalid:
            form.add_error(next(iter(invalid.fields), None), str(invalid))
        else:
            if added.secret:
                back = reverse("destinations")
                return SecretPage(
                    request, "notifications/secret.html", subject=added.subject, back=back, destination=added
                )
            messages.success(request, f"{added} is added. Send a test to check it.")
            return redirect("destinations")
    return _page(request, "add", status=422 if form.is_bound else 200, form=form)


@require_POST
def test(request: HttpRequest, destination_id: int) -> HttpResponse:
    actions.send_test(destination_id, by=actor_of(request))
    return redirect("destinations")


@require_POST
def remove(request: HttpRequest, destination_id: int) -> HttpResponse:
    messages.success(request, f"{actions.remove_destination(destination_id, by=actor_of(request))} is removed.")
    return redirect("destinations")


@require_safe
def log(request: HttpRequest) -> HttpResponse:
    if not user_of(request).can_audit:
        raise Forbidden("Only an auditor or an admin may read the delivery log. Ask an admin if you need to.")
    filters = DeliveryFilter(request.GET, Delivery.objects.select_related("destination", "person").order_by("-id"))
    found = list(filters.qs[: PAGE + 1]) if filters.is_valid() else []
    older = found[PAGE - 1].pk if len(found) > PAGE else None
    failed = Delivery.objects.filter(state=State.FAILED).count()
    is_busy = any(each.is_under_way for each in found[:PAGE])
    return _page(request, "log", filters=filters, deliveries=found[:PAGE], older=older, failed=failed, is_busy=is_busy)


@require_POST
def retry(request: HttpRequest, delivery_id: int | None = None) -> HttpResponse:
    if count := actions.retry(delivery_id, by=actor_of(request)):
        messages.success(request, f"{count:,} {'delivery' if count == 1 else 'deliveries'} will be tried again now.")
    else:
        messages.info(request, "There is nothing to retry: it has been sent or skipped, or is being sent now.")
    return redirect(f"{reverse('deliveries')}?{request.GET.urlencode()}".rstrip("?"))


def _page(request: HttpRequest, name: str, status: int = 200, **context: Any) -> HttpResponse:
    context |= {"tab": name, "mail_is_set_up": bool(settings.EMAIL_URL), "slack_is_set_up": bool(settings.SAYSO_SLACK)}
    return render(request, f"notifications/{name}.html", context, status=status)
