"""Finding text in entries, whose details are JSON that holds more JSON as text."""

import json
import re
from functools import reduce
from operator import or_

from django.db.models import Q, QuerySet

from approvals.audit.models import Entry

_GROUPED_NUMBER = re.compile(r"\$?[0-9]{1,3}(,[0-9]{3})+(\.[0-9]+)?")


def search(entries: QuerySet[Entry], text: str) -> QuerySet[Entry]:
    """A match brings the other entries of its subject: an order number is in the arguments, but not in the result."""
    matches = Entry.objects.filter(reduce(or_, map(_contains, _spellings(text))))
    return entries.filter(subject__in=matches.values("subject"))


def _spellings(text: str) -> set[str]:
    # A reason is escaped once and an argument twice. A tool may also have returned JSON that it wrote in ASCII.
    inner = {text, _escaped(text), json.dumps(text)[1:-1]}
    if _GROUPED_NUMBER.fullmatch(text):
        inner.add(text.lstrip("$").replace(",", ""))
    return set(map(_escaped, inner))


def _escaped(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def _contains(text: str) -> Q:
    """SQLite's LIKE ignores case only in ASCII. Its regular expressions always can, but are slower."""
    return Q(details__icontains=text) if text.isascii() else Q(details__iregex=re.escape(text))
