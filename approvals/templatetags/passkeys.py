"""The parts that passkeys add to the sign-in page and to an account's pages."""

from django import template
from django.conf import settings
from django.db.models import QuerySet
from django.http import HttpRequest

from approvals.accounts.models import Passkey, User
from approvals.accounts.passkeys import Site
from approvals.views.accounts.passkeys import Prompt

register = template.Library()


@register.simple_tag
def sign_in_prompt(request: HttpRequest) -> Prompt | None:
    """None until somebody has a passkey, and where only single sign-on lets people in."""
    prompt = Prompt(request, ["sign_in"], None)
    return prompt if settings.SAYSO_PASSWORDS and prompt.has_passkey else None


@register.simple_tag
def passkeys_of(person: User) -> QuerySet[Passkey]:
    return person.passkeys.filter(removed_at=None)


@register.filter
def is_for_this_site(passkey: Passkey) -> bool:
    return passkey.rp_id == Site.here().rp_id
