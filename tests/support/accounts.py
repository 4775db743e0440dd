"""Changing accounts as people do: through the pages."""

import html
import re
from datetime import timedelta

from django.utils import timezone
from django.utils.html import strip_tags

from approvals.accounts.models import User
from approvals.audit.models import Entry
from approvals.audit.sentences import sentence


def change(admin, person, **changes):
    url = f"/people/{person.user.pk}/edit"
    return admin.client.post(url, admin.client.get(url).context["form"].initial | changes, follow=True)


def press(admin, person, button):
    return admin.client.post(f"/people/{person.user.pk}/{button}", follow=True)


def day(ahead):
    return timezone.localdate() + timedelta(days=ahead)


def name_stand_in(by, away, deputy, first=0, last=3, **more):
    form = {"deputy": deputy.user.pk, "first_day": day(first), "last_day": day(last), "zone": "UTC"}
    return by.client.post(f"/people/{away.user.pk}/stand-ins/new", form | more, follow=True)


def secret_in(response):
    return re.search(r'id="secret"[^>]*>([^<]+)<', response.text)[1]


def signed_in(client):
    """The name of the account whose pages this client gets, if any."""
    response = client.get("/account")
    return response.context["person"].username if response.status_code == 200 else None


def now(person):
    return User.objects.get(pk=person.user.pk)


def log():
    return [html.unescape(strip_tags(sentence(entry))) for entry in Entry.objects.all()]
