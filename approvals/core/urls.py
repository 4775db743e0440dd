"""Links that are followed from outside the site, such as from a mail or a terminal."""

from django.conf import settings


def absolute_url(path: str) -> str:
    return f"{settings.SAYSO_URL}{path}"
