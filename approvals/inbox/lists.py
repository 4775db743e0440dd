from django.db.models import Exists, OuterRef

from approvals.access import routed_to
from approvals.accounts.models import User
from approvals.models import Decision, Request, RequestQuerySet


def awaiting(user: User) -> RequestQuerySet:
    approved = Decision.objects.filter(request=OuterRef("pk"), revision=OuterRef("revision"), by=user, counts=True)
    return Request.objects.pending().filter(routed_to(user)).exclude(Exists(approved))
