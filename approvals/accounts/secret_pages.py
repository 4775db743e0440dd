"""Deletes the stored pages that showed a new secret."""

from django.utils import timezone

from approvals.accounts.models import SentForm
from approvals.core.transactions import writing


def forget_secrets() -> None:
    """Blanks the pages. Their forms stay on record, so that sending one again makes no second secret."""
    old = SentForm.objects.exclude(secret_page="").filter(sent_at__lt=timezone.now() - SentForm.SECRET_LASTS)
    if old.exists():
        with writing():
            old.update(secret_page="")
