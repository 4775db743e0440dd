"""Changes to destinations, preferences and deliveries. Only an admin can register an address to be called."""

from collections.abc import Sequence

from django.conf import settings
from django.utils import timezone

from approvals.accounts.access import require_admin
from approvals.accounts.actor import Actor
from approvals.accounts.models import Team, User
from approvals.audit import chain
from approvals.audit.chain import audited
from approvals.audit.models import Action
from approvals.core.errors import Conflict, Invalid, NotFound, check_text
from approvals.core.transactions import writing
from approvals.notifications import facts, outbox
from approvals.notifications.channels import chat, mail, slack, webhook
from approvals.notifications.models import WEBHOOK_EVENTS, Channel, Delivery, Destination, Event, Preference, State
from approvals.notifications.outbox import Receiver

MAX_DESTINATIONS = 500
CHECKS = {
    Channel.EMAIL: mail.check,
    Channel.CHAT: chat.check,
    Channel.WEBHOOK: webhook.check,
    Channel.SLACK: slack.check,
}


def add_destination(
    label: str,
    channel: Channel,
    address: str,
    *,
    by: Actor,
    team: Team | None = None,
    person: User | None = None,
    events: Sequence[str] = WEBHOOK_EVENTS,
    sends_values: bool = False,
) -> Destination:
    require_admin(by, "add a destination")
    check_text("label", label, limit=100, required=True)
    check_text("address", address, limit=2000, required=True)
    if "://" in label:
        raise Invalid.field("label", "The name goes into the audit log, so keep the address out of it.")
    if sends_values and channel != Channel.SLACK:
        raise Invalid.field("sends_values", "Only a Slack channel can be sent the values of a call.")
    # Before the transaction: loading Apprise takes a second.
    destination = Destination(label=label, channel=channel, address=address, masked=CHECKS[channel](address))
    if channel == Channel.WEBHOOK:
        destination.secret, destination.events = webhook.new_secret(), [str(event) for event in events]
    else:
        destination.team, destination.person, destination.sends_values = team, person, sends_values
    return _register(destination, by)


@audited()
def _register(destination: Destination, by: Actor) -> Destination:
    require_admin(by, "add a destination")
    if Destination.objects.in_use().filter(label=destination.label).exists():
        raise Invalid.field("label", "Another destination has this name. Choose another.")
    if Destination.objects.in_use().count() >= MAX_DESTINATIONS:
        raise Conflict(f"There are {MAX_DESTINATIONS} destinations already. Remove one first.")
    destination.save()
    _audit(Action.DESTINATION_ADDED, by, destination)
    return destination


@audited()
def remove_destination(destination_id: int, *, by: Actor) -> Destination:
    require_admin(by, "remove a destination")
    destination, now = _find(destination_id), timezone.now()
    destination.address, destination.secret, destination.removed_at = "", "", now
    destination.save()
    unsent = Delivery.objects.unsent().filter(destination=destination)
    unsent.update(state=State.SKIPPED, note="The destination was removed.", next_try_at=None, finished_at=now)
    _audit(Action.DESTINATION_REMOVED, by, destination)
    return destination


def send_test(destination_id: int, *, by: Actor) -> Destination:
    require_admin(by, "test a destination")
    destination = _find(destination_id)
    _post_test(Receiver.at(destination))
    return destination


def send_test_email(*, by: Actor) -> None:
    if not (person := by.current_user()).email:
        raise Conflict("Your account has no email address. Ask an admin to add one.")
    _post_test(Receiver(person=person))


@writing()
def choose(*, requests: bool, runs: bool, by: Actor) -> None:
    Preference.objects.update_or_create(person=by.current_user(), defaults={"requests": requests, "runs": runs})


@writing()
def retry(delivery_id: int | None, *, by: Actor) -> int:
    """Try one delivery now, or with None, all that have failed. Returns how many that is."""
    require_admin(by, "retry a delivery")
    chosen = {"state": State.FAILED} if delivery_id is None else {"pk": delivery_id}
    unsent = Delivery.objects.unsent().filter(**chosen)
    return unsent.update(state=State.WAITING, next_try_at=timezone.now(), finished_at=None)


@writing()
def _post_test(receiver: Receiver) -> None:
    if receiver.channel == Channel.EMAIL and not settings.EMAIL_URL:
        raise Conflict(mail.NOT_SET_UP)
    if not Delivery.objects.filter(receiver=receiver.key, event=Event.TEST, state=State.WAITING).exists():
        outbox.post(Event.TEST, facts.of_test(), [receiver])


def _find(destination_id: int) -> Destination:
    if not (destination := Destination.objects.in_use().filter(pk=destination_id).first()):
        raise NotFound("There is no such destination. It may have been removed.")
    return destination


def _audit(action: Action, by: Actor, destination: Destination) -> None:
    details = {"channel": destination.channel, "address": destination.masked, "hears": destination.hears}
    values = {"sends_values": destination.sends_values} if destination.channel == Channel.SLACK else {}
    chain.record(action, by, destination.subject, destination=destination.label, **details, **values)
